"""Householder QR of [A B] that keeps only R, and never holds more than a block of a tall A.

A very tall matrix is cut into slabs of rows, whose summaries are merged in order (the TSQR of
Demmel, Grigori, Hoemmen and Langou). Otherwise threads share the strips of each block.
"""

from libc.math cimport ilogb, isfinite, ldexp, sqrt
from libc.string cimport memset

from _fastopt.kernels.groups cimport Steps, View, entry_at, shifted
from _fastopt.kernels.householder cimport (
    Strips, add_leftovers, eliminate_strip, fill_strip, lay_out, rows_to_fold, weigh_strip,
)
from _fastopt.kernels.vector cimport add_scaled, all_finite
from _fastopt.memory cimport allocate, release
from _fastopt.threads cimport poll_interrupt, run_tasks, threads_for

# Ratios and squares of norms within 2^±200 are far from the limits, even in twofold precision.
cdef int MODERATE_EXPONENT = 200
cdef double TASK_FLOPS = 2e9
cdef Py_ssize_t SHARED_BLOCK_ROWS = 1024

cdef struct Block:
    const System* system
    Strips strips
    Py_ssize_t first
    double* data
    double* summary
    Py_ssize_t progress

cdef struct Slabs:
    const System* system
    Py_ssize_t rows  # in a slab
    Py_ssize_t start  # within each slab, of this round
    Py_ssize_t stop
    double* summaries
    double* work
    Py_ssize_t work_size


