"""Work on each square matrix of a stack, in SIMD lanes if it is small, with failure per item."""

from _fastopt.linalg.outcome cimport Report
from _fastopt.linalg.stack cimport Operand
from _fastopt.linalg.system cimport Matrix

# Do a run of items in lanes. Mark those that must be redone one by one, and return their number.
ctypedef Py_ssize_t (*Group)(
    void* context, Py_ssize_t first, Py_ssize_t count, unsigned char* doubtful, void* work
) noexcept nogil

# Do one item, which a later call may repeat.
ctypedef int (*Item)(void* context, Py_ssize_t item, Report* report) except -1 nogil

# Do `count` matrices of order n, with k columns each to solve for. `group` may be NULL. Returns the
# first item that failed, with its report, or else −1.
cdef Py_ssize_t run_items(
    Py_ssize_t count, Py_ssize_t n, Py_ssize_t k, Group group, Item item, void* context,
    Report* report,
) except -2


cdef inline Matrix item_of(Operand stack, Py_ssize_t item, Py_ssize_t size) noexcept nogil:
    return Matrix(stack.data + item * stack.item * size, stack.row, stack.column)
