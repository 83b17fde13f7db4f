"""A compiled function, bound to its data, that can be called without the GIL."""

from cpython.pycapsule cimport PyCapsule_GetContext, PyCapsule_GetName, PyCapsule_GetPointer


def open_capsule(capsule):
    """The addresses of the function and of the user data in a LowLevelCallable's capsule."""
    cdef void* function = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))
    return <size_t>function, <size_t>PyCapsule_GetContext(capsule)


cdef class Native:
    """Three addresses and a count. `owners` keeps alive what they point to."""

    def __init__(self, size_t function, size_t user_data, size_t data, Py_ssize_t m, owners):
        self.function = <NativeFunction>function
        self.user_data = <void*>user_data
        self.data = <const double*>data
        self.m = m
        self.owners = owners

    cdef bint call(self, const double* x, Py_ssize_t n, double* out) noexcept nogil:
        """Evaluate at x. A failure is final, so that no later value can turn it into a success."""
        if not self.failed:
            self.failed = self.function(x, n, self.data, self.m, out, self.user_data) != 1
        return not self.failed

    cpdef Native copy(self):
        """The same function and data, for another thread."""
        return Native(
            <size_t>self.function, <size_t>self.user_data, <size_t>self.data, self.m, self.owners
        )
