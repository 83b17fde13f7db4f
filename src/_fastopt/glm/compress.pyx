"""Gather a design's sparse matrices and category codes into one set of scaled, compressed rows.

A sparse column cannot be centred and stay sparse. It need not be while at most half its rows are
filled, for then its mean is below its standard deviation and nothing cancels in a Gram matrix.
A fuller column is crowded: it is handed back as a dense one, which takes no more room.
"""

cimport cython
from libc.math cimport fabs

import numpy as np


@cython.final
cdef class Part:
    """Adjacent columns, as compressed rows or as codes, checked and measured on construction."""

    cdef Source source
    cdef object arrays
    cdef readonly Py_ssize_t rows, width
    cdef readonly bint ordered  # whether each row's indices rise, so that none repeats
    cdef readonly object counts, largest

    def __init__(
        self,
        Py_ssize_t width,
        const int[::1] indices not None,
        const Py_ssize_t[::1] starts=None,
        const double[::1] values=None,
    ):
        self.arrays = (indices, starts, values)
        self.width = width
        self.ordered = True
        self.counts = np.zeros(width, np.intp)
        self.source.indices = &indices[0] if indices.shape[0] else NULL
        if starts is None:
            self.rows = indices.shape[0]
            self.largest = np.ones(width)
            self.count_codes()
        else:
            self.rows = starts.shape[0] - 1
            self.largest = np.zeros(width)
            self.source.starts = &starts[0]
            self.source.values = &values[0] if values.shape[0] else NULL
            self.measure_entries(min(indices.shape[0], values.shape[0]))

    cdef int count_codes(self) except -1:
        cdef Py_ssize_t[::1] counts = self.counts
        cdef Py_ssize_t i, code
        for i in range(self.rows):
            code = self.source.indices[i]
            if code < -1 or code >= self.width:
                raise ValueError(f"The code in row {i} is {code}, outside -1 to {self.width - 1}.")
            if code >= 0:
                counts[code] += 1
        return 0

    cdef int measure_entries(self, Py_ssize_t entries) except -1:
        cdef Py_ssize_t[::1] counts = self.counts
        cdef double[::1] largest = self.largest
        cdef Source source = self.source
        cdef Py_ssize_t i, j, k, previous, width = self.width
        cdef bint ordered = True
        for i in range(self.rows):
            if not 0 <= source.starts[i] <= source.starts[i + 1] <= entries:
                raise ValueError(f"Sparse X is corrupt: its indptr is out of order at row {i}.")
            previous = -1
            for k in range(source.starts[i], source.starts[i + 1]):
                j = source.indices[k]
                if not 0 <= j < width:
                    raise ValueError(f"Sparse X is corrupt: row {i} has the column index {j}.")
                ordered &= j > previous
                previous = j
                counts[j] += 1
                largest[j] = max(largest[j], fabs(source.values[k]))
        self.ordered = ordered
        return 0


cdef class Compressed:
    """The rows of `parts`, whose columns begin at `firsts` in a design of the given shape.

    `like` holds the centres and scales of another design, whose choices are then repeated.
    """

    def __init__(self, Py_ssize_t rows, Py_ssize_t columns, parts, firsts, like=None):
        counts = np.zeros(columns, np.intp)
        largest = np.ones(columns)
        crowded = np.zeros(columns, bool)
        cdef Part part
        cdef bytearray room = bytearray(len(parts) * sizeof(Source))
        cdef Source* sources = <Source*> <char*> room
        for k, (part, first) in enumerate(zip(parts, firsts)):
            sources[k] = part.source
            sources[k].first = first
            span = slice(first, first + part.width)
            counts[span] = part.counts
            largest[span] = part.largest
            if like is not None:
                crowded[span] = like[0][span] != 0
            elif part.source.starts:
                crowded[span] = 2 * part.counts > rows

        # Powers of two, so that scaling rounds nothing.
        exponent = np.minimum(1 - np.frexp(largest)[1], 1000)
        self.scale = np.ldexp(1.0, exponent) if like is None else np.array(like[1], float)
        self.crowded = np.flatnonzero(crowded)
        self.left_out = np.zeros((rows, len(self.crowded)))
        self.entries = counts.sum() - counts[self.crowded].sum()
        self.starts = np.zeros(rows + 1, np.intp)
        self.indices = np.empty(self.entries + 1, np.intc)
        self.values = np.empty(self.entries + 1)

        place = np.full(columns, -1, np.intc)
        place[self.crowded] = np.arange(len(self.crowded))
        self.fill(len(parts), sources, place, self.scale, self.left_out)

    cdef void fill(
        self,
        Py_ssize_t count,
        const Source* sources,
        const int[::1] place,
        const double[::1] scale,
        double[:, ::1] left_out,
    ) noexcept nogil:
        cdef int* indices = &self.indices[0]
        cdef double* values = &self.values[0]
        cdef const Source* source
        cdef Py_ssize_t i, j, k, s, filled = 0
        cdef double value
        for i in range(left_out.shape[0]):
            for s in range(count):
                source = sources + s
                for k in range(first_entry(source, i), first_entry(source, i + 1)):
                    if source.indices[k] < 0:
                        continue
                    j = source.first + source.indices[k]
                    value = source.values[k] if source.starts else 1
                    if place[j] >= 0:
                        left_out[i, place[j]] = value
                    else:
                        indices[filled] = <int> j
                        values[filled] = value * scale[j]
                        filled += 1
            self.starts[i + 1] = filled
            self.pairs += 0.5 * (filled - self.starts[i]) * (filled - self.starts[i] + 1)

    cdef SparseRows run(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        return SparseRows(count, &self.starts[start], &self.indices[0], &self.values[0])


cdef inline Py_ssize_t first_entry(const Source* source, Py_ssize_t row) noexcept nogil:
    return source.starts[row] if source.starts else row
