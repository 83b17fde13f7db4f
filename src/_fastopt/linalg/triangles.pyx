"""The triangles that Cholesky and Triangular hold: their copies, conditions and changes."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, isnan
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from _fastopt.arrays cimport as_double, empty, require_finite
from _fastopt.forms cimport GENERAL, LOWER, TRIANGULAR, UPPER, Form
from _fastopt.kernels.pack cimport copy_block
from _fastopt.kernels.vector cimport all_finite
from _fastopt.linalg.blocks cimport ROOM, borrow, give_back
from _fastopt.linalg.call cimport (
    FILL, as_square, batch_of, count_of, fail, flattened, is_single, order_of, parse_errors,
    parse_form,
)
from _fastopt.linalg.rank_one cimport cholesky_downdate, cholesky_update
from _fastopt.linalg.condition cimport triangle_rcond
from _fastopt.linalg.items cimport item_of
from _fastopt.linalg.outcome cimport NOT_TRIANGULAR, Report
from _fastopt.linalg.stack cimport Operand, operand
from _fastopt.linalg.structure cimport find_triangle
from _fastopt.linalg.system cimport Matrix

from _fastopt.errors import NotPositiveDefiniteError
from _fastopt.linalg.broadcast import locate

cnp.import_array()


cdef enum:
    BAND = 16  # rows copied together, so that a transposition goes by whole vectors


cdef void clear_triangle(Py_ssize_t n, bint upper, real* t) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        memset(t + i * n + upper * (i + 1), 0, (n - i - 1 if upper else i) * sizeof(real))


cdef void spoil(Py_ssize_t n, real* t) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n * n):
        t[i] = NAN


cdef bint copy_triangle(Py_ssize_t n, Matrix a, bint lower, real* t) noexcept nogil:
    """Copy one triangle, and return whether it is finite."""
    cdef Py_ssize_t first = 0, last, left, i
    cdef bint finite = True
    while first < n:
        last = min(first + BAND, n)
        left = 0 if lower else first
        copy_block(
            last - first, last if lower else n - first,
            <const real*>a.data + first * a.row + left * a.column, a.row, a.column,
            t + first * n + left, n,
        )
        for i in range(first, last):
            finite &= all_finite(i + 1, t + i * n) if lower else all_finite(n - i, t + i * n + i)
        first = last
    return finite


cdef str copy_typed(ndarray a, Form told, int errors, real* t):
    cdef ndarray items = flattened(a)
    cdef Operand stack = operand(items)
    cdef Py_ssize_t n = order_of(a), item
    cdef bint any_lower = False, any_upper = False
    cdef Form form
    cdef Matrix matrix
    for item in range(count_of(a, 2)):
        matrix = item_of(stack, item, sizeof(real))
        form = find_triangle(n, matrix, t) if told == TRIANGULAR else told
        any_lower |= form == LOWER
        any_upper |= form == UPPER
        if form == GENERAL or not copy_triangle(n, matrix, form != UPPER, t):
            if errors != FILL:
                fail(Report(NOT_TRIANGULAR, 0, 0), batch_of(a), item, a, told, False, None)
            spoil(n, t)
        elif cnp.PyArray_NDIM(a) > 2:
            clear_triangle(n, form != UPPER, t)
        t += n * n
    return "lower" if not any_upper else "triangular" if any_lower else "upper"


def copy_triangles(a, lower, errors):
    """A checked copy of the triangle that `lower` names or that is found, and its form."""
    cdef ndarray matrices = as_square(a, "a")
    cdef ndarray t = empty(matrices.ndim, matrices.shape, is_single(matrices))
    cdef Form told = TRIANGULAR if lower is None else LOWER if lower else UPPER
    if is_single(t):
        return t, copy_typed(matrices, told, parse_errors(errors), <float*>t.data)
    return t, copy_typed(matrices, told, parse_errors(errors), <double*>t.data)


def cleared(ndarray t, str form):
    """A read-only view, after putting zeros in the other triangle."""
    cdef bint upper = parse_form(form) != UPPER
    if t.ndim == 2 and order_of(t):
        if is_single(t) and not isnan((<float*>t.data)[0]):
            clear_triangle(order_of(t), upper, <float*>t.data)
        elif not is_single(t) and not isnan((<double*>t.data)[0]):
            clear_triangle(order_of(t), upper, <double*>t.data)
    cdef ndarray view = t.view()
    cnp.PyArray_CLEARFLAGS(view, cnp.NPY_ARRAY_WRITEABLE)
    return view


cdef double rcond_typed(Py_ssize_t n, Form form, const real* t, real* work) noexcept nogil:
    if form == TRIANGULAR:
        form = UPPER if find_triangle(n, Matrix(t, n, 1), work) == UPPER else LOWER
    return triangle_rcond(n, form, Matrix(t, n, 1), work)


def triangle_rconds(ndarray t, str form):
    """The estimate for each T, or for each TTᵀ."""
    cdef char room[ROOM]
    cdef Form known = parse_form(form)
    cdef ndarray rconds = empty(t.ndim - 2, t.shape, False)
    cdef double* out = <double*>rconds.data
    cdef Py_ssize_t n = order_of(t), count = count_of(t, 2), item
    cdef bint single = is_single(t)
    cdef void* work = borrow(room, 8 * n)
    with nogil:
        for item in range(count):
            if single:
                out[item] = rcond_typed(n, known, <float*>t.data + item * n * n, <float*>work)
            else:
                out[item] = rcond_typed(n, known, <double*>t.data + item * n * n, <double*>work)
    give_back(room, work)
    return rconds[()]


cdef Py_ssize_t change_typed(
    Py_ssize_t count, Py_ssize_t n, const real* old, const double* v, bint downdate, real* l
) except -2 nogil:
    """Returns the first item that failed, or −1."""
    cdef char room[ROOM]
    cdef real* work = <real*>borrow(room, 2 * n * sizeof(real))
    cdef Py_ssize_t failed = -1, item, i
    cdef bint succeeded = True
    for item in range(count):
        for i in range(n):
            memcpy(l + i * n, old + (item * n + i) * n, (i + 1) * sizeof(real))
            work[i] = v[item * n + i]
        clear_triangle(n, True, l)
        if downdate:
            succeeded = cholesky_downdate(n, l, n, work, work + n)
        else:
            cholesky_update(n, l, n, work, work + n)
        if not (succeeded and all_finite(n * n, l)):
            spoil(n, l)
            failed = item if failed < 0 else failed
        l += n * n
    give_back(room, work)
    return failed


def change_by_rank_one(ndarray l, v, bint downdate, errors):
    """The factors of LLᵀ ± vvᵀ."""
    cdef ndarray given = as_double(v, "v"), vectors = given
    shape, v_shape = (<object>l).shape[:l.ndim - 1], (<object>given).shape
    if v_shape != shape:
        lengths = zip(v_shape[::-1], shape[::-1])
        fits = 0 < given.ndim < l.ndim and all([i in (1, j) for i, j in lengths])
        if not fits or given.shape[given.ndim - 1] != order_of(l):
            raise ValueError(f"v must have shape ({order_of(l)},) or {shape}, not {v_shape}.")
        vectors = as_double(np.broadcast_to(given, shape), "v")

    cdef ndarray new = empty(l.ndim, l.shape, is_single(l))
    cdef Py_ssize_t count = count_of(l, 2), n = order_of(l), failed
    cdef double* data = <double*>vectors.data
    cdef bint single = is_single(l)
    with nogil:
        if single:
            failed = change_typed(count, n, <float*>l.data, data, downdate, <float*>new.data)
        else:
            failed = change_typed(count, n, <double*>l.data, data, downdate, <double*>new.data)
    if failed < 0 or parse_errors(errors) == FILL:
        return new
    require_finite(given, "v")
    name = locate("a", batch_of(l), failed)
    if downdate:
        raise NotPositiveDefiniteError(f"{name} - outer(v, v) is not positive definite.")
    raise np.linalg.LinAlgError(f"The factor of {name} + outer(v, v) overflows.")
