"""The caller's function and its derivatives, each in Python or compiled, as an objective."""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject, Py_REFCNT
from libc.math cimport NAN
from libc.string cimport memcpy

from _fastopt.arrays cimport as_double, empty
from _fastopt.kernels.steps cimport copy
from _fastopt.optimize.native cimport Native
from _fastopt.optimize.objective cimport Objective, address
from _fastopt.optimize.rows cimport Rows
from _fastopt.status cimport NOT_FINITE

cnp.import_array()


@cython.final
cdef class Function(Objective):
    """`fun`, `jac` and `hess` are callables, Natives or None. If `joint`, fun returns (f, g)."""

    cdef object fun, jac, hess
    cdef Native native_fun, native_jac, native_hess
    cdef tuple args
    cdef cnp.ndarray argument
    cdef Rows both

    def __init__(self, Py_ssize_t n, fun, jac, hess, tuple args, bint joint):
        Objective.__init__(self, n)
        self.fun, self.jac, self.hess, self.args = fun, jac, hess, args
        self.native_fun = fun if isinstance(fun, Native) else None
        self.native_jac = jac if isinstance(jac, Native) else None
        self.native_hess = hess if isinstance(hess, Native) else None
        self.joint = joint
        self.has_gradient = joint or jac is not None
        self.has_hessian = hess is not None
        for part in (fun, jac, hess):
            self.needs_gil |= part is not None and not isinstance(part, Native)
        if joint and self.native_fun is not None:
            self.both = Rows(1, n + 1)

    cdef int value(self, const double* x, double* f, double* g) except -1 nogil:
        if self.native_fun is None:
            return self.call_fun(x, f, g)
        if not self.native_fun.call(x, self.n, self.both.data if self.joint else f):
            f[0] = NAN
            return NOT_FINITE
        if self.joint:
            f[0] = self.both.data[0]
            memcpy(g, self.both.data + 1, self.n * sizeof(double))
        return 0

    cdef int gradient(self, const double* x, double f, double* g) except -1 nogil:
        if self.native_jac is None:
            return self.call_jac(x, g)
        return 0 if self.native_jac.call(x, self.n, g) else NOT_FINITE

    cdef int hessian(self, const double* x, double* h) except -1 nogil:
        if self.native_hess is None:
            return self.call_hess(x, h)
        return 0 if self.native_hess.call(x, self.n, h) else NOT_FINITE

    def value_at(self, const double[::1] x):
        cdef double f
        cdef Rows g = Rows(1, self.n) if self.joint else None
        require_success(self.value(address(x, self.n), &f, g.data if self.joint else NULL))
        return f

    def gradient_at(self, const double[::1] x):
        cdef double f = NAN
        cdef Rows g = Rows(1, self.n)
        if self.joint:
            require_success(self.value(address(x, self.n), &f, g.data))
        else:
            require_success(self.gradient(address(x, self.n), f, g.data))
        return g.array[0]

    cdef int call_fun(self, const double* x, double* f, double* g) except -1 with gil:
        value = self.call(self.fun, x)
        if self.joint:
            if not isinstance(value, (tuple, list)) or len(value) != 2:
                raise TypeError("With jac=True, fun must return a pair: (value, gradient).")
            value, gradient = value
            read(gradient, "the gradient", self.n, g)
        if isinstance(value, float):
            f[0] = value
        elif isinstance(value, tuple) and len(value) == 2:
            raise ValueError("fun returned a pair. If that is (value, gradient), pass jac=True.")
        else:
            read(value, "the value of fun", 1, f)
        return 0

    cdef int call_jac(self, const double* x, double* g) except -1 with gil:
        return read(self.call(self.jac, x), "the gradient", self.n, g)

    cdef int call_hess(self, const double* x, double* h) except -1 with gil:
        matrix = self.call(self.hess, x)
        if not isinstance(matrix, cnp.ndarray):
            if hasattr(matrix, "toarray"):
                matrix = matrix.toarray()
            elif hasattr(matrix, "matmat"):
                matrix = matrix.matmat(np.eye(self.n))
        return read(matrix, "the Hessian", self.n * self.n, h)

    cdef object call(self, function, const double* x):
        """Call with a copy of x, which the function may keep or change."""
        cdef cnp.npy_intp n = self.n
        if self.argument is None or not is_untouched(<PyObject*>self.argument, n):
            self.argument = empty(1, &n, False)
        copy(n, x, <double*>cnp.PyArray_DATA(self.argument))
        return function(self.argument, *self.args) if self.args else function(self.argument)


cdef int require_success(int status) except -1:
    if status:
        raise ValueError("A compiled function raised an exception. Call it from Python to see it.")
    return 0


cdef bint is_untouched(PyObject* argument, Py_ssize_t n) noexcept:
    """Whether the last argument can serve again, which saves a large one its page faults."""
    return (
        Py_REFCNT(<object>argument) == 1
        and cnp.PyArray_NDIM(<cnp.ndarray>argument) == 1
        and cnp.PyArray_DIM(<cnp.ndarray>argument, 0) == n
        and cnp.PyArray_TYPE(<cnp.ndarray>argument) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISCARRAY(<cnp.ndarray>argument)
    )


cdef int read(values, str name, Py_ssize_t count, double* out) except -1:
    cdef cnp.ndarray array = as_double(values, name)
    if cnp.PyArray_SIZE(array) != count:
        wanted = "one number" if count == 1 else f"{count} numbers"
        raise ValueError(f"Expected {wanted} as {name}, but got shape {(<object>array).shape}.")
    return copy(count, <const double*>cnp.PyArray_DATA(array), out)