cdef void reduce_strip(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Block* block = <Block*>context
    cdef const System* system = block.system
    cdef Py_ssize_t rows = block.strips.rows, stride = block.strips.stride, left = index * stride
    cdef Py_ssize_t columns = block.strips.columns, width = min(stride, columns - left)
    cdef Py_ssize_t from_a = min(max(system.n - left, 0), width)
    cdef double* strip = block.data + index * block.strips.size
    if from_a > 0:
        fill_strip(rows, from_a, shifted(system.a, 0, block.first, left), strip, stride)
    if width > from_a:
        fill_strip(
            rows, width - from_a, shifted(system.b, 0, block.first, left + from_a - system.n),
            strip + from_a, stride,
        )
    weigh_strip(
        rows, width, system.weights + block.first if system.weights != NULL else system.weights,
        system.scales + left if system.scales != NULL else system.scales, strip, stride,
    )
    eliminate_strip(&block.strips, index, block.data, block.summary, columns, &block.progress)
    if width > from_a:
        add_leftovers(
            &block.strips, index, block.data, block.summary + block.strips.reflectors * columns
        )


cdef void clear_padding(const Strips* strips, double* data) noexcept nogil:
    memset(data + (strips.count - 1) * strips.size, 0, strips.size * sizeof(double))


cdef void fold_system(
    const System* system, Py_ssize_t first, Py_ssize_t stop, double* summary, double* work
) noexcept nogil:
    cdef Py_ssize_t columns = system.n + system.k, index
    cdef Py_ssize_t rows = min(rows_to_fold(columns), stop - first)
    cdef Block block = Block(
        system, lay_out(rows, columns, system.n, True, 8), first, work, summary, 0
    )
    clear_padding(&block.strips, work)
    while block.first < stop:
        block.strips.rows = min(rows, stop - block.first)
        for index in range(block.strips.count):
            reduce_strip(&block, index, 0)
        block.first += rows


cdef int reduce_in_blocks(const System* system, double* summary) except -1 nogil:
    cdef Py_ssize_t m = system.m, n = system.n, columns = n + system.k

    # Folding cannot skip the rows above the diagonal, which matters until A is several times tall.
    cdef bint folding = m > 4 * n
    cdef Py_ssize_t rows = min(m, SHARED_BLOCK_ROWS) if folding else m
    cdef Strips strips = lay_out(rows, columns, min(m, n), folding, 8)
    cdef int threads = threads_for(2.0 * rows * min(m, n) * columns)
    cdef Block block = Block(system, strips, 0, <double*>allocate(strips.total, 8), summary, 0)
    clear_padding(&strips, block.data)
    try:
        while block.first < m:
            block.strips.rows = min(rows, m - block.first)
            block.progress = 0
            run_tasks(strips.count, threads, reduce_strip, &block)
            block.first += rows
    finally:
        release(block.data)
    return 0


cdef void reduce_slab(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Slabs* slabs = <Slabs*>context
    cdef const System* system = slabs.system
    cdef Py_ssize_t top = index * slabs.rows
    cdef Py_ssize_t stop = min(top + slabs.stop, system.m)
    if top + slabs.start < stop:
        fold_system(
            system, top + slabs.start, stop, slabs.summaries + index * summary_size(system),
            slabs.work + thread * slabs.work_size,
        )


cdef inline Py_ssize_t summary_size(const System* system) noexcept nogil:
    """Rounded up to whole cache lines, which threads then do not share."""
    return ((system.n + 1) * (system.n + system.k) + 7) & -8


cdef void merge(
    const System* system, const double* other, double* summary, double* work
) noexcept nogil:
    cdef Py_ssize_t n = system.n, columns = n + system.k
    cdef View view = View(<const char*>other, Steps(0, columns, 1), False)
    cdef System rows = System(n, n, system.k, view, shifted(view, 0, 0, n), NULL, NULL)
    fold_system(&rows, 0, n, summary, work)
    add_scaled(columns, 1.0, other + n * columns, summary + n * columns)


cdef int reduce_in_slabs(const System* system, Py_ssize_t count, double* summary) except -1 nogil:
    cdef Py_ssize_t n = system.n, columns = n + system.k, size = summary_size(system), index
    cdef double row_flops = 2.0 * n * columns + 10 * columns
    cdef int threads = <int>min(threads_for(row_flops * system.m), count)
    cdef Py_ssize_t round_rows = <Py_ssize_t>(TASK_FLOPS / row_flops) + 1
    cdef Slabs slabs
    slabs.system = system
    slabs.rows = (system.m + count - 1) // count
    slabs.work_size = lay_out(rows_to_fold(columns), columns, n, True, 8).total + 7 & -8
    slabs.summaries = <double*>allocate(<double>count * size + threads * slabs.work_size, 8)
    slabs.work = slabs.summaries + count * size
    memset(slabs.summaries, 0, count * size * sizeof(double))
    try:
        slabs.stop = 0
        while slabs.stop < slabs.rows:
            slabs.start = slabs.stop
            slabs.stop = min(slabs.start + round_rows, slabs.rows)
            run_tasks(count, threads, reduce_slab, &slabs)
        add_scaled((n + 1) * columns, 1.0, <const double*>slabs.summaries, summary)
        for index in range(1, count):
            merge(system, slabs.summaries + index * size, summary, slabs.work)
            poll_interrupt()
    finally:
        release(slabs.summaries)
    return 0


cdef int reduce_rows(const System* system, double* summary) except -1 nogil:
    cdef Py_ssize_t m = system.m, n = system.n, columns = n + system.k, count = 1
    memset(summary, 0, (min(m, n) + 1) * columns * sizeof(double))
    if m < 16 * n:
        return reduce_in_blocks(system, summary)

    # Merging a slab costs as much as folding n rows, on one thread, and its summary takes memory.
    if m >= 512:
        count = 2
    while count < 64 and m >= count * max(128 * n, 8192) and count * n * columns < 1 << 24:
        count *= 2
    return reduce_in_slabs(system, count, summary)


cdef void column_norms(
    Py_ssize_t rows, Py_ssize_t columns, const double* a, Py_ssize_t step, double* norms
) noexcept nogil:
    cdef Py_ssize_t i, j
    memset(norms, 0, columns * sizeof(double))
    for i in range(rows):
        for j in range(columns):
            norms[j] += a[i * step + j] * a[i * step + j]
    for j in range(columns):
        norms[j] = sqrt(norms[j])


cdef double scale_for(const System* system, Py_ssize_t j) noexcept nogil:
    """The power of two that brings a weighted column near 1, or NaN if it is not finite."""
    cdef View matrix = system.a if j < system.n else system.b
    cdef Py_ssize_t column = j if j < system.n else j - system.n
    cdef int largest = -2000
    cdef double entry, weight
    cdef Py_ssize_t i
    for i in range(system.m):
        entry = entry_at(matrix, i, column)
        if entry != 0:
            if not isfinite(entry):
                return entry - entry
            weight = system.weights[i] if system.weights != NULL else 1
            if weight > 0:
                largest = max(largest, ilogb(entry) + ilogb(weight) // 2)
    return 1 if largest == -2000 else ldexp(1, -min(max(largest, -1022), 1022))


cdef int measure(const System* system, double* summary, double* norms) except -1 nogil:
    cdef Py_ssize_t p = min(system.m, system.n), columns = system.n + system.k, j
    reduce_rows(system, summary)
    column_norms(p, columns, summary, columns, norms)
    for j in range(system.n, columns):
        norms[j] = sqrt(norms[j] * norms[j] + summary[p * columns + j])
    return 0


cdef int summarise(System* system, double* summary, double* norms, double* scales) except -1 nogil:
    cdef Py_ssize_t columns = system.n + system.k, j
    cdef double bound = ldexp(1, MODERATE_EXPONENT)
    cdef bint needs_scales = False
    measure(system, summary, norms)

    # An overflow in one column spoils the later ones, so it makes all of those suspect too.
    for j in range(columns):
        scales[j] = 1
        if not 1 / bound < norms[j] < bound:
            scales[j] = scale_for(system, j)
            if not isfinite(scales[j]):
                return 0
            needs_scales |= scales[j] != 1
            poll_interrupt()
    if needs_scales:
        system.scales = scales
        measure(system, summary, norms)
    return all_finite(columns, <const double*>norms)
