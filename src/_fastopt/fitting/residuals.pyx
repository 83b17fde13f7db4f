"""Residuals r(x) = (model(x) − target) / sigma, from a Python or a compiled model."""

cimport numpy as cnp
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM
from libc.float cimport DBL_EPSILON
from libc.math cimport NAN

import numpy as np

from _fastopt.arrays cimport as_double, as_real, vector_from
from _fastopt.kernels.misfit cimport Misfit, take_misfit
from _fastopt.kernels.pack cimport copy_block
from _fastopt.optimize.native cimport NativeFunction
from _fastopt.threads cimport run_tasks, threads_for

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)

cdef cnp.dtype FLOAT64 = np.dtype(np.float64)

cdef enum:
    STRETCH = 512  # points in a task


cdef class Residuals:
    def aim(self, cnp.ndarray target, cnp.ndarray sigma):
        """Set the target and sigma: m contiguous doubles that the caller keeps alive, or None."""
        self.target = NULL if target is None else <double*>cnp.PyArray_DATA(target)
        self.sigma = NULL if sigma is None else <double*>cnp.PyArray_DATA(sigma)

    def evaluate(self, const double[::1] x):
        """Return the m residuals at x."""
        cdef cnp.ndarray r = np.empty(self.m)
        self.compute(&x[0], <double*>cnp.PyArray_DATA(r))
        if self.raised():
            raise RuntimeError("The compiled model raised an exception.")
        return r

    cdef double compute(self, const double* x, double* out) except -1 nogil:
        return self.compare(x, NULL, 1, NULL, out)

    cdef double compare(
        self, const double* x, const double* origin, double factor, const double* weight,
        double* out,
    ) except -1 nogil:
        cdef Misfit misfit = Misfit(self.target, self.sigma, origin, weight, factor)
        return take_misfit(self.m, self.model(x, out), misfit, out)

    cdef void set_points(self, const double* points) noexcept nogil:
        pass

    cdef bint raised(self) noexcept nogil:
        return False

    cdef const double* model(self, const double* x, double* room) except NULL nogil:
        with gil:
            raise NotImplementedError

    cdef int jacobian(self, const double* x, double* columns) except -1 nogil:
        raise NotImplementedError


cdef struct Call:
    NativeFunction function
    const double* x
    Py_ssize_t n
    const double* points
    Py_ssize_t m
    double* out
    void* user_data
    bint failed


