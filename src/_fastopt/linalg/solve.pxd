"""AX = B for one square matrix or a stack, from the caller's arrays to the result."""

from numpy cimport ndarray

from _fastopt.forms cimport Form
from _fastopt.linalg.outcome cimport Report
from _fastopt.linalg.stack cimport Operand


cdef struct Job:
    Py_ssize_t n
    bint single
    int errors
    bint transpose

    # Either the matrices, with their form, or systems that are already decomposed.
    Operand a
    Form form
    bint check
    char* systems
    Py_ssize_t system_step

    Operand b  # the identity if its data is NULL
    Py_ssize_t k
    char* x


# Solve `count` items, none of them empty. Returns the first that failed, with its report, or −1.
ctypedef Py_ssize_t (*Solver)(Job* job, Py_ssize_t count, Report* report) except -2

# The solver for matrices that need elimination or have had it.
cdef Py_ssize_t solve_items(Job* job, Py_ssize_t count, Report* report) except -2

# Finish a job whose matrices are described. B is the identity if b is None; `a` is for messages.
cdef object solve_job(Job* job, Solver solver, tuple batch, ndarray a, ndarray b)
