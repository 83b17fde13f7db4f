"""The compiled side of the LU and LDL classes: a decomposed system for each item of a stack."""

import numpy as np

cimport numpy as cnp
from numpy cimport ndarray

from _fastopt.arrays cimport as_real
from _fastopt.forms cimport Form
from _fastopt.linalg.blocks cimport pieces
from _fastopt.linalg.call cimport (
    FILL, as_square, batch_of, fail, flattened, is_single, parse_errors, parse_form,
)
from _fastopt.linalg.decompose cimport decompose
from _fastopt.linalg.items cimport item_of, run_items
from _fastopt.linalg.outcome cimport FINE, NO_MEMORY, SINGULAR, Report
from _fastopt.linalg.solve cimport Job, solve_items, solve_job
from _fastopt.linalg.stack cimport operand
from _fastopt.linalg.system cimport System, close_system, open_system, system_bytes
from _fastopt.memory cimport allocate, release

from _fastopt.linalg.broadcast import narrow

cnp.import_array()

cdef Py_ssize_t HEADER = pieces(sizeof(System), 64) * 64


cdef void reset(const Job* job, Py_ssize_t item) noexcept nogil:
    cdef System* s = system_at(job, item)
    open_system(s, job.n, 4 if job.single else 8, True, <char*>s + HEADER)
    s.form = job.form


cdef int decompose_item(void* context, Py_ssize_t item, Report* report) except -1 nogil:
    cdef Job* job = <Job*>context
    cdef System* s = system_at(job, item)
    close_system(s)
    reset(job, item)
    s.a = item_of(job.a, item, 4 if job.single else 8)
    if job.single:
        decompose(s, True, <float*>NULL, 0)
    else:
        decompose(s, True, <double*>NULL, 0)

    # The factors of a singular matrix exist: only solving with them fails.
    report[0] = Report(FINE, 0, 0) if s.report.outcome == SINGULAR else s.report
    return 0


cdef class Systems:
    cdef int reserve(self, tuple shape, dtype, Form form) except -1:
        cdef Py_ssize_t count = 1, item
        for item in range(len(shape) - 2):
            count *= shape[item]
        self.shape = shape
        self.dtype = dtype
        self.job.n = shape[len(shape) - 1]
        self.job.single = (<cnp.dtype?>dtype).type_num == cnp.NPY_FLOAT
        self.job.form = form
        self.job.system_step = HEADER + system_bytes(self.job.n, 4 if self.job.single else 8, True)
        self.job.systems = <char*>allocate(count, self.job.system_step)
        self.count = count
        for item in range(count):
            reset(&self.job, item)
        return 0

    def __dealloc__(self):
        cdef Py_ssize_t item
        for item in range(self.count):
            close_system(system_at(&self.job, item))
        release(self.job.systems)

    def solve(self, b, bint transpose, errors):
        cdef ndarray sides = as_real(b, "b")
        if self.job.single and not is_single(sides):
            sides, scale = narrow(sides)
            return scale * self.solve(sides, transpose, errors)
        if is_single(sides) and not self.job.single:
            sides = sides.astype(np.float64)
        return self.solve_for(sides, transpose, errors)

    def invert(self, errors):
        return self.solve_for(None, False, errors)

    cdef object solve_for(self, b, bint transpose, errors):
        cdef Job job = self.job
        job.errors = parse_errors(errors)
        job.transpose = transpose
        return solve_job(&job, solve_items, self.shape[:len(self.shape) - 2], None, b)


def decompose_systems(a, str form, bint transpose, errors):
    """Decompose a, or aᵀ, which is what `form` then describes."""
    cdef ndarray matrices = as_square(a, "a"), items = flattened(matrices)
    cdef int mode = parse_errors(errors)
    cdef Systems systems = Systems.__new__(Systems)
    systems.reserve((<object>matrices).shape, matrices.dtype, parse_form(form))
    cdef Job* job = &systems.job
    job.a = operand(items)
    if transpose:
        job.a.row, job.a.column = job.a.column, job.a.row

    cdef Report report
    cdef Py_ssize_t count = systems.count if job.n else 0
    cdef Py_ssize_t failed = run_items(count, job.n, 0, NULL, decompose_item, job, &report)
    if failed >= 0 and (mode != FILL or report.outcome == NO_MEMORY):
        fail(report, batch_of(matrices), failed, matrices, job.form, transpose, None)
    return systems
