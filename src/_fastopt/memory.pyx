"""Scratch memory, aligned to cache lines."""

import os

from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc


cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #define advise_huge_pages(start, size) madvise(start, size, MADV_HUGEPAGE)
    #else
    #define advise_huge_pages(start, size)
    #endif
    """
    void advise_huge_pages(void* start, size_t size)


cdef enum:
    LINE = 64
    PAGE = 4096
    LARGE = 4 << 20

# Unix promises more memory than it has and kills the process that uses it; Windows refuses.
cdef double installed = (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 2.0**62
)


cdef int refuse(double size) except -1 with gil:
    raise MemoryError(f"This call needs {size / 2.0**30:,.1f} GiB of memory: more than there is.")


cpdef int require_memory(double size) except -1 nogil:
    return 0 if 0 <= size <= installed else refuse(size)


cdef void* allocate(double count, size_t size) except NULL nogil:
    require_memory(count * size)
    cdef size_t total = <size_t>count * size
    cdef char* raw = <char*>malloc(total + LINE)
    if raw == NULL:
        refuse(total)
    if total >= LARGE:
        # Faulting in small pages can cost as much as the arithmetic.
        advise_huge_pages(raw + PAGE - <uintptr_t>raw % PAGE, total - PAGE)

    # The byte before the block holds its distance from the raw pointer.
    cdef char offset = LINE - <uintptr_t>raw % LINE
    raw[offset - 1] = offset
    return raw + offset


cdef void release(void* block) noexcept nogil:
    if block != NULL:
        free(<char*>block - (<char*>block - 1)[0])
