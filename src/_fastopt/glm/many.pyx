"""Many fits of one shape: each thread points its own design, model and loop at each in turn."""

import numpy as np

from libc.math cimport NAN
from numpy cimport PyArray_DATA, import_array, ndarray

from _fastopt.glm.chunk cimport Chunk
from _fastopt.glm.dense cimport DenseDesign
from _fastopt.glm.estimates cimport standard_errors, unscale
from _fastopt.glm.family cimport admits, null_start
from _fastopt.glm.irls cimport CONVERGED, Irls
from _fastopt.glm.model cimport LocalModel
from _fastopt.glm.step cimport NewtonStep
from _fastopt.threads cimport run_tasks, threads_for

from _fastopt.glm.irls import ITERATIONS, TOLERANCE
from _fastopt.glm.step import MOST_INFLATION

import_array()


cdef struct Lines:
    # An array's items: NULL if there is no array, and with a step of 0 if they share it.
    char* data
    Py_ssize_t step


cdef struct Batch:
    Lines x, y, weights, offset
    Lines params, se, deviance, nit
    Py_ssize_t first
    double l2, tol, most_inflation
    Py_ssize_t maxiter
    bint fixed_dispersion
    void** fitters


cdef Lines lines_of(ndarray array) noexcept:
    return Lines(NULL, 0) if array is None else Lines(<char*>PyArray_DATA(array), array.strides[0])


cdef inline double* item(Lines lines, Py_ssize_t index) noexcept nogil:
    return <double*>(lines.data + index * lines.step)


cdef class Fitter:
    cdef DenseDesign design
    cdef Chunk chunk
    cdef LocalModel model
    cdef NewtonStep step
    cdef Irls loop
    cdef ndarray memory
    cdef Py_ssize_t position  # of the design, in bytes from the first item's

    def __init__(self, X, family, bint intercept, bint penalised):
        self.design = DenseDesign(X, intercept)
        self.chunk = Chunk(self.design, np.ones(len(X)))
        self.model = LocalModel(self.chunk, family)
        self.step = NewtonStep(self.model, np.zeros(self.model.columns) if penalised else None)
        self.loop = Irls(self.model, self.step)
        self.loop.informs = self.loop.checks_rank = self.loop.watches = True
        self.memory = np.empty((self.model.size + 2, self.model.size))

    cdef int fit(self, const Batch* batch, Py_ssize_t index) except -1 nogil:
        """Write the item's results, unless there is anything unusual about it."""
        cdef Py_ssize_t size = self.model.size, j
        cdef double* beta = <double*>PyArray_DATA(self.memory)
        cdef double* root = beta + 2 * size
        if index * batch.x.step != self.position:
            self.design.move(index * batch.x.step - self.position)
            self.position = index * batch.x.step
        self.chunk.y_data = item(batch.y, index)
        self.chunk.weights_data = item(batch.weights, index)
        self.chunk.offset_data = item(batch.offset, index)
        if not (self.chunk.summarise() and admits(&self.model.family, self.chunk)):
            return 0
        for j in range(self.design.intercept, self.design.columns if batch.l2 else 0):
            self.step.ridge[j] = batch.l2 * self.design.scales()[j] * self.design.scales()[j]

        null_start(&self.model.family, self.chunk, beta)
        self.loop.resume_passes = -1
        if self.chunk.response.count == 0 or (
            self.loop.minimise(beta, batch.tol, batch.maxiter, True) != CONVERGED
            or self.step.invert(root) >= batch.most_inflation
        ):
            return 0

        cdef double freedom = self.chunk.response.count - size, dispersion = 1
        if not batch.fixed_dispersion:
            dispersion = self.model.pearson / freedom if freedom > 0 else NAN
        unscale(self.design, self.model.predictors, beta, item(batch.params, index))
        standard_errors(
            self.design, self.model.predictors, root, size, dispersion, item(batch.se, index),
            beta + size,
        )
        item(batch.deviance, index)[0] = self.model.deviance
        (<Py_ssize_t*>item(batch.nit, index))[0] = self.loop.nit
        return 0


cdef void fit_item(void* context, Py_ssize_t index, int thread) noexcept nogil:
    cdef Batch* batch = <Batch*>context
    (<Fitter>batch.fitters[thread]).fit(batch, batch.first + index)


def fit_many(
    arrays, family, bint intercept, double l2, tol, maxiter, results,
    Py_ssize_t start, Py_ssize_t stop,
):
    """Fit items start … stop − 1, and leave the results of those that need diagnosis untouched.

    `arrays` is (X, y, weights, offset) and `results` is (params, se, deviance, nit). All have the
    batch axis, and except in X each item is contiguous.
    """
    X, y, weights, offset = arrays
    cdef double columns = (X.shape[2] + 8.0) * family.predictors
    cdef int threads = threads_for((stop - start) * 6.0 * X.shape[1] * columns * (columns + 40))
    fitters = [Fitter(X[0], family, intercept, l2 > 0) for _ in range(threads)]
    cdef ndarray pointers = np.array([<size_t><void*>fitter for fitter in fitters], np.uintp)
    params, se, deviance, nit = results
    cdef Batch batch = Batch(
        lines_of(X), lines_of(y), lines_of(weights), lines_of(offset),
        lines_of(params), lines_of(se), lines_of(deviance), lines_of(nit),
        start, l2, TOLERANCE if tol is None else tol, MOST_INFLATION,
        ITERATIONS if maxiter is None else maxiter, family.fixed_dispersion,
        <void**>PyArray_DATA(pointers),
    )
    with nogil:
        run_tasks(stop - start, threads, fit_item, &batch)
