"""Decomposed systems to plain arrays and back, for pickles that do not depend on our layout."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, isnan
from libc.string cimport memcpy
from numpy cimport ndarray

from _fastopt.forms cimport GENERAL
from _fastopt.kernels.pack cimport copy_block, pack
from _fastopt.linalg.call cimport parse_form
from _fastopt.linalg.lu cimport pack_lu, unpack_lu
from _fastopt.linalg.outcome cimport NOT_FINITE, SINGULAR, Report
from _fastopt.linalg.pivoted cimport Systems, has_factors, system_at
from _fastopt.linalg.square_qr cimport qr_bytes, qr_factor_square
from _fastopt.linalg.system cimport System
from _fastopt.memory cimport allocate
from _fastopt.real cimport real

cnp.import_array()


cdef inline void copy(bint inward, void* own, void* other, size_t size) noexcept:
    memcpy(own if inward else other, other if inward else own, size)


cdef void copy_factors(bint inward, System* s, real* plain) noexcept:
    if s.form == GENERAL and inward:
        pack_lu(s.n, plain, s.swaps, <real*>s.values)
    elif s.form == GENERAL:
        unpack_lu(s.n, <real*>s.values, s.swaps, plain)
    elif inward:
        pack(s.n, s.n, plain, s.n, 1, <real*>s.values, s.step)
    else:
        copy_block(s.n, s.n, <real*>s.values, s.step, 1, plain, s.n)


cdef char* data(ndarray array, dtype, tuple shape) except NULL:
    if np.shape(array) != shape or array.dtype != dtype or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError("The arrays of this stored factor do not fit together.")
    return <char*>cnp.PyArray_DATA(array)


def export_systems(Systems systems not None):
    """The decomposition as plain arrays, with one batch axis. Failed items are NaN."""
    cdef Py_ssize_t n = systems.job.n, count = systems.count, item
    cdef System* s
    arrays = {
        "factors": np.full((count, n, n), np.nan, systems.dtype),
        "swaps": np.tile(np.arange(n, dtype=np.intc), (count, 1)),
        "couplings": np.zeros((count, n), systems.dtype),
        "scales": np.ones((count, 2, n), systems.dtype),
        "norm": np.full(count, np.nan),
        "singular_rcond": np.full(count, np.nan),
        "refinements": np.zeros(count, np.intc),
        "kept": {},
    }
    exchange(systems, arrays, False)
    for item in range(count):
        s = system_at(&systems.job, item)
        if s.kept != NULL:
            kept = np.empty((n, n), systems.dtype)
            memcpy(cnp.PyArray_DATA(kept), s.kept, kept.nbytes)
            arrays["kept"][item] = kept, s.qr != NULL
    return arrays


cdef int exchange(Systems systems, dict arrays, bint restore) except -1:
    """Copy between the systems and the arrays of `export_systems`."""
    cdef Py_ssize_t n = systems.job.n, size = systems.dtype.itemsize, line = n * size, item
    cdef char* factors = data(arrays["factors"], systems.dtype, (systems.count, n, n))
    cdef char* swaps = data(arrays["swaps"], np.intc, (systems.count, n))
    cdef char* couplings = data(arrays["couplings"], systems.dtype, (systems.count, n))
    cdef char* scales = data(arrays["scales"], systems.dtype, (systems.count, 2, n))
    cdef double[::1] norms = arrays["norm"], rconds = arrays["singular_rcond"]
    cdef int[::1] refinements = arrays["refinements"]
    cdef System* s
    for item in range(systems.count if n else 0):
        s = system_at(&systems.job, item)
        if restore:
            if isnan(norms[item]):
                s.report.outcome = NOT_FINITE
                continue
            s.scaled = True
            s.original_norm, s.refinements = norms[item], refinements[item]
            if not isnan(rconds[item]):
                s.report = Report(SINGULAR, 0, rconds[item])
        elif not has_factors(s):
            continue
        else:
            norms[item], refinements[item] = s.original_norm, s.refinements
            rconds[item] = s.report.value if s.report.outcome == SINGULAR else NAN
        copy(restore, s.swaps, swaps + item * n * sizeof(int), n * sizeof(int))
        if systems.job.single:
            copy_factors(restore, s, <float*>factors + item * n * n)
        else:
            copy_factors(restore, s, <double*>factors + item * n * n)
        if s.form != GENERAL:
            copy(restore, s.couplings, couplings + item * line, line)
        if s.scaled:
            copy(restore, s.row_scale, scales + 2 * item * line, line)
            copy(restore, s.column_scale, scales + (2 * item + 1) * line, line)
    return 0


def restore_systems(tuple shape, str form, dict arrays):
    """The inverse of `export_systems`."""
    # Arrays come from another machine in its byte order, or from a memory map read-only.
    kept = arrays["kept"]
    arrays = {name: native(array) for name, array in arrays.items() if name != "kept"}
    cdef Systems systems = Systems.__new__(Systems)
    systems.reserve(shape, arrays["factors"].dtype, parse_form(form))
    exchange(systems, arrays, True)

    cdef Py_ssize_t n = systems.job.n
    cdef System* s
    for item, (matrix, by_qr) in kept.items():
        s = system_at(&systems.job, range(systems.count)[item])
        matrix = native(matrix)
        s.kept = allocate(matrix.nbytes, 1)
        memcpy(s.kept, data(matrix, systems.dtype, (n, n)), matrix.nbytes)
        if by_qr:
            s.qr = allocate(qr_bytes(n), 1)
            if systems.job.single:
                qr_factor_square(n, <float*>s.kept, n, s.qr)
            else:
                qr_factor_square(n, <double*>s.kept, n, s.qr)
    return systems


cdef object native(array):
    return np.require(array, array.dtype.newbyteorder("="), "CAW")
