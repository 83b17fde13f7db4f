"""Dense designs, read where they lie: a block is centred and scaled on its way into cache."""

import numpy as np

from libc.math cimport fabs, frexp, isfinite, ldexp
from libc.string cimport memcpy, memset
from numpy cimport (
    NPY_FLOAT, PyArray_DATA, PyArray_ITEMSIZE, PyArray_TYPE, import_array, ndarray, npy_intp,
)

from _fastopt.arrays cimport as_double, as_real, empty
from _fastopt.kernels.block cimport gather_rows
from _fastopt.kernels.columns cimport gather_columns
from _fastopt.kernels.source cimport Ahead, Standard
from _fastopt.memory cimport allocate, release

from _fastopt.glm.subset import subset

import_array()

# Up to this many columns, a block is quicker by columns even if it must be turned to get there.
cdef Py_ssize_t NARROW = 12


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
            self.source = tuple([as_real(column, "X") for column in X])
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

    def select(self, columns):
        """Return the design of the given columns, which rise and include any intercept."""
        like = self.centre[columns], self.scale[columns]
        matrix = subset(self.source, columns[self.intercept:] - self.intercept)
        return DenseDesign(matrix, self.intercept, like)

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
