"""Many problems on one driver: each thread has a worker, which solves one problem after another.

A worker keeps nothing from one problem to the next, so the bits do not depend on who solved what.
"""

from time import perf_counter

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.string cimport memcpy

from _fastopt.fitting.fitter cimport Fitter
from _fastopt.kernels.vector cimport all_finite
from _fastopt.optimize.driver cimport Driver
from _fastopt.optimize.native cimport Native
from _fastopt.optimize.state cimport BAD_START
from _fastopt.status cimport CONVERGED, NOT_FINITE
from _fastopt.threads cimport run_tasks

cnp.import_array()

cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(PyObject* sequence) nogil


cdef struct Table:
    # A row of doubles for each problem. With a step of 0 they share one.
    double* data
    Py_ssize_t step
    Py_ssize_t width


cdef Table table_of(cnp.ndarray array):
    """`array` is None, or has two axes of which the second is contiguous."""
    if array is None:
        return Table(NULL, 0, 0)
    cdef Py_ssize_t step = cnp.PyArray_STRIDE(array, 0) // <Py_ssize_t>sizeof(double)
    return Table(<double*>cnp.PyArray_DATA(array), step, cnp.PyArray_DIM(array, 1))


cdef inline double* row(Table table, Py_ssize_t index) noexcept nogil:
    return table.data + index * table.step if table.data else NULL


cdef inline void write(Table table, Py_ssize_t index, const double* values) noexcept nogil:
    memcpy(row(table, index), values, table.width * sizeof(double))


cdef class Worker:
    """Reads `x0` and `data`, and writes the result's arrays, all of which `arrays` names.

    They come filled as for a problem that could not start, and such a one is left so.
    """

    cdef Driver driver
    cdef dict arrays
    cdef Table x0, data, x, value
    cdef int[::1] status
    cdef cnp.int64_t[::1] nit, nfev

    def __init__(self, Driver driver not None, dict arrays):
        self.driver = driver
        self.arrays = arrays
        self.x0 = table_of(arrays["x0"])
        self.data = table_of(arrays["data"])
        self.x = table_of(arrays["x"])
        self.value = table_of(arrays["value"])
        self.status = arrays["status"]
        self.nit = arrays["nit"]
        self.nfev = arrays["nfev"]

    def run(self, Py_ssize_t index):
        """Solve one problem on this thread, with the GIL."""
        self.solve(index)

    cdef int solve(self, Py_ssize_t index) except -1 nogil:
        raise NotImplementedError

    cdef bint record(self, Py_ssize_t index, int status) noexcept nogil:
        """Write what every driver finds. Return whether the problem got started."""
        self.status[index] = status
        self.nit[index] = self.driver.state.nit
        self.nfev[index] = self.driver.state.objective.nfev
        if status == NOT_FINITE and self.driver.state.reason == BAD_START:
            return False
        write(self.x, index, self.driver.state.here.x)
        write(self.value, index, &self.driver.state.here.f)
        return True


cdef class MinimizeWorker(Worker):
    cdef tuple natives
    cdef PyObject** functions
    cdef Py_ssize_t count

    def __init__(self, Driver driver not None, dict arrays):
        Worker.__init__(self, driver, arrays)
        self.natives = driver.natives
        self.functions = PySequence_Fast_ITEMS(<PyObject*>self.natives)
        self.count = len(self.natives)

    cdef int solve(self, Py_ssize_t index) except -1 nogil:
        cdef Py_ssize_t k
        if not all_finite(self.data.width, row(self.data, index)):
            return 0
        for k in range(self.count):
            (<Native>self.functions[k]).failed = False
            if self.data.data:
                (<Native>self.functions[k]).data = row(self.data, index)
        cdef int status = self.driver.solve(row(self.x0, index))
        for k in range(self.count):
            if (<Native>self.functions[k]).failed:
                status = NOT_FINITE
        self.record(index, status)
        return 0


cdef class FitWorker(Worker):
    cdef Fitter fitter
    cdef Table y, sigma, se, cov

    def __init__(self, Fitter fitter not None, dict arrays):
        Worker.__init__(self, fitter.driver, arrays)
        self.fitter = fitter
        self.y = table_of(arrays["y"])
        self.sigma = table_of(arrays["sigma"])
        self.se = table_of(arrays["se"])
        self.cov = table_of(arrays["cov"])

    cdef int solve(self, Py_ssize_t index) except -1 nogil:
        if self.data.step and not all_finite(self.data.width, row(self.data, index)):
            return 0
        if self.sigma.step and not all_finite(self.sigma.width, row(self.sigma, index)):
            return 0
        self.fitter.squares.residuals.set_points(row(self.data, index))
        self.fitter.squares.residuals.target = row(self.y, index)
        self.fitter.squares.residuals.sigma = row(self.sigma, index)
        cdef int status = self.fitter.solve(row(self.x0, index))
        if self.record(index, status) and status == CONVERGED:
            write(self.se, index, self.fitter.se)
            self.fitter.write_covariance(row(self.cov, index))
        return 0


cdef enum:
    TRIAL = 64  # problems that are timed, to choose how many make a task


cdef struct Job:
    PyObject** workers
    Py_ssize_t start, stop, group


cdef void solve_group(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t first = job.start + task * job.group, index
    for index in range(first, min(first + job.group, job.stop)):
        (<Worker>job.workers[thread]).solve(index)


def solve_range(tuple workers, Py_ssize_t start, Py_ssize_t stop):
    """Solve problems start … stop − 1, on a thread for each worker. They must not need the GIL."""
    cdef Job job = Job(PySequence_Fast_ITEMS(<PyObject*>workers), start, stop, 1)
    if stop - start < 16 * TRIAL:
        run_job(&job, len(workers))
        return

    # Groups keep threads off each other's cache lines, but must be brief for Ctrl-C's sake.
    job.stop = start + TRIAL
    began = perf_counter()
    run_job(&job, len(workers))
    job.group = 8 if perf_counter() - began < 1e-3 * TRIAL else 1
    job.start, job.stop = job.stop, stop
    run_job(&job, len(workers))


cdef int run_job(Job* job, int threads) except -1:
    with nogil:
        run_tasks((job.stop - job.start + job.group - 1) // job.group, threads, solve_group, job)
    return 0
