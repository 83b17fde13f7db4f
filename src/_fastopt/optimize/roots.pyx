"""Evaluate a function between the rounds of `root_step`, at one point or at an array of them."""

import numpy as np

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_Check
from cpython.ref cimport Py_REFCNT
from libc.math cimport NAN
from libc.string cimport memcpy
from numpy cimport ndarray

from _fastopt.arrays cimport as_double, empty
from _fastopt.kernels.root_step cimport GROUP, STATE_NUMBERS, Round, advance, read_answers
from _fastopt.memory cimport allocate, release
from _fastopt.optimize.native cimport Native
from _fastopt.threads cimport poll_interrupt, run_tasks, threads_for

cnp.import_array()

cdef enum:
    SLAB = 1024 * GROUP  # equations in a task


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
    cdef double state[STATE_NUMBERS * GROUP]
    cdef double x = plan[0], fx, slope, planned
    cdef Round r = Round(0, tol, ends, &x, &fx, NULL, NULL, &x, &state[0])
    cdef Py_ssize_t slopes = 0
    cdef bint running = True
    while running and r.number < maxiter + len(plan):
        fx = at_point(f, x, args, "f")
        if wants_slope(&r, fprime) and fx == fx:
            slope = at_point(fprime, x, args, "fprime")
            slopes += 1
        else:
            slope = NAN
        r.slope = NULL if fprime is None else &slope
        r.planned = NULL
        if r.number + 1 < len(plan):
            planned = plan[r.number + 1]
            r.planned = &planned
        running = advance(&r, 0, 1)
        r.number += 1

    cdef char status
    read_answers(&state[0], 0, 1, &x, &fx, &status)
    return x, fx, <int>status, r.number, slopes


cdef inline bint wants_slope(const Round* r, fprime) noexcept:
    # The ends of a bracket are often where the derivative is singular.
    return fprime is not None and not (r.ends and r.number < 2)


cdef struct Sweep:
    Round round
    Py_ssize_t size
    bint running
    double* twin  # a copy of the trial points for fprime, as f may change its own; or NULL
    double* fx  # with `status` and the round's trials, the answers
    char* status


cdef void advance_slab(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef Py_ssize_t start = index * SLAB, end = min(start + SLAB, sweep.size)
    if advance(&sweep.round, start, end):
        sweep.running = True
    if sweep.twin != NULL:
        memcpy(sweep.twin + start, sweep.round.trial + start, (end - start) * sizeof(double))


cdef void read_slab(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef Py_ssize_t end = min((index + 1) * SLAB, sweep.size)
    read_answers(sweep.round.state, index * SLAB, end, sweep.round.trial, sweep.fx, sweep.status)


cdef inline double* data(ndarray array) noexcept nogil:
    return <double*>cnp.PyArray_DATA(array)


cdef ndarray like(ndarray x):
    return empty(cnp.PyArray_NDIM(x), cnp.PyArray_DIMS(x), False)


cdef ndarray natively(Native function, ndarray x, tuple args):
    """Call a compiled function at each point, with that equation's own entry of each argument."""
    columns = [np.broadcast_to(as_double(arg, "args"), np.shape(x)).ravel() for arg in args]
    cdef ndarray table = np.stack(columns, axis=-1) if args else x
    cdef ndarray values = like(x)
    cdef Py_ssize_t i, count = len(args)
    with nogil:
        for i in range(cnp.PyArray_SIZE(x)):
            # An exception fails only the trial at which it was raised.
            function.failed = False
            function.data = data(table) + i * count
            if not function.call(data(x) + i, 1, data(values) + i):
                data(values)[i] = NAN
            if i % 64 == 0:
                poll_interrupt()
    return values


cdef ndarray at_points(function, ndarray x, ndarray start, tuple args, str name):
    if type(function) is Native:
        return natively(function, x, args)
    cdef ndarray values = as_double(function(x, *args), f"{name}(x)")
    if cnp.PyArray_SAMESHAPE(values, start):
        return values
    if name == "fprime" and cnp.PyArray_NDIM(values) == 0:
        return np.full_like(start, values)
    raise ValueError(f"{name} returned shape {np.shape(values)} for x of shape {np.shape(start)}.")


cdef ndarray reusable(list held, int index, ndarray start):
    """held[index], or a new array in its place if the user's function kept or resized it."""
    cdef ndarray array = held[index]
    if Py_REFCNT(array) > 2 or not cnp.PyArray_SAMESHAPE(array, start):
        array = held[index] = like(start)
    return array


def solve_each(f, fprime, tuple args, tuple plan, bint ends, double tol, Py_ssize_t maxiter):
    """Like `solve_one`, for a plan of arrays in C order that share one shape."""
    cdef ndarray start = plan[0], x, fx, slope
    cdef list points = [start.copy(), None if fprime is None else start.copy()]
    cdef ndarray status = np.empty(np.shape(start), np.int8)
    cdef Py_ssize_t size = cnp.PyArray_SIZE(start), slabs = (size + SLAB - 1) // SLAB, slopes = 0
    cdef int threads = threads_for(100.0 * size)
    cdef double* state = <double*>allocate(STATE_NUMBERS * (<double>size + GROUP), sizeof(double))
    cdef Round first = Round(0, tol, ends, data(start), NULL, NULL, NULL, NULL, state)
    cdef Sweep sweep = Sweep(first, size, size > 0, NULL, NULL, status.data)
    cdef Round* r = &sweep.round
    try:
        while sweep.running and r.number < maxiter + len(plan):
            fx = at_points(f, points[0], start, args, "f")
            r.fx = data(fx)
            if wants_slope(r, fprime):
                slope = at_points(fprime, points[1], start, args, "fprime")
                r.slope = data(slope)
                slopes += 1
            r.planned = data(plan[r.number + 1]) if r.number + 1 < len(plan) else NULL
            r.trial = data(reusable(points, 0, start))
            sweep.twin = NULL if fprime is None else data(reusable(points, 1, start))
            sweep.running = False
            with nogil:
                run_tasks(slabs, threads, advance_slab, &sweep)
            r.number += 1

        x, fx = points[0], like(start)
        sweep.fx = data(fx)
        with nogil:
            run_tasks(slabs, threads, read_slab, &sweep)
    finally:
        release(state)
    return x, fx, status, r.number, slopes
