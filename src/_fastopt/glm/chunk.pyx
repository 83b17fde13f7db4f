"""Rows of data in memory: a design with its response, weights and offset, checked once."""

import numpy as np

from libc.math cimport isfinite
from numpy cimport PyArray_DATA, import_array, ndarray

from _fastopt.arrays cimport as_double, require_finite
from _fastopt.kernels.likelihood cimport describe
from _fastopt.kernels.vector cimport add_scaled

import_array()


cdef ndarray one_per_row(object values, str name, Py_ssize_t rows):
    cdef ndarray array = as_double(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array.ravel()
    if array.ndim != 1 or array.shape[0] != rows:
        raise ValueError(
            f"{name} must have one value for each of the {rows} rows of X, "
            f"but has shape {np.shape(array)}."
        )
    return array


cdef class Chunk:
    """The rows that one process holds.

    Fits reach their rows through `sample` and `reduce` alone, so an object that offers those two
    over many chunks can stand in for this one. `groups` are integer codes, from 0.
    """

    def __init__(self, Design design not None, y, weights=None, offset=None, groups=None):
        self.design = design
        self.y = one_per_row(y, "y", design.rows)
        self.y_data = <const double*>PyArray_DATA(self.y)
        if weights is not None:
            self.weights = one_per_row(weights, "weights", design.rows)
            self.weights_data = <const double*>PyArray_DATA(self.weights)
        if offset is not None:
            self.offset = one_per_row(offset, "offset", design.rows)
            self.offset_data = <const double*>PyArray_DATA(self.offset)
        if groups is not None:
            self.groups = one_per_row(groups, "groups", design.rows).astype(np.intp)
        if self.summarise():
            return

        for name, values in ("y", self.y), ("weights", self.weights), ("offset", self.offset):
            if values is not None:
                require_finite(values, name)
        if self.response.lightest < 0:
            row = self.weights.argmin()
            raise ValueError(f"weights[{row}] is {self.weights[row]:g}, but must not be negative.")
        raise ValueError("y, weights or offset is so large that its sum overflows. Rescale it.")

    cdef void fill_rows(self, Py_ssize_t start, Rows* rows) noexcept nogil:
        rows.y = self.y_data + start
        rows.weights = self.weights_data + start if self.weights_data else NULL
        if self.offset_data:
            add_scaled(rows.count, 1.0, self.offset_data + start, rows.eta)

    cdef bint summarise(self) noexcept nogil:
        self.response = describe(self.design.rows, self.y_data, self.weights_data)
        if self.offset_data:
            self.mean_offset = describe(self.design.rows, self.offset_data, self.weights_data).mean
        return self.response.lightest >= 0 and isfinite(
            self.response.total + self.response.magnitude + self.mean_offset
        )

    @property
    def sample(self):
        return self

    def reduce(self, function, merge, *args):
        return function(self, *args)

    def with_design(self, Design design):
        return Chunk(design, self.y, self.weights, self.offset, self.groups)

    def grouped(self, groups):
        return Chunk(self.design, self.y, self.weights, self.offset, groups)

    @property
    def count(self):
        """The number of rows whose weight is positive."""
        return self.response.count

    @property
    def total(self):
        return self.response.total

    @property
    def mean(self):
        return self.response.mean

    @property
    def lowest(self):
        return self.response.lowest

    @property
    def highest(self):
        return self.response.highest

    @property
    def whole(self):
        return self.response.whole
