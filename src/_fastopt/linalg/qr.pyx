"""A = QR for each matrix of a stack, with Q kept as Householder reflectors.

Every job here is a list of strips, item after item. A task takes a few in order, and a strip waits
only for earlier strips of its item, so one schedule serves a large matrix and many small ones.
"""

import numpy as np

cimport numpy as cnp
from libc.string cimport memset
from numpy cimport PyArray_DATA, ndarray, npy_intp

from _fastopt.arrays cimport empty
from _fastopt.kernels.householder cimport (
    Strips, eliminate_strip, is_odd, lay_out, normalize_strip, reflect_strip, reflect_vector,
)
from _fastopt.kernels.pack cimport copy_block, pack
from _fastopt.kernels.vector cimport norm, scale
from _fastopt.linalg.condition cimport triangular_rcond
from _fastopt.linalg.stack cimport Operand, operand
from _fastopt.linalg.triangular cimport substitute_columns
from _fastopt.memory cimport allocate, release
from _fastopt.real cimport real
from _fastopt.threads cimport run_tasks, threads_for

cnp.import_array()

cdef double TASK_FLOPS = 1e5

cdef enum Action:
    FACTOR
    FORM_Q
    TIMES_Q
    TIMES_Q_TRANSPOSED

cdef struct Job:
    Action action
    bint single
    Strips strips  # of the factors
    void* data
    Strips target  # of the matrix that the job goes through
    Py_ssize_t total  # strips in all the items
    Py_ssize_t batch  # strips in a task
    Operand a
    void* out
    Py_ssize_t* progress  # for each item
    void* work  # for each thread


cdef void factor_strip(Job* job, Py_ssize_t item, Py_ssize_t index, real* data) noexcept nogil:
    cdef real sizes[48]
    cdef Py_ssize_t m = job.strips.rows, n = job.strips.columns, stride = job.strips.stride, i, j
    cdef Py_ssize_t left = index * stride, width = min(stride, n - left)
    cdef const real* a = <const real*>job.a.data + item * job.a.item + left * job.a.column
    cdef real* strip = data + index * job.strips.size
    cdef real* r = <real*>job.out + item * job.strips.reflectors * n
    pack(m, width, a, job.a.row, job.a.column, strip, stride)
    normalize_strip(m, width, strip, stride, &sizes[0])
    eliminate_strip(&job.strips, index, data, r, n, job.progress + item)
    for i in range(job.strips.reflectors):
        for j in range(width):
            r[i * n + left + j] = r[i * n + left + j] * sizes[j] if i <= left + j else 0


cdef void multiply_strip(
    Job* job, Py_ssize_t item, Py_ssize_t index, const real* data, real* work
) noexcept nogil:
    cdef Py_ssize_t m = job.strips.rows, k = job.target.columns, stride = job.target.stride, j
    cdef Py_ssize_t left = index * stride, width = min(stride, k - left), stop = m
    cdef real* out = <real*>job.out + item * m * k + left
    cdef bint transpose = job.action == TIMES_Q_TRANSPOSED
    if job.action == FORM_Q:
        memset(work, 0, job.target.size * sizeof(real))
        for j in range(width):
            work[(left + j) * stride + j] = 1
        # Later reflectors touch only zeros of the identity.
        stop = left + width
    elif k == 1:
        reflect_vector(&job.strips, data, transpose, out)
        return
    else:
        pack(m, width, <const real*>out, k, 1, work, stride)
    reflect_strip(&job.strips, data, stop, transpose, work, stride, width)
    copy_block(m, width, <const real*>work, stride, 1, out, k)


cdef void take_strips(Job* job, Py_ssize_t task, int thread, real* data) noexcept nogil:
    cdef Py_ssize_t number, item, index
    for number in range(task * job.batch, min((task + 1) * job.batch, job.total)):
        item = number // job.target.count
        index = number % job.target.count
        if job.action == FACTOR:
            factor_strip(job, item, index, data + item * job.strips.total)
        else:
            multiply_strip(
                job, item, index, <const real*>data + item * job.strips.total,
                <real*>job.work + thread * job.target.size,
            )


