"""The arguments of a call on square matrices, and the exceptions that end one."""

import math

import numpy as np

cimport numpy as cnp

from _fastopt cimport forms
from _fastopt.arrays cimport as_real, require_finite
from _fastopt.linalg cimport outcome
from _fastopt.linalg.system cimport is_lower, is_unit
from _fastopt.memory cimport require_memory

from _fastopt.errors import NotPositiveDefiniteError, SingularMatrixError
from _fastopt.linalg.broadcast import locate

cnp.import_array()

cdef dict ERRORS = {"raise": RAISE, "nan": FILL, "ignore": IGNORE}
cdef dict FORMS = {
    "unknown": forms.UNKNOWN,
    "general": forms.GENERAL,
    "symmetric": forms.SYMMETRIC,
    "symmetric lower": forms.SYMMETRIC_LOWER,
    "positive": forms.POSITIVE,
    "positive lower": forms.POSITIVE_LOWER,
    "cholesky factor": forms.CHOLESKY_FACTOR,
    "triangular": forms.TRIANGULAR,
    "lower": forms.LOWER,
    "upper": forms.UPPER,
    "unit triangular": forms.UNIT_TRIANGULAR,
    "unit lower": forms.UNIT_LOWER,
    "unit upper": forms.UNIT_UPPER,
    "diagonal": forms.DIAGONAL,
    "permutation": forms.PERMUTATION,
    "orthogonal": forms.ORTHOGONAL,
}


cpdef int parse_errors(object errors) except -1:
    mode = ERRORS.get(errors) if isinstance(errors, str) else None
    if mode is None:
        raise ValueError(f"errors must be 'raise', 'nan' or 'ignore', not {errors!r}.")
    return mode


cdef Form parse_form(str form) except? GENERAL:
    return FORMS[form]


cpdef ndarray as_square(object values, str name):
    cdef ndarray a = as_real(values, name)
    cdef int last = cnp.PyArray_NDIM(a) - 1
    if last < 1 or cnp.PyArray_DIM(a, last) != cnp.PyArray_DIM(a, last - 1):
        raise ValueError(
            f"{name} must be a square matrix or a stack of them, but its shape is {np.shape(a)}."
            + (" Use lstsq for a rectangular one." if last >= 1 else "")
        )
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(a)
    if cnp.PyArray_STRIDE(a, last) == size or cnp.PyArray_STRIDE(a, last - 1) == size:
        return a
    require_memory(<double>cnp.PyArray_SIZE(a) * size)
    return cnp.PyArray_NewCopy(a, cnp.NPY_CORDER)


cdef ndarray flattened(ndarray a):
    if cnp.PyArray_NDIM(a) <= 3:
        return a
    *batch, rows, columns = np.shape(a)
    return as_square(a.reshape(math.prod(batch), rows, columns), "a")


cdef object part_read(object a, Form form, bint transpose):
    """The entries that the form reads, and zeros elsewhere."""
    cdef bint lower = is_lower(form) or form in (forms.POSITIVE_LOWER, forms.SYMMETRIC_LOWER)
    if form == forms.DIAGONAL:
        return np.tril(np.triu(a))
    if form == forms.UNIT_TRIANGULAR:
        return np.tril(a, -1) + np.triu(a, 1)
    if not (lower or form in (forms.UPPER, forms.UNIT_UPPER)):
        return a
    return np.tril(a, -is_unit(form)) if lower != transpose else np.triu(a, is_unit(form))


cdef str entry(object matrix, tuple batch, Py_ssize_t item, i, j):
    index = (*np.unravel_index(item, batch), i, j)
    return f"a[{', '.join(map(str, index))}] is {matrix[i, j]}"


cdef str asymmetry(object a, tuple batch, Py_ssize_t item):
    matrix = a[np.unravel_index(item, batch)]
    with np.errstate(all="ignore"):
        units = np.sqrt(np.abs(np.diagonal(matrix)))
        gaps = np.abs(matrix - matrix.T) / (np.outer(units, units) + np.abs(matrix))
    i, j = np.unravel_index(np.nanargmax(gaps), gaps.shape)
    return f"{entry(matrix, batch, item, i, j)} but {entry(matrix, batch, item, j, i)}"


cdef str both_triangles(object a, tuple batch, Py_ssize_t item):
    matrix = a[np.unravel_index(item, batch)]
    above = np.unravel_index(np.abs(np.triu(matrix, 1)).argmax(), matrix.shape)
    below = np.unravel_index(np.abs(np.tril(matrix, -1)).argmax(), matrix.shape)
    return " and ".join([entry(matrix, batch, item, i, j) for i, j in (above, below)])


cdef int fail(
    Report report, tuple batch, Py_ssize_t item, object a, Form form, bint transpose, object b
) except -1:
    name = locate("a", batch, item)
    if report.outcome == outcome.NO_MEMORY:
        raise MemoryError(f"There is no memory left to factor {name}.")
    if a is not None:
        require_finite(part_read(a, form, transpose), "a")
    if b is not None:
        require_finite(b, "b")

    if report.outcome == outcome.SINGULAR:
        raise SingularMatrixError(
            f"{name} is singular to working precision: with its rows and columns equilibrated, its "
            f"reciprocal condition number is {report.value:.2g}. Use lstsq for a least-squares "
            "solution."
        )
    if report.outcome == outcome.NOT_POSITIVE:
        raise NotPositiveDefiniteError(
            f"{name} is not positive definite: pivot {report.pivot} is {report.value:.3g}. "
            "Use LDL for a symmetric indefinite matrix."
        )
    if report.outcome == outcome.NOT_SYMMETRIC:
        raise ValueError(
            f"{name} is not symmetric: {asymmetry(a, batch, item)}. To read one triangle alone, "
            "give Cholesky or LDL lower=True or lower=False."
        )
    if report.outcome == outcome.NOT_TRIANGULAR:
        raise ValueError(
            f"{name} is not triangular: {both_triangles(a, batch, item)}. To read one triangle "
            "alone, pass lower=True or lower=False."
        )
    if report.outcome == outcome.NOT_PERMUTATION:
        raise ValueError(f"{name} is not a permutation: each row and column needs one nonzero.")
    raise np.linalg.LinAlgError(f"The solution with {name} overflows. Rescale a or b.")
