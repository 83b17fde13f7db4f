"""Evaluate a function between the rounds of `root_step`, at one point or at an array of them."""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.ref cimport PyObject, _Py_REFCNT
from libc.math cimport NAN
from libc.string cimport memcmp, memcpy
from numpy cimport ndarray

from _fastopt.arrays cimport as_double, empty
from _fastopt.kernels.root_round cimport Round, Search
from _fastopt.kernels.root_step cimport SLOPES, VALUES, advance
from _fastopt.kernels.slabs cimport MAX_SLABS, Sweep, sweep
from _fastopt.optimize.native cimport Native, NativeFunction
from _fastopt.status cimport MAX_ITERATIONS
from _fastopt.threads cimport run_tasks, threads_for

cnp.import_array()

cdef enum:
    CALLS = 256  # of a compiled function, in a task


cdef double at_point(function, double x, tuple args, str name) except? -1:
    cdef double value
    if type(function) is Native:
        return value if (<Native>function).call(&x, 1, &value) else NAN

    # Python's float is twice as quick as NumPy's, but it raises, or turns complex, where NumPy's
    # gives an infinity or a NaN to step back from.
    try:
        result = function(x, *args) if args else function(x)
    except (OverflowError, ZeroDivisionError):
        result = 1j
    if type(result) is complex:
        result = function(np.float64(x), *args)
    if PyFloat_Check(result):
        return PyFloat_AS_DOUBLE(result)
    cdef ndarray array = as_double(result, f"{name}(x)")
    if cnp.PyArray_SIZE(array) != 1:
        raise ValueError(
            f"{name} returned shape {np.shape(array)} for one x. To solve many equations, give "
            "an array of starts of that shape."
        )
    return data(array)[0]


def solve_one(f, fprime, tuple args, tuple plan, bint ends, double tol, Py_ssize_t maxiter):
    """Try the points of `plan` and then iterate. Return (x, f, status, calls of f, of fprime)."""
    cdef double trial = plan[0], value, slope, planned, x, fx, other, nearby
    cdef float status[8]
    cdef Search search = Search(&trial, &x, &fx, &other, &nearby, &status[0])
    cdef Round r = Round(0, tol, ends, fprime is not None, &trial, &value, NULL, NULL, search)
    cdef Py_ssize_t slopes = 0
    cdef int needs = VALUES | SLOPES
    while needs and r.number < maxiter + len(plan):
        value = at_point(f, trial, args, "f")
        r.slopes = r.planned = NULL
        if wants_slopes(&r, needs) and value == value:
            slope = at_point(fprime, trial, args, "fprime")
            r.slopes = &slope
            slopes += 1
        if r.number + 1 < len(plan):
            planned = plan[r.number + 1]
            r.planned = &planned
        needs = advance(&r, 0, 1)
        r.number += 1
    return x, fx, <int>MAX_ITERATIONS if needs else <int>status[0], r.number, slopes


cdef inline bint wants_slopes(const Round* r, int needs) noexcept:
    # The ends of a bracket are often where the derivative is singular.
    return r.newton and needs & SLOPES and not (r.ends and r.number < 2)


