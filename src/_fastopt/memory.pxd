"""Scratch memory, aligned to cache lines. It is not zeroed."""

# Room for `count` items of `size` bytes. `count` is a double so that a product such as
# `<double>n * n` cannot wrap around. Raises MemoryError, saying how much was needed.
cdef void* allocate(double count, size_t size) except NULL nogil

# Free what `allocate` returned. NULL is allowed.
cdef void release(void* block) noexcept nogil

# Raise MemoryError at once if the machine does not have this many bytes.
cpdef int require_memory(double size) except -1 nogil