cdef void call_stretch(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Call* c = <Call*>context
    cdef Py_ssize_t first = index * STRETCH, count = min(STRETCH, c.m - first)
    if c.function(c.x, c.n, c.points + first, count, c.out + first, c.user_data) != 1:
        c.failed = True


cdef class NativeResiduals(Residuals):
    """A compiled model. Once it has failed, every value is NaN."""

    def __init__(self, Native function not None, Native derivative, Py_ssize_t n, bint pointwise):
        self.pointwise = pointwise
        self.function = function
        self.derivative = derivative
        self.n = n
        self.m = function.m
        self.has_jacobian = derivative is not None
        self.epsilon = DBL_EPSILON

    cdef void set_points(self, const double* points) noexcept nogil:
        self.function.data = points
        self.function.failed = False
        if self.has_jacobian:
            self.derivative.data = points
            self.derivative.failed = False

    cdef bint raised(self) noexcept nogil:
        return self.function.failed or (self.has_jacobian and self.derivative.failed)

    cdef const double* model(self, const double* x, double* room) except NULL nogil:
        cdef int threads = threads_for(300.0 * self.m) if self.pointwise else 1
        cdef Call call = Call(
            self.function.function, x, self.n, self.function.data, self.m, room,
            self.function.user_data, False,
        )
        if threads == 1:
            self.function.call(x, self.n, room)
        elif not self.function.failed:
            with nogil:  # a model that prints takes the GIL on each thread
                run_tasks((self.m - 1) // STRETCH + 1, threads, call_stretch, &call)
            self.function.failed = call.failed
        if self.function.failed:
            spoil(self.m, room)
        return room

    cdef int jacobian(self, const double* x, double* columns) except -1 nogil:
        if not self.derivative.call(x, self.n, columns):
            spoil(self.m * self.n, columns)
        return 0


cdef void spoil(Py_ssize_t count, double* values) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = NAN


cdef class PythonResiduals(Residuals):
    """`fun(x, *args)`, whose values have the given `shape`.

    `first` is its value at the start, if the caller had to compute that to learn the shape.
    """

    cdef object fun, jac, first, latest
    cdef tuple args
    cdef tuple shape

    def __init__(self, fun, jac, tuple args, Py_ssize_t n, tuple shape, first=None):
        self.fun = fun
        self.jac = jac
        self.args = args
        self.shape = shape
        self.first = first
        self.n = n
        self.m = 1
        for size in shape:
            self.m *= size
        self.has_jacobian = jac is not None
        self.needs_gil = True
        self.epsilon = DBL_EPSILON

    cdef object call(self, function, const double* x):
        return function(vector_from(self.n, x), *self.args)

    cdef const double* model(self, const double* x, double* room) except NULL nogil:
        with gil:
            self.latest = None  # so that its memory, still cached, serves again
            result = self.call(self.fun, x) if self.first is None else self.first
            self.first = None
            self.latest = result if is_plain_vector(result, self.m) else self.conform(result)
            return <double*>cnp.PyArray_DATA(self.latest)

    cdef object conform(self, result):
        if result is None:
            raise TypeError("The function returned None, not an array of numbers.")
        dtype = getattr(result, "dtype", None)
        if dtype is not None and dtype in (np.float32, np.float16):
            self.epsilon = np.finfo(dtype).eps
        cdef object values = as_double(result, "the function's result")
        if values.shape == self.shape:
            return values
        if not self.stretches(values):
            raise ValueError(f"The function returned shape {values.shape}, not {self.shape}.")
        return np.full(self.m, values.reshape(-1))

    cdef bint stretches(self, values) except -1:
        """Whether values of another shape can still mean only one thing."""
        return values.size == self.m and values.ndim <= 1

    cdef int jacobian(self, const double* x, double* columns) except -1 nogil:
        with gil:
            result = self.call(self.jac, x)
            result = as_real(result.toarray() if hasattr(result, "toarray") else result, "jac")
            shape = (self.m, self.n)
            if result.shape != shape:
                if result.size != self.m * self.n or 1 not in shape:
                    raise ValueError(f"jac returned shape {result.shape}, not {shape}.")
                result = result.reshape(shape)
            result = cnp.PyArray_FROM_OTF(result, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_ALIGNED)
            strides = cnp.PyArray_STRIDES(result)
            copy_block(
                self.n, self.m, <const double*>cnp.PyArray_DATA(result),
                strides[1] // 8, strides[0] // 8, columns, self.m,
            )
        return 0


cdef class PythonModel(PythonResiduals):
    """`fun(*args, *x)`, as `curve_fit` calls it."""

    cdef object call(self, function, const double* x):
        # NumPy's scalars, since Python's floats raise where a trial step should give infinity.
        cdef tuple arguments = PyTuple_New(1 + self.n)
        cdef Py_ssize_t j
        for j in range(-1, self.n):
            item = self.args[0] if j < 0 else PyArray_Scalar(<void*>(x + j), FLOAT64, NULL)
            Py_INCREF(item)
            PyTuple_SET_ITEM(arguments, 1 + j, item)
        return function(*arguments)

    cdef bint stretches(self, values) except -1:
        return values.size == 1 or PythonResiduals.stretches(self, values)


cdef bint is_plain_vector(result, Py_ssize_t m) noexcept:
    return (
        cnp.PyArray_CheckExact(result)
        and cnp.PyArray_TYPE(result) == cnp.NPY_DOUBLE
        and cnp.PyArray_NDIM(result) == 1
        and cnp.PyArray_DIM(result, 0) == m
        and cnp.PyArray_ISCARRAY_RO(result)
    )
