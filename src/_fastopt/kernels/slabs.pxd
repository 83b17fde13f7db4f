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


cdef struct Team:
    Sweep plan
    Py_ssize_t shares


cdef inline void run_share(void* context, Py_ssize_t share, int thread) noexcept nogil:
    """Sweep one stretch of slabs. A thread tends to get the same one each time, still cached."""
    cdef Team* team = <Team*>context
    cdef Py_ssize_t n = team.plan.n, slabs = count_slabs(n), k, slab, start
    cdef Py_ssize_t size = padded((n + slabs - 1) // slabs)
    cdef Py_ssize_t first = slabs * share // team.shares, last = slabs * (share + 1) // team.shares
    for k in range(last - first):
        slab = last - 1 - k if team.plan.backwards else first + k
        start = min(slab * size, n)
        team.plan.span(team.plan.job, start, min(start + size, n),
                       team.plan.partial + slab * team.plan.sums)


cdef inline int sweep(Sweep plan, double* sums) except -1 nogil:
    if plan.n <= SLAB:
        plan.span(plan.job, 0, plan.n, sums)
        return 0
    cdef Py_ssize_t slabs = count_slabs(plan.n), slab, k
    cdef Team team = Team(plan, threads_for(4.0 * plan.streams * plan.n))
    run_tasks(team.shares, team.shares, run_share, &team)
    for k in range(plan.sums):
        sums[k] = 0
    for slab in range(slabs):
        for k in range(plan.sums):
            sums[k] += plan.partial[slab * plan.sums + k]
    return 0
