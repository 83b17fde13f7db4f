"""Where a design's numbers lie, how they are standardised, and fetching them ahead of time."""

cdef extern from * nogil:
    void prefetch_to "__builtin_prefetch"(const void* p, int writes, int level)


cdef struct Column:
    const char* data  # NULL for the intercept and for padding
    Py_ssize_t step  # in elements
    bint single


cdef struct Standard:
    # zⱼ = ((xⱼ & keepⱼ) − centreⱼ) scaleⱼ for j < stride. The bit mask turns whatever was read
    # for the intercept and the padding into zero; the intercept's centre is −1.
    Py_ssize_t stride
    double* keep
    double* centre
    double* scale


cdef inline const char* address(const Column* column, Py_ssize_t row) noexcept nogil:
    return column.data + row * column.step * (sizeof(float) if column.single else sizeof(double))


cdef struct Ahead:
    # What will be read next: `count` rows from `start` on, as one run from each of `runs` columns.
    const Column* column
    Py_ssize_t runs, start, count


cdef struct Fetcher:
    Ahead ahead
    const char* next
    const char* end
    Py_ssize_t lines  # of the cache, in each round


cdef inline Fetcher fetcher_for(Ahead ahead, Py_ssize_t rounds) noexcept nogil:
    cdef Py_ssize_t size = 0
    if ahead.runs:
        size = address(ahead.column, ahead.count) - ahead.column.data
    return Fetcher(ahead, NULL, NULL, 1 + ahead.runs * size // (64 * rounds + 1))


cdef inline void fetch_some(Fetcher* fetcher) noexcept nogil:
    cdef Py_ssize_t _
    for _ in range(fetcher.lines):
        if fetcher.next >= fetcher.end:
            if fetcher.ahead.runs == 0:
                return
            fetcher.next = address(fetcher.ahead.column, fetcher.ahead.start)
            fetcher.end = address(fetcher.ahead.column, fetcher.ahead.start + fetcher.ahead.count)
            fetcher.ahead.column += 1
            fetcher.ahead.runs -= 1
        prefetch_to(fetcher.next, 0, 2)
        fetcher.next += 64
