"""All threading: numbered tasks on OpenMP's threads, and Ctrl-C during long work."""

import operator
import os

from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport parallel, threadid

from _fastopt.process import cpu_quota, was_forked


cdef extern from * nogil:
    """
    #ifdef _OPENMP
    #include <omp.h>
    #define HAS_OPENMP 1
    #else
    #define HAS_OPENMP 0
    #define omp_get_max_threads() 1
    #define omp_get_num_procs() 1
    #define omp_set_num_threads(n)
    #endif
    #ifdef _WIN32
    #include <windows.h>
    #define sched_yield SwitchToThread
    #define read_clock(own, now) timespec_get(now, TIME_UTC)
    #else
    #include <sched.h>
    #define read_clock(own, at) clock_gettime(own ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, at)
    #endif
    #include <time.h>
    static _Thread_local int inside_task;
    static _Thread_local double next_poll, waited;
    """
    const bint HAS_OPENMP
    int omp_get_max_threads()
    int omp_get_num_procs()
    void omp_set_num_threads(int n)
    void sched_yield()

    struct timespec:
        long tv_sec
        long tv_nsec
    void read_clock(bint own, timespec* now)

    bint inside_task
    double next_poll
    double waited

    enum:
        RELAXED "__ATOMIC_RELAXED"
        ACQUIRE "__ATOMIC_ACQUIRE"
        RELEASE "__ATOMIC_RELEASE"
    Py_ssize_t atomic_add "__atomic_fetch_add"(Py_ssize_t* p, Py_ssize_t value, int order)
    Py_ssize_t atomic_load "__atomic_load_n"(Py_ssize_t* p, int order)
    void atomic_store "__atomic_store_n"(Py_ssize_t* p, Py_ssize_t value, int order)


# Starting and joining a team costs 1 to 2 µs, and its data must cross between caches. Measured on
# Cholesky and the GLM pass, a thread repays that from about this many flops.
cdef double FLOPS_PER_THREAD = 4e5

# A thread that the system has descheduled stalls its team for milliseconds. Time lost that way is
# a debt, forgiven at this share of the clock. While the debt is above the allowance, work runs on
# one thread. A busy machine costs about four times the share, since idle threads also spin.
cdef double FORGIVEN_SHARE = 0.015
cdef double ALLOWANCE = 5e-3
cdef double debt_cleared_at = 0

# GNU OpenMP hangs in a forked child once any library in the parent has used it.
cdef bint forked = was_forked()
cdef double quota = cpu_quota()


cdef struct Job:
    Task task
    void* context
    Py_ssize_t count
    Py_ssize_t next
    Py_ssize_t worked_ns  # by all of a team


cdef double clock(bint own=False) noexcept nogil:
    """Seconds on the wall clock, or on the one that runs only while this thread does."""
    cdef timespec now
    read_clock(own, &now)
    return now.tv_sec + 1e-9 * now.tv_nsec


cdef int thread_limit() noexcept nogil:
    return 1 if forked else <int>min(omp_get_max_threads(), omp_get_num_procs(), quota)


cdef int threads_for(double flops) noexcept nogil:
    if flops < 2 * FLOPS_PER_THREAD or inside_task:
        return 1
    return <int>min(flops / FLOPS_PER_THREAD, thread_limit())


cdef int poll_interrupt() except -1 nogil:
    global next_poll
    if inside_task:
        return 0
    cdef double now = clock()
    if now >= next_poll:
        next_poll = now + 0.1
        with gil:
            PyErr_CheckSignals()
    return 0


cdef void take_tasks(Job* job, int thread, double until) noexcept nogil:
    """Run the job's next tasks until none is left or time is up."""
    global inside_task
    cdef Py_ssize_t index = atomic_add(&job.next, 1, RELAXED)
    inside_task = True
    while index < job.count:
        job.task(job.context, index, thread)
        index = atomic_add(&job.next, 1, RELAXED) if clock() < until else job.count
    inside_task = False


cdef void take_share(Job* job, int thread, double until) noexcept nogil:
    global waited
    waited = 0
    cdef double start = clock(True)
    take_tasks(job, thread, until)
    atomic_add(&job.worked_ns, <Py_ssize_t>(1e9 * max(clock(True) - start - waited, 0)), RELAXED)


cdef void take_tasks_in_team(Job* job, int threads, double start, double until) noexcept nogil:
    """Like `take_tasks`, and add to the debt any time beyond what one thread would have taken."""
    global debt_cleared_at
    job.worked_ns = 0
    with parallel(num_threads=threads):
        take_share(job, threadid(), until)

    # A pause of the whole process is not a busy core, so one stall costs half a second at most.
    cdef double now = clock()
    cdef double lost = (now - start) - 1e-9 * job.worked_ns
    debt_cleared_at = max(debt_cleared_at, now) + min(lost / FORGIVEN_SHARE, 0.5)


cdef int run_tasks(Py_ssize_t count, int threads, Task task, void* context) except -1 nogil:
    global inside_task
    cdef Py_ssize_t index
    cdef bint nested = inside_task
    if nested or count == 1:
        inside_task = True
        for index in range(count):
            task(context, index, 0)
        inside_task = nested
        return 0

    # Work goes in spells, and Python's signal handlers run between them, with no team at work.
    cdef Job job = Job(task, context, count, 0, 0)
    cdef double now
    while job.next < count:
        now = clock()
        if min(threads, count) > 1 and (debt_cleared_at - now) * FORGIVEN_SHARE < ALLOWANCE:
            take_tasks_in_team(&job, <int>min(threads, count), now, now + 0.25)
        else:
            take_tasks(&job, 0, now + 0.05)
        poll_interrupt()
    return 0


cdef void publish(Py_ssize_t* counter, Py_ssize_t value) noexcept nogil:
    atomic_store(counter, value, RELEASE)


cdef Py_ssize_t wait_for(Py_ssize_t* counter, Py_ssize_t value) noexcept nogil:
    global waited
    cdef Py_ssize_t seen = atomic_load(counter, ACQUIRE)
    if seen >= value:
        return seen

    cdef double start = clock(), now = start
    while seen < value:
        now = clock()
        if now - start > 1e-4:
            # The task waited for may be descheduled on this very core.
            sched_yield()
        seen = atomic_load(counter, ACQUIRE)
    waited += now - start
    return seen


def get_num_threads():
    """Return the most threads that a call from this Python thread will use.

    This is OpenMP's setting, capped by the cores that the affinity mask and the CPU quota allow.
    It is 1 in a forked child process.

    Examples
    --------
    >>> fastopt.get_num_threads() >= 1
    True
    """
    return thread_limit()


def set_num_threads(n):
    """Limit the threads of later calls from this Python thread. Results keep the same bits.

    This is OpenMP's own setting, which ``OMP_NUM_THREADS`` and threadpoolctl also control.

    Examples
    --------
    >>> before = fastopt.get_num_threads()
    >>> fastopt.set_num_threads(1)
    >>> fastopt.get_num_threads()
    1
    >>> fastopt.set_num_threads(before)
    """
    if operator.index(n) < 1:
        raise ValueError(f"The number of threads must be at least 1, not {n}.")
    omp_set_num_threads(min(n, os.cpu_count() or 1))


def has_openmp():
    return HAS_OPENMP


def _go_serial():
    global forked
    forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_go_serial)
