"""The one loop over a stack of problems."""

from numpy cimport ndarray


cdef struct Operand:
    char* data
    Py_ssize_t item, row, column  # steps, in elements


# Do items first … first + count − 1, and write an outcome for each, where zero is success.
ctypedef void (*Run)(
    void* context, Py_ssize_t first, Py_ssize_t count, unsigned char* outcomes, void* work
) noexcept nogil

# The layout of a 3-D array, or of a matrix or a column as a stack of one.
cdef Operand operand(ndarray array) noexcept

# Cut the stack into runs, whole groups of SIMD lanes if the items are small, and thread over them.
# Each run gets `work_bytes` of aligned scratch.
cdef int run_stack(
    Py_ssize_t count, double flops_per_item, Py_ssize_t work_bytes, Run run, void* context,
    unsigned char* outcomes,
) except -1 nogil
