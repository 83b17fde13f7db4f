"""Dense designs, read where they lie: a block is centred and scaled on its way into cache."""

import numpy as np

from libc.math cimport fabs, frexp, isfinite, ldexp
from libc.string cimport memcpy, memset
from numpy cimport (
    NPY_FLOAT, PyArray_DATA, PyArray_ITEMSIZE, PyArray_TYPE, import_array, ndarray, npy_intp,
)

from _fastopt.arrays cimport as_double, as_real, empty
from _fastopt.glm.design cimport padded
from _fastopt.kernels.block cimport add_rows, gather_rows, multiply_rows, square_entries
from _fastopt.kernels.columns cimport (
    add_column_gram, add_columns, gather_columns, line_for, multiply_columns, write_columns,
)
from _fastopt.kernels.gram cimport add_block_gram, gram_work
from _fastopt.kernels.multiply cimport add_product
from _fastopt.kernels.pack cimport pack
from _fastopt.memory cimport allocate, release

import_array()

# Up to this many columns, a block is quicker by columns even if it must be turned to get there.
cdef Py_ssize_t NARROW = 12

# Beyond this many, its Gram matrix is quicker by rows, even if it must be turned for that.
cdef Py_ssize_t BROAD = 128


cdef class PackedDesign(Design):
    cdef void set_shape(self, Py_ssize_t rows, Py_ssize_t columns, bint by_columns) noexcept:
        self.rows = rows
        self.columns = columns
        self.stride = padded(columns)
        self.by_columns = by_columns
        self.by_products = by_columns and columns <= BROAD
        cdef double width = columns if self.by_products else self.stride
        self.row_cost = 20 * width + 150
        self.gram_cost = width * (width + 12)

        # A narrow block of rows stays in L1. Any other is long, so that each tile of the Gram
        # matrix is fetched seldom. The widest have no Gram matrix.
        cdef Py_ssize_t most = 256 if self.by_products else 64 if 24 < width <= 64 else 128
        self.set_block(min(8 if width > 16384 else most, padded(max(rows, 1))))

    cdef void set_block(self, Py_ssize_t rows) noexcept:
        cdef Py_ssize_t lines = (self.stride + 5) * line_for(rows)
        self.block_rows = rows
        self.block_size = self.stride + lines if self.by_columns else rows * self.stride
        self.scratch_size = self.block_size + gram_work(rows, self.stride + 8)
        self.scratch_size += 2 * lines if self.by_columns else 0

    cdef Columns columns_of(self, Block* block) noexcept nogil:
        return Columns(<const double**>block.scratch, &self.standard, block.count, self.columns)

    cdef Ahead ahead(self, Block* block) noexcept nogil:
        return Ahead(NULL, 0, 0, 0)

    cdef double* work(self, Block* block) noexcept nogil:
        return block.scratch + self.block_size

    cdef void predict(self, Block* block, const double* beta, double* eta) noexcept nogil:
        if self.columns == 0:
            memset(eta, 0, block.count * sizeof(double))
        elif self.by_columns:
            multiply_columns(self.columns_of(block), beta, eta)
        else:
            multiply_rows(block.count, self.stride, block.scratch, beta, eta)

    cdef void add_gradient(self, Block* block, const double* r, double* gradient) noexcept nogil:
        if self.by_columns:
            add_columns(self.columns_of(block), r, False, gradient, self.work(block))
        else:
            add_rows(block.count, self.stride, block.scratch, r, gradient)

    cdef void add_squares(self, Block* block, const double* w, double* total) noexcept nogil:
        if self.by_columns:
            add_columns(self.columns_of(block), w, True, total, self.work(block))
        else:
            square_entries(block.count * self.stride, block.scratch)
            add_rows(block.count, self.stride, block.scratch, w, total)

    cdef void add_gram(
        self, Block* block, const double* w, double* gram, Py_ssize_t stride, bint rough
    ) noexcept nogil:
        cdef double* z = block.scratch
        cdef double* work = self.work(block)
        if self.by_products:
            add_column_gram(self.columns_of(block), w, rough, self.ahead(block), gram, stride, work)
            return
        if self.by_columns:
            z = work + self.stride * line_for(self.block_rows)
            self.read(block, z, stride)
            work = z + self.block_rows * stride
        add_block_gram(block.count, stride, z, w, rough, self.ahead(block), gram, work)

    cdef void read(self, Block* block, double* out, Py_ssize_t stride) noexcept nogil:
        cdef double* z = block.scratch
        cdef Py_ssize_t down = self.stride, across = 1
        if self.by_columns:
            z, down, across = self.work(block), 1, line_for(block.count)
            write_columns(self.columns_of(block), z)
        pack(block.count, self.columns, z, down, across, out, stride)


