"""Gather a design's sparse matrices and category codes into one set of scaled, compressed rows.

A sparse column cannot be centred and stay sparse. It need not be while at most half its rows are
filled, for then its mean is below its standard deviation and nothing cancels in a Gram matrix.
A fuller column is crowded: it is handed back as a dense one, which takes no more room.
"""

cimport cython
from libc.math cimport fabs

import numpy as np


cdef struct Source:
    const Py_ssize_t* starts  # NULL for codes: one a row, and −1 for a row with no entry
    const int* indices
    const double* values
    Py_ssize_t first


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
    """Room for rows whose columns hold `counts` entries, and one more."""

    def __init__(self, Py_ssize_t rows, counts, scale):
        self.counts = counts
        self.scale = scale
        self.entries = counts.sum()
        self.starts = np.zeros(rows + 1, np.intp)
        self.indices = np.empty(self.entries + 1, np.intc)
        self.values = np.empty(self.entries + 1)

    cdef void end_row(self, Py_ssize_t row, Py_ssize_t filled) noexcept nogil:
        self.starts[row + 1] = filled
        self.pairs += 0.5 * (filled - self.starts[row]) * (filled - self.starts[row] + 1)

    cdef SparseRows run(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        return SparseRows(count, &self.starts[start], &self.indices[0], &self.values[0])

    cdef Compressed select(self, columns):
        """The given columns, which rise."""
        cdef SparseRows rows = self.run(0, self.starts.shape[0] - 1)
        cdef Compressed chosen = Compressed(rows.count, self.counts[columns], self.scale[columns])
        cdef const int[::1] place = places_of(columns, len(self.counts))
        cdef int* indices = &chosen.indices[0]
        cdef double* values = &chosen.values[0]
        cdef Py_ssize_t i, k, filled = 0
        with nogil:
            for i in range(rows.count):
                # Every entry is written and only some kept, as a branch here is unpredictable.
                for k in range(rows.starts[i], rows.starts[i + 1]):
                    indices[filled] = place[rows.indices[k]]
                    values[filled] = rows.values[k]
                    filled += place[rows.indices[k]] >= 0
                chosen.end_row(i, filled)
        return chosen


def compress(Py_ssize_t rows, Py_ssize_t columns, parts, firsts, like=None):
    """Gather parts, whose columns begin at `firsts`, for a design of this shape.

    Return the compressed rows, the crowded columns, and a dense array of those. `like` holds the
    centres and scales of another design, whose choices are then repeated.
    """
    counts = np.zeros(columns, np.intp)
    largest = np.ones(columns)
    is_crowded = np.zeros(columns, bool)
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
            is_crowded[span] = like[0][span] != 0
        elif part.source.starts:
            is_crowded[span] = 2 * part.counts > rows

    # Powers of two, so that scaling rounds nothing.
    exponent = np.minimum(1 - np.frexp(largest)[1], 1000)
    scale = np.ldexp(1.0, exponent) if like is None else np.array(like[1], float).reshape(columns)
    crowded = np.flatnonzero(is_crowded)
    counts[crowded] = 0
    compressed = Compressed(rows, counts, scale)
    dense = np.zeros((rows, len(crowded)))
    fill(len(parts), sources, places_of(crowded, columns), scale, compressed, dense)
    return compressed, crowded, dense


cdef places_of(chosen, Py_ssize_t columns):
    """Each column's position among the chosen ones, or −1."""
    places = np.full(columns, -1, np.intc)
    places[chosen] = np.arange(len(chosen))
    return places


cdef void fill(
    Py_ssize_t count,
    const Source* sources,
    const int[::1] place,
    const double[::1] scale,
    Compressed compressed,
    double[:, ::1] dense,
) noexcept nogil:
    cdef int* indices = &compressed.indices[0]
    cdef double* values = &compressed.values[0]
    cdef Source source
    cdef Py_ssize_t i, j, k, s, filled = 0
    cdef double value
    for i in range(dense.shape[0]):
        for s in range(count):
            source = sources[s]
            for k in range(first_entry(source, i), first_entry(source, i + 1)):
                if source.indices[k] < 0:
                    continue
                j = source.first + source.indices[k]
                value = source.values[k] if source.starts else 1
                if place[j] >= 0:
                    dense[i, place[j]] = value
                else:
                    indices[filled] = <int> j
                    values[filled] = value * scale[j]
                    filled += 1
        compressed.end_row(i, filled)


cdef inline Py_ssize_t first_entry(Source source, Py_ssize_t row) noexcept nogil:
    return source.starts[row] if source.starts else row
