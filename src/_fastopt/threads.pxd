"""All threading: numbered tasks on OpenMP's threads, and Ctrl-C during long work.

So that results have the same bits on any thread count, callers split work by the problem's shape
alone, give each task its own output, and add the outputs in index order.
"""

# Runs task `index` on worker `thread`, where 0 ≤ thread < threads selects scratch space.
ctypedef void (*Task)(void* context, Py_ssize_t index, int thread) noexcept nogil

# How many threads a job of this many vectorised flops repays; count a number streamed from memory
# as ten. It is 1 inside a task and after a fork.
cdef int threads_for(double flops) noexcept nogil

# Run tasks 0 … count − 1 on at most `threads` threads. Tasks start in index order, each on the
# next free thread, so a task may wait for an earlier one. Ctrl-C is noticed between tasks: those
# not yet started are dropped and the exception is raised. Inside a task this is a plain loop that
# never raises. Call it without the GIL, and keep a task under about 0.2 s.
cdef int run_tasks(Py_ssize_t count, int threads, Task task, void* context) except -1 nogil

# Raise if Ctrl-C was pressed. It reads the clock, and takes the GIL at most ten times a second.
# It does nothing inside a task.
cdef int poll_interrupt() except -1 nogil

# Set a counter, making this task's earlier writes visible to whoever waits for it.
cdef void publish(Py_ssize_t* counter, Py_ssize_t value) noexcept nogil

# Wait until an earlier task has published at least `value`, and return what it published.
cdef Py_ssize_t wait_for(Py_ssize_t* counter, Py_ssize_t value) noexcept nogil