cdef inline double entry(const Column* column, Py_ssize_t row) noexcept nogil:
    if column.single:
        return (<const float*>column.data)[row * column.step]
    return (<const double*>column.data)[row * column.step]


cdef inline double middle(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef Column column_of(ndarray array, Py_ssize_t index) noexcept:
    cdef const char* data = <const char*>PyArray_DATA(array)
    if index:
        data += index * array.strides[1]
    return Column(
        data, array.strides[0] // PyArray_ITEMSIZE(array), PyArray_TYPE(array) == NPY_FLOAT
    )


cdef class DenseDesign(PackedDesign):
    """A matrix, or a tuple of columns, in either precision and any layout.

    `like` is the (centre, scale) of another design with the same columns.
    """

    def __init__(self, X, bint intercept=True, like=None):
        cdef ndarray array
        cdef Py_ssize_t j, count
        self.intercept = intercept
        if isinstance(X, tuple) and X:
            self.source = [as_real(column, "X") for column in X]
            array = self.source[0]
            count = len(X)
            for column in self.source:
                if column.shape != (array.size,):
                    raise ValueError("The columns of X must be vectors of one length.")
        else:
            self.source = array = as_real(X, "X")
            if array.ndim != 2:
                raise ValueError(
                    f"X must have one row for each observation, but has shape {np.shape(array)}. "
                    "For a single column, pass X.reshape(-1, 1)."
                )
            count = array.shape[1]
        cdef bint by_rows = (
            self.source is array and count + intercept > NARROW
            and array.strides[0] > 0 and array.strides[1] == PyArray_ITEMSIZE(array)
        )
        self.set_shape(array.shape[0], count + intercept, not by_rows)

        release(self.sources)
        self.sources = NULL
        self.sources = <Column*>allocate(self.stride + 1, sizeof(Column) + 3 * sizeof(double))
        memset(self.sources, 0, (self.stride + 1) * (sizeof(Column) + 3 * sizeof(double)))
        cdef double* numbers = <double*>(self.sources + self.stride)
        self.standard = Standard(
            self.stride, numbers, numbers + self.stride, numbers + 2 * self.stride
        )
        memset(self.standard.keep + intercept, 0xFF, count * sizeof(double))
        for j in range(count):
            self.sources[intercept + j] = (
                column_of(array, j) if self.source is array else column_of(self.source[j], 0)
            )
        self.row_step = 0
        if self.source is array and count and array.strides[1] == PyArray_ITEMSIZE(array):
            self.row_step = max(self.sources[intercept].step, 0)
        if by_rows:
            self.short_rows = min(self.block_rows, max(8, 2048 // self.stride // 8 * 8))

        cdef npy_intp columns = self.columns
        if like is None:
            self.centre = empty(1, &columns, False)
            self.scale = empty(1, &columns, False)
            self.choose_units()
        else:
            self.centre = as_double(like[0], "centre")
            self.scale = as_double(like[1], "scale")
            if not self.centre.size == self.scale.size == columns:
                raise ValueError(f"X has {count} columns, not {self.centre.size - intercept}.")
        self.adopt_units()

    def __dealloc__(self):
        release(self.sources)

    cdef void move(self, Py_ssize_t distance) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.intercept, self.columns):
            self.sources[j].data += distance
        self.choose_units()
        self.adopt_units()

    cdef void choose_units(self) noexcept nogil:
        """Take each centre and scale from 27 rows: they need only be of the right size.

        The centre is a median of medians. Being one of the column's own values, it subtracts
        exactly from its neighbours and keeps a dummy a dummy; and no outlier moves it. The scale
        is a power of two.
        """
        cdef double values[27]
        cdef double centre, spread
        cdef Py_ssize_t j, i
        cdef int exponent
        for j in range(self.columns):
            self.centres()[j] = 0
            self.scales()[j] = 1
            if self.sources[j].data == NULL or self.rows == 0:
                continue
            for i in range(27):
                values[i] = entry(self.sources + j, (2 * i + 1) * self.rows // 54)
            centre = median_of_27(values) if self.intercept else 0
            spread = 0
            for i in range(27):
                spread = max(spread, fabs(values[i] - centre))
            if spread == 0:
                spread = rare_distance(self.sources + j, self.rows, centre)
            if isfinite(centre) and isfinite(spread):
                frexp(spread or centre or 0.5, &exponent)
                self.centres()[j] = centre
                self.scales()[j] = ldexp(1, -exponent if exponent > -1000 else 1000)

    cdef void adopt_units(self) noexcept nogil:
        memcpy(self.standard.centre, self.centres(), self.columns * sizeof(double))
        memcpy(self.standard.scale, self.scales(), self.columns * sizeof(double))
        if self.intercept:
            self.standard.centre[0] = -1

    cdef void load(self, Block* block) noexcept nogil:
        if self.by_columns:
            gather_columns(
                self.columns_of(block), block.start, self.sources, block.scratch + self.stride
            )
            return

        # Whole vectors reach one element before a row and up to seven beyond it, so the rows at
        # the array's two ends go one element at a time.
        cdef Py_ssize_t end = block.start + block.count
        cdef Py_ssize_t beyond = (self.stride - self.columns + self.row_step - 1) // self.row_step
        cdef Py_ssize_t first = max(block.start, <Py_ssize_t>self.intercept)
        cdef Py_ssize_t stop = max(first, min(end, self.rows - beyond))
        cdef Py_ssize_t step = self.row_step, at = first * step - self.intercept
        cdef const Column* column = self.sources + self.intercept
        cdef double* z = block.scratch + (first - block.start) * self.stride
        self.copy_rows(block, block.start, first)
        if column.single:
            gather_rows(stop - first, <const float*>column.data + at, step, &self.standard, z)
        else:
            gather_rows(stop - first, <const double*>column.data + at, step, &self.standard, z)
        self.copy_rows(block, stop, end)

    cdef Ahead ahead(self, Block* block) noexcept nogil:
        cdef const Column* first = self.sources + self.intercept
        cdef Py_ssize_t start = block.start + block.count, runs = self.columns - self.intercept
        cdef Py_ssize_t count = min(block.count, self.rows - start)
        if 0 < self.row_step < 2 * self.stride:
            return Ahead(first, count > 0, start, count)
        return Ahead(first, runs if count and runs and first.step == 1 else 0, start, count)

    cdef void copy_rows(self, Block* block, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t i, j
        cdef double x
        for i in range(first, stop):
            for j in range(self.stride):
                x = entry(self.sources + j, i) if self.sources[j].data else 0
                block.scratch[(i - block.start) * self.stride + j] = (
                    (x - self.standard.centre[j]) * self.standard.scale[j]
                )


cdef double rare_distance(const Column* column, Py_ssize_t rows, double centre) noexcept nogil:
    """How far from its centre a mostly constant column goes, from a longer but bounded look."""
    cdef Py_ssize_t step = min(61, 1 + rows // 512), row = 0
    while row < rows and entry(column, row) == centre:
        row += step
    return fabs(entry(column, row) - centre) if row < rows else 0


cdef inline double median_of_27(const double* values) noexcept nogil:
    cdef double ninths[9]
    cdef int i
    for i in range(9):
        ninths[i] = middle(values[i], values[i + 9], values[i + 18])
    for i in range(3):
        ninths[i] = middle(ninths[i], ninths[i + 3], ninths[i + 6])
    return middle(ninths[0], ninths[1], ninths[2])


cdef class RotatedDesign(PackedDesign):
    """Z T, for another design Z and a square matrix T, formed a block at a time."""

    cdef Design base
    cdef ndarray rotation
    cdef Py_ssize_t own_size

    def __init__(self, Design base not None, rotation):
        self.base = base
        self.intercept = base.intercept
        self.centre = np.zeros(base.columns)
        self.scale = np.ones(base.columns)
        self.set_shape(base.rows, base.columns, False)
        self.set_block(min(self.block_rows, base.block_rows))
        self.rotation = np.zeros((self.columns, self.stride))
        self.rotation[:, :self.columns] = rotation
        self.row_cost += 2 * self.gram_cost
        self.own_size = padded(self.scratch_size)
        self.scratch_size = self.own_size + self.block_rows * self.stride + base.scratch_size

    cdef void load(self, Block* block) noexcept nogil:
        cdef double* z = block.scratch + self.own_size
        cdef Block inner = Block(block.start, block.count, z + self.block_rows * self.stride)
        self.base.load(&inner)
        self.base.read(&inner, z, self.stride)
        memset(block.scratch, 0, block.count * self.stride * sizeof(double))
        add_product(
            block.count, self.columns, self.columns, <double>1, z, self.stride, 1,
            <double*>PyArray_DATA(self.rotation), self.stride, block.scratch, self.stride,
        )