def solve_each(f, fprime, tuple args, tuple plan, bint ends, double tol, Py_ssize_t maxiter):
    """Like `solve_one`, for a plan of arrays in C order that share one shape."""
    cdef ndarray start = plan[0], values, slopes
    cdef Py_ssize_t size = cnp.PyArray_SIZE(start), njev = 0
    cdef ndarray x = like(start), fx = like(start), scratch = np.empty(7 * size // 2 + 5)
    cdef ndarray codes = scratch[3 * size:].view(np.float32)
    cdef double* trial = data(scratch)
    cdef Search search = Search(
        trial, data(x), data(fx), trial + size, trial + 2 * size, <float*>codes.data
    )
    cdef Round r = Round(0, tol, ends, fprime is not None, data(start), NULL, NULL, NULL, search)
    cdef Caller caller = Caller(start, args)
    cdef int needs = VALUES | SLOPES if size else 0
    while needs and r.number < maxiter + len(plan):
        # Each result goes just before the next is made, so that its memory serves again.
        values = None
        values = caller.evaluate(f, &r, "f")
        r.values, r.slopes = data(values), NULL
        if wants_slopes(&r, needs):
            slopes = None
            slopes = caller.evaluate(fprime, &r, "fprime")
            r.slopes = data(slopes)
            njev += 1
        r.planned = data(plan[r.number + 1]) if r.number + 1 < len(plan) else NULL
        needs = advance_all(&r, size)
        r.points = trial
        r.number += 1

    status = codes[:size].astype(np.int8).reshape(np.shape(start))
    if needs:
        status[status < 0] = MAX_ITERATIONS
    return x, fx, status, r.number, njev


cdef int advance_all(Round* r, Py_ssize_t size) except -1:
    cdef double partial[2 * MAX_SLABS]
    cdef double wanting[2]
    with nogil:
        sweep(Sweep(advance_span, r, size, 25, 2, &partial[0], False), wanting)
    return VALUES * (wanting[0] > 0) | SLOPES * (wanting[1] > 0)


cdef void advance_span(void* r, Py_ssize_t start, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef int needs = advance(<Round*>r, start, stop)
    sums[0], sums[1] = needs & VALUES, needs & SLOPES


cdef struct Call:
    const Round* round
    Py_ssize_t size
    double* out  # receives the points, or a compiled function's values at them
    NativeFunction function
    void* user_data
    const double* table  # a row of `width` arguments for each equation
    Py_ssize_t width


cdef void copy_span(void* job, Py_ssize_t start, Py_ssize_t stop, double* sums) noexcept nogil:
    cdef Call* call = <Call*>job
    # Reading costs less than writing, and most functions leave their argument as it was.
    if memcmp(call.out + start, call.round.points + start, (stop - start) * sizeof(double)):
        memcpy(call.out + start, call.round.points + start, (stop - start) * sizeof(double))


cdef void call_some(void* job, Py_ssize_t task, int thread) noexcept nogil:
    cdef Call* c = <Call*>job
    cdef Py_ssize_t i
    cdef bint finished
    for i in range(task * CALLS, min((task + 1) * CALLS, c.size)):
        finished = c.round.number and c.round.search.status[i] >= 0
        # An exception fails only the trial at which it was raised.
        if finished or 1 != c.function(
            c.round.points + i, 1, c.table + i * c.width, c.width, c.out + i, c.user_data
        ):
            c.out[i] = NAN


@cython.final
cdef class Caller:
    """Evaluates f or fprime at the trial points, which a Python function gets as a copy."""

    cdef ndarray start, copy, table
    cdef tuple args
    cdef Call call

    def __init__(self, ndarray start, tuple args):
        self.start = start
        self.copy = like(start)
        self.args = args
        self.call.size = cnp.PyArray_SIZE(start)
        self.call.width = len(args)

    cdef ndarray evaluate(self, function, const Round* r, str name):
        cdef double no_sums
        self.call.round = r
        if type(function) is Native:
            return self.evaluate_natively(function)
        if not is_reusable(<PyObject*>self.copy, self.start):
            self.copy = like(self.start)
        self.call.out = data(self.copy)
        with nogil:
            sweep(Sweep(copy_span, &self.call, self.call.size, 3, 0, &no_sums, True), &no_sums)

        cdef ndarray values = as_double(function(self.copy, *self.args), f"{name}(x)")
        if cnp.PyArray_SAMESHAPE(values, self.start):
            return values
        if name == "fprime" and cnp.PyArray_NDIM(values) == 0:
            return np.full_like(self.start, values)
        raise ValueError(
            f"{name} returned shape {np.shape(values)} for x of shape {np.shape(self.start)}."
        )

    cdef ndarray evaluate_natively(self, Native function):
        if self.table is None:
            self.table = np.empty((*np.shape(self.start), len(self.args)))
            for k, arg in enumerate(self.args):
                self.table[..., k] = as_double(arg, "args")
        cdef ndarray values = like(self.start)
        cdef Call* call = &self.call
        call.function, call.user_data = function.function, function.user_data
        call.table, call.out = data(self.table), data(values)
        with nogil:
            run_tasks((call.size - 1) // CALLS + 1, threads_for(500.0 * call.size), call_some, call)
        return values


cdef bint is_reusable(PyObject* copy, ndarray start) noexcept:
    """False if the function has kept its last argument, or resized it."""
    return _Py_REFCNT(copy) == 1 and cnp.PyArray_SAMESHAPE(<ndarray>copy, start)


cdef inline double* data(ndarray array) noexcept nogil:
    return <double*>cnp.PyArray_DATA(array)


cdef ndarray like(ndarray x):
    return empty(cnp.PyArray_NDIM(x), cnp.PyArray_DIMS(x), False)