cdef void run_task(void* context, Py_ssize_t task, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    if job.single:
        take_strips(job, task, thread, <float*>job.data)
    else:
        take_strips(job, task, thread, <double*>job.data)


cdef double unit_rcond(Py_ssize_t n, const real* r, real* work) noexcept nogil:
    """The reciprocal condition of a triangle once its columns have unit norm."""
    cdef real* column = work + 2 * n
    cdef Py_ssize_t j
    copy_block(n, n, r, 1, n, column, n)
    for j in range(n):
        scale(n, 1 / norm(j + 1, <const real*>column), <const real*>column, column)
        column += n
    return triangular_rcond(n, <const real*>work + 2 * n, 1, n, False, work)


cdef class Reflectors:
    """The factors of a 3-D array from `as_real`. `r` is not finite if that array is not."""

    cdef Job job
    cdef Py_ssize_t items
    cdef int itemsize
    cdef readonly ndarray r

    def __cinit__(self, ndarray a):
        cdef Py_ssize_t m = a.shape[1], n = a.shape[2]
        cdef npy_intp[3] shape = [a.shape[0], min(m, n), n]
        self.items = a.shape[0]
        self.itemsize = cnp.PyArray_ITEMSIZE(a)
        self.job.single = self.itemsize == 4
        self.job.strips = lay_out(m, n, min(m, n), False, self.itemsize)
        self.job.a = operand(a)
        self.job.data = allocate(<double>self.items * self.job.strips.total, self.itemsize)
        self.r = empty(3, shape, self.job.single)
        self.run(FACTOR, self.r)

    def __dealloc__(self):
        release(self.job.data)

    cdef int run(self, Action action, ndarray out) except -1:
        if cnp.PyArray_SIZE(out) == 0:
            return 0
        cdef Job job = self.job
        job.action = action
        job.out = PyArray_DATA(out)
        job.target = lay_out(job.strips.rows, out.shape[2], 0, False, self.itemsize)
        job.total = self.items * job.target.count
        cdef double flops = 4.0 * job.target.size * (job.strips.reflectors + 8) + 2000
        cdef int threads = threads_for(flops * job.total)
        job.batch = <Py_ssize_t>(TASK_FLOPS / flops) + 1
        if action == FACTOR:
            job.work = job.progress = <Py_ssize_t*>allocate(self.items, sizeof(Py_ssize_t))
            memset(job.progress, 0, self.items * sizeof(Py_ssize_t))
        else:
            job.work = allocate(<double>threads * job.target.size, self.itemsize)
        try:
            with nogil:
                run_tasks((job.total + job.batch - 1) // job.batch, threads, run_task, &job)
        finally:
            release(job.work)
        return 0

    def q(self):
        """The leading min(m, n) columns of Q."""
        cdef npy_intp[3] shape = [self.items, self.job.strips.rows, self.job.strips.reflectors]
        q = empty(3, shape, self.job.single)
        self.run(FORM_Q, q)
        return q

    def solve(self, ndarray b, bint transpose):
        """R⁻¹QᵀB or QR⁻ᵀB, for m ≥ n and a 3-D B."""
        cdef Py_ssize_t m = self.job.strips.rows, n = self.job.strips.columns, k = b.shape[2], item
        cdef ndarray x = np.zeros((self.items, m, k), self.r.dtype)
        cdef Py_ssize_t row = 1 if transpose else n, column = n if transpose else 1
        cdef const void* r = PyArray_DATA(self.r)
        cdef void* out = PyArray_DATA(x)
        x[:, :b.shape[1]] = b
        if not transpose:
            self.run(TIMES_Q_TRANSPOSED, x)
        with nogil:
            for item in range(self.items):
                if self.job.single:
                    substitute_columns(
                        n, k, <const float*>r + item * n * n, row, column, transpose, False,
                        <float*>out + item * m * k, k,
                    )
                else:
                    substitute_columns(
                        n, k, <const double*>r + item * n * n, row, column, transpose, False,
                        <double*>out + item * m * k, k,
                    )
        if transpose:
            self.run(TIMES_Q, x)
        return x if transpose or m == n else x[:, :n].copy()

    def worst_rcond(self):
        """The least reciprocal condition of any R on unit columns, for m ≥ n."""
        cdef Py_ssize_t n = self.job.strips.columns, item
        cdef const void* r = PyArray_DATA(self.r)
        cdef void* work = allocate(n * (n + 2.0), 8)
        cdef double worst = 1, rcond
        with nogil:
            for item in range(self.items):
                if self.job.single:
                    rcond = unit_rcond(n, <const float*>r + item * n * n, <float*>work)
                else:
                    rcond = unit_rcond(n, <const double*>r + item * n * n, <double*>work)
                worst = min(worst, rcond) if rcond > 0 else 0
        release(work)
        return worst

    def signs(self):
        """The determinant of each full Q."""
        cdef Py_ssize_t total = self.job.strips.total, item
        cdef bint odd
        signs = np.empty(self.items, np.int8)
        cdef signed char[::1] out = signs
        for item in range(self.items):
            if self.job.single:
                odd = is_odd(&self.job.strips, <const float*>self.job.data + item * total)
            else:
                odd = is_odd(&self.job.strips, <const double*>self.job.data + item * total)
            out[item] = -1 if odd else 1
        return signs
