"""The vector exponentials and logarithms applied to arrays, so that they can be tested alone."""

from _fastopt.kernels.exp_log cimport vexp, vexpm1, vlog, vlog1p, vlog1p_unit
from _fastopt.simd cimport lanes, load_first, real, store_first


def apply(str name, real[::1] x):
    """Replace each entry of x by the named function of it."""
    cdef Py_ssize_t start = 0, count
    cdef real* at
    while start < x.shape[0]:
        at = &x[start]
        count = min(lanes(at), x.shape[0] - start)
        v = load_first(at, count)
        if name == "exp":
            store_first(at, count, vexp(v))
        elif name == "expm1":
            store_first(at, count, vexpm1(v))
        elif name == "log":
            store_first(at, count, vlog(v))
        elif name == "log1p":
            store_first(at, count, vlog1p(v))
        else:
            store_first(at, count, vlog1p_unit(v))
        start += count
