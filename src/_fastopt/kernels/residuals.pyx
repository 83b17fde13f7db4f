"""Each lane takes a row of A, or one of many right-hand sides, so no long sum crosses lanes."""

from _fastopt.kernels.groups cimport Steps, entry_at, gather_widened, scatter, shifted
from _fastopt.kernels.twofold cimport add_row_gradient, add_twofold
from _fastopt.simd cimport (
    VECTOR_BYTES, both, elements, lane, lane_numbers, lane_sum, lanes, less, load, load_first,
    splat, store_first, vdouble, vectors, zeros,
)


cdef Py_ssize_t gradient_work(Py_ssize_t n) noexcept nogil:
    return 5 * n * (VECTOR_BYTES // 8)


cdef inline View rows_as_items(View matrix) noexcept nogil:
    matrix.steps.item = matrix.steps.row
    matrix.steps.row = 0
    return matrix


cdef double add_gradient(
    const System* system, Py_ssize_t column, Py_ssize_t first, Py_ssize_t stop, const double* x,
    double* gradient, double* residuals, double* work,
) noexcept nogil:
    cdef Py_ssize_t n = system.n, width = lanes(x), active, j
    cdef View a = rows_as_items(system.a), b = rows_as_items(system.b)
    cdef vdouble target = zeros(x), squares = zeros(x)
    rows = vectors(work)
    point = rows + n
    sums = point + 2 * n
    for j in range(2 * n):
        point[j] = splat(x[j])
        sums[j] = zeros(x)

    while first < stop:
        active = min(width, stop - first)
        gather_widened(active, 1, n, shifted(a, first, 0, 0), work)
        if column >= 0 and b.steps.item == 1 and not b.single:
            target = load_first(<const double*>b.data + column * b.steps.column + first, active)
        elif column >= 0:
            gather_widened(active, 1, 1, shifted(b, first, 0, column), elements(&target))
        if system.scales != NULL:
            for j in range(n):
                rows[j] *= splat(system.scales[j])
            target *= splat(system.scales[n + column])
        if system.weights == NULL:
            weight = both(less(lane_numbers(x), splat(<double>active)), splat(<double>1))
        else:
            weight = load_first(system.weights + first, active)

        residual = add_row_gradient(n, rows, target, weight, point, sums)
        squares += weight * residual * residual
        if residuals != NULL:
            store_first(residuals + first, active, residual)
        first += active

    cdef Steps steps = Steps(2 * n, 2 * n, 1)
    scatter(width, 1, 2 * n, <const double*>elements(sums), 2 * n, work, &steps)
    for j in range(width):
        add_twofold_vector(n, work + 2 * n * j, gradient)
    return lane_sum(squares)


cdef void find_gradients(
    const System* system, Py_ssize_t count, const Py_ssize_t* columns, const double* x,
    double* gradients, double* squares, double* work,
) noexcept nogil:
    cdef Py_ssize_t n = system.n, width = lanes(x), first = 0, i, j, k
    cdef const double* scales = system.scales
    cdef View a = system.a, b = system.b
    cdef Py_ssize_t chosen[8]
    cdef double targets[8]
    row = vectors(work)
    point = row + n
    sums = point + 2 * n
    while first < count:
        for k in range(width):
            chosen[k] = columns[min(first + k, count - 1)]
            for j in range(2 * n):
                elements(point + j)[k] = x[2 * n * chosen[k] + j]
        total = zeros(x)
        for j in range(2 * n):
            sums[j] = zeros(x)

        for i in range(system.m):
            for j in range(n):
                row[j] = splat(entry_at(a, i, j) * (scales[j] if scales else 1))
            for k in range(width):
                targets[k] = entry_at(b, i, chosen[k]) * (scales[n + chosen[k]] if scales else 1)
            weight = splat(system.weights[i] if system.weights else <double>1)
            residual = add_row_gradient(n, row, load(&targets[0]), weight, point, sums)
            total += weight * residual * residual

        for k in range(min(width, count - first)):
            squares[first + k] = lane(total, k)
            for j in range(n):
                gradients[2 * n * (first + k) + j] = lane(sums[j] + sums[n + j], k)
        first += width


cdef void add_twofold_vector(Py_ssize_t n, const double* other, double* total) noexcept nogil:
    cdef Py_ssize_t j = 0, count
    cdef vdouble high, low, rest
    while j < n:
        count = min(lanes(other), n - j)
        high = load_first(total + j, count)
        low = load_first(total + n + j, count)
        add_twofold(&high, &low, load_first(other + j, count), load_first(other + n + j, count))
        # Leave the high part as the rounded sum.
        rest = zeros(other)
        add_twofold(&high, &rest, low, rest)
        store_first(total + j, count, high)
        store_first(total + n + j, count, rest)
        j += count
