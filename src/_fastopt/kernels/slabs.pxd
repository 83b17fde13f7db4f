"""Sweeps over long vectors, in slabs that threads share.

The slabs depend on the length alone and their sums are added in order, so the bits do not depend
on the threads. The minimisers' kernels read and write whole vectors: each of their arguments has
`padded(n)` numbers, the extra ones zero.
"""

from _fastopt.threads cimport run_tasks, threads_for

cdef enum:
    PADDING = 8  # doubles in the widest vector
    SLAB = 4096  # twenty rows of this many stay in the second-level cache
    MAX_SLABS = 256

# Handles items start … stop − 1, and sets its sums.
ctypedef void (*Span)(void* job, Py_ssize_t start, Py_ssize_t stop, double* sums) noexcept nogil


cdef struct Sweep:
    Span span
    void* job
    Py_ssize_t n
    Py_ssize_t streams  # how many vectors it reads or writes
    Py_ssize_t sums  # how many it returns
    double* partial  # room for the sums of each slab
    bint backwards  # start where the last sweep ended, on what it left in the cache


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return (n + PADDING - 1) // PADDING * PADDING


cdef inline Py_ssize_t count_slabs(Py_ssize_t n) noexcept nogil:
    return min((n + SLAB - 1) // SLAB, MAX_SLABS)


cdef inline void run_slab(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Sweep* plan = <Sweep*>context
    cdef Py_ssize_t slabs = count_slabs(plan.n)
    cdef Py_ssize_t size = padded((plan.n + slabs - 1) // slabs)
    if plan.backwards:
        index = slabs - 1 - index
    cdef Py_ssize_t start = min(index * size, plan.n)
    plan.span(plan.job, start, min(start + size, plan.n), plan.partial + index * plan.sums)


cdef inline int sweep(Sweep plan, double* sums) except -1 nogil:
    if plan.n <= SLAB:
        plan.span(plan.job, 0, plan.n, sums)
        return 0
    cdef Py_ssize_t slabs = count_slabs(plan.n), slab, k
    cdef Sweep shared = plan
    run_tasks(slabs, threads_for(4.0 * plan.streams * plan.n), run_slab, &shared)
    for k in range(plan.sums):
        sums[k] = 0
    for slab in range(slabs):
        for k in range(plan.sums):
            sums[k] += plan.partial[slab * plan.sums + k]
    return 0
