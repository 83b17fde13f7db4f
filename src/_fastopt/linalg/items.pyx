"""Work on each square matrix of a stack.

Small matrices go through the SIMD lanes first. Whatever those doubt, and every larger matrix, is
done on its own, and only that path can call an item a failure.
"""

from libc.string cimport memcmp, memset

from _fastopt.kernels.lanes cimport LANES_LIMIT, lanes_work
from _fastopt.linalg.outcome cimport FINE, NO_MEMORY, Outcome
from _fastopt.linalg.stack cimport run_stack
from _fastopt.memory cimport allocate, release


cdef enum:
    GIL_LIMIT = 4096  # for fewer entries, releasing the GIL costs more than it gives
    STACK_LIMIT = 600 * 1200  # items with more entries take turns at all the threads


cdef struct Job:
    Group group
    Item item
    void* context


cdef void do_run(
    void* context, Py_ssize_t first, Py_ssize_t count, unsigned char* outcomes, void* work
) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Report report
    cdef Py_ssize_t i
    if job.group == NULL:
        memset(outcomes, NO_MEMORY, count)
    elif job.group(job.context, first, count, outcomes, work) == 0:
        return
    for i in range(count):
        if outcomes[i]:
            outcomes[i] = NO_MEMORY  # stays if the item cannot finish
            job.item(job.context, first + i, &report)
            outcomes[i] = report.outcome


cdef Py_ssize_t do_in_turn(Job* job, Py_ssize_t count, Report* report) except -2 nogil:
    cdef Py_ssize_t item, failed = -1
    cdef Report latest
    for item in range(count):
        job.item(job.context, item, &latest)
        if latest.outcome != FINE and failed < 0:
            failed = item
            report[0] = latest
    return failed


cdef Py_ssize_t do_all(
    Job* job, Py_ssize_t count, Py_ssize_t n, Py_ssize_t k, Report* report
) except -2 nogil:
    if count <= 1 or n * (n + k) > STACK_LIMIT:
        return do_in_turn(job, count, report)

    # The cost counts memory traffic and pivot searches as flops too.
    cdef double flops = 2 * (n / 3.0 + k + 10) * n * n + 20 * n * k
    cdef unsigned char* outcomes = <unsigned char*>allocate(count, 1)
    cdef Py_ssize_t failed = 0
    try:
        run_stack(count, flops, 0 if job.group == NULL else lanes_work(n), do_run, job, outcomes)
        if outcomes[0] == FINE and memcmp(outcomes, outcomes + 1, count - 1) == 0:
            return -1
        while outcomes[failed] == FINE:
            failed += 1
        job.item(job.context, failed, report)
        report.outcome = <Outcome>outcomes[failed]
        return failed
    finally:
        release(outcomes)


cdef Py_ssize_t run_items(
    Py_ssize_t count, Py_ssize_t n, Py_ssize_t k, Group group, Item item, void* context,
    Report* report,
) except -2:
    cdef Job job = Job(group, item, context)
    cdef Py_ssize_t failed
    if n > LANES_LIMIT:
        job.group = NULL
    if <double>count * n * (n + k) < GIL_LIMIT:
        return do_all(&job, count, n, k, report)
    with nogil:
        failed = do_all(&job, count, n, k, report)
    return failed
