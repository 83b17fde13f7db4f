"""From the coefficients of Z to those of X: wⱼ = βⱼ scaleⱼ and w₀ = β₀ − Σ wⱼ centreⱼ."""

from libc.math cimport isinf, sqrt
from libc.string cimport memcpy
from numpy cimport PyArray_DATA, import_array, ndarray, npy_intp

from _fastopt.arrays cimport as_double, empty
from _fastopt.kernels.vector cimport add_scaled, dot, max_abs, norm

import_array()

# Below this, a subnormal number has fewer than nine digits.
cdef double SMALLEST = 1e-314


cdef void unscale(
    Design design, Py_ssize_t lines, const double* beta, double* params
) noexcept nogil:
    cdef const double* centre = design.centres()
    cdef const double* scale = design.scales()
    cdef Py_ssize_t j, _
    for _ in range(lines):
        for j in range(design.columns):
            params[j] = beta[j] * scale[j]
        if design.intercept:
            params[0] -= dot(design.columns, params, centre)
        beta += design.columns
        params += design.columns


cdef void standard_errors(
    Design design,
    Py_ssize_t lines,
    const double* root,
    Py_ssize_t width,
    double dispersion,
    double* se,
    double* work,
) noexcept nogil:
    cdef const double* centre = design.centres()
    cdef const double* scale = design.scales()
    cdef Py_ssize_t j, _
    for _ in range(lines):
        for j in range(design.columns):
            se[j] = sqrt(dispersion) * norm(width, root + j * width) * scale[j]
        if design.intercept:
            memcpy(work, root, width * sizeof(double))
            for j in range(1, design.columns):
                add_scaled(width, -centre[j] * scale[j], root + j * width, work)
            se[0] = sqrt(dispersion) * norm(width, work)
        root += design.columns * width
        se += design.columns


def to_caller(Design design not None, beta, root, double dispersion):
    """Return (params, se), with one row for each predictor. Without a root, se is None."""
    cdef ndarray flat = as_double(beta, "beta")
    cdef npy_intp size = flat.size
    cdef npy_intp[2] shape = [size // design.columns if design.columns else 1, design.columns]
    cdef ndarray params = empty(2, shape, False)
    unscale(design, shape[0], <double*>PyArray_DATA(flat), <double*>PyArray_DATA(params))
    if root is None:
        return params, None

    cdef ndarray factor = as_double(root, "root")
    if factor.ndim != 2 or factor.shape[0] != size:
        raise ValueError(f"root must have {size} rows.")
    cdef ndarray se = empty(2, shape, False), work = empty(1, factor.shape + 1, False)
    standard_errors(
        design, shape[0], <double*>PyArray_DATA(factor), factor.shape[1], dispersion,
        <double*>PyArray_DATA(se), <double*>PyArray_DATA(work),
    )
    return params, se


def in_range(Design design not None, beta):
    """Whether doubles can hold the coefficients of X that these of Z stand for."""
    cdef ndarray flat = as_double(beta, "beta")
    cdef const double* values = <const double*>PyArray_DATA(flat)
    cdef const double* scale = design.scales()
    cdef Py_ssize_t size = flat.size, j, _
    # A coefficient may be rounding error beside the largest, and then its digits do not matter.
    cdef double largest = max_abs(size, values)
    for _ in range(size // max(design.columns, 1)):
        for j in range(design.columns):
            if isinf(values[j] * scale[j]) or (values[j] != 0 and largest * scale[j] < SMALLEST):
                return False
        values += design.columns
    return True
