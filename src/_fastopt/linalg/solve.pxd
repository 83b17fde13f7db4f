"""AX = B for one square matrix or a stack, from the caller's arrays to the result."""

from numpy cimport ndarray

from _fastopt.forms cimport Form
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


# Finish a job whose matrices are described. B is the identity if b is None; `a` is for messages.
cdef object solve_job(Job* job, tuple batch, ndarray a, ndarray b)
