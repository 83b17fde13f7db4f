"""The compiled side of the LU and LDL classes: a decomposed system for each item of a stack."""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, isnan
from libc.string cimport memcpy
from numpy cimport ndarray

from _fastopt.arrays cimport as_real
from _fastopt.forms cimport GENERAL, Form
from _fastopt.kernels.pack cimport copy_block, pack
from _fastopt.linalg.blocks cimport pieces
from _fastopt.linalg.call cimport (
    FILL, as_square, batch_of, fail, flattened, is_single, parse_errors, parse_form,
)
from _fastopt.linalg.condition cimport original_rcond
from _fastopt.linalg.decompose cimport decompose
from _fastopt.linalg.items cimport item_of, run_items
from _fastopt.linalg.lu cimport pack_lu, unpack_lu
from _fastopt.linalg.outcome cimport FINE, NO_MEMORY, SINGULAR, Report
from _fastopt.linalg.solve cimport Job, solve_job
from _fastopt.linalg.square_qr cimport qr_bytes, qr_diagonal, qr_factor_square
from _fastopt.linalg.stack cimport operand
from _fastopt.linalg.system cimport System, close_system, open_system, system_bytes
from _fastopt.memory cimport allocate, release
from _fastopt.real cimport real

from _fastopt.linalg.broadcast import narrow

cnp.import_array()

cdef Py_ssize_t HEADER = pieces(sizeof(System), 64) * 64


cdef inline System* system_at(const Job* job, Py_ssize_t item) noexcept nogil:
    return <System*>(job.systems + item * job.system_step)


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
    cdef Job job
    cdef Py_ssize_t count
    cdef readonly tuple shape
    cdef readonly object dtype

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

    cdef object solve_for(self, ndarray b, bint transpose, errors):
        cdef Job job = self.job
        job.errors = parse_errors(errors)
        job.transpose = transpose
        return solve_job(&job, self.shape[:len(self.shape) - 2], None, b)

    def rconds(self):
        cdef double[::1] rconds = np.empty(self.count), work = np.empty(self.job.n + 1)
        cdef Py_ssize_t item
        cdef System* s
        with nogil:
            for item in range(self.count):
                s = system_at(&self.job, item)
                if s.report.outcome != FINE and s.report.outcome != SINGULAR:
                    rconds[item] = NAN
                elif self.job.single:
                    rconds[item] = original_rcond(s, <float*>&work[0])
                else:
                    rconds[item] = original_rcond(s, &work[0])
        return np.asarray(rconds)

    def qr_diagonals(self):
        """For each item that solves by QR: det Q, and R's diagonal."""
        cdef Py_ssize_t n = self.job.n, item
        cdef ndarray diagonal
        cdef void* qr
        found = {}
        for item in range(self.count):
            qr = system_at(&self.job, item).qr
            if qr != NULL:
                diagonal = np.empty(n, self.dtype)
                if self.job.single:
                    found[item] = qr_diagonal(n, qr, <float*>cnp.PyArray_DATA(diagonal)), diagonal
                else:
                    found[item] = qr_diagonal(n, qr, <double*>cnp.PyArray_DATA(diagonal)), diagonal
        return found

    def export(self):
        """The decomposition as plain arrays, with one batch axis. Failed items are NaN."""
        cdef Py_ssize_t n = self.job.n, count = self.count, item
        cdef System* s
        arrays = {
            "factors": np.full((count, n, n), np.nan, self.dtype),
            "swaps": np.tile(np.arange(n, dtype=np.intc), (count, 1)),
            "couplings": np.zeros((count, n), self.dtype),
            "scales": np.ones((count, 2, n), self.dtype),
            "norm": np.zeros(count),
            "singular_rcond": np.full(count, np.nan),
            "refinements": np.zeros(count, np.intc),
            "kept": {},
        }
        self.exchange(arrays, False)
        for item in range(count):
            s = system_at(&self.job, item)
            if s.kept != NULL:
                kept = np.empty((n, n), self.dtype)
                memcpy(cnp.PyArray_DATA(kept), s.kept, kept.nbytes)
                arrays["kept"][item] = kept, s.qr != NULL
        return arrays

    cdef int exchange(self, dict arrays, bint restore) except -1:
        """Copy between the systems and the arrays of `export`."""
        cdef Py_ssize_t n = self.job.n, size = self.dtype.itemsize, line = n * size, item
        cdef char* factors = data(arrays["factors"], self.dtype, (self.count, n, n))
        cdef char* swaps = data(arrays["swaps"], np.intc, (self.count, n))
        cdef char* couplings = data(arrays["couplings"], self.dtype, (self.count, n))
        cdef char* scales = data(arrays["scales"], self.dtype, (self.count, 2, n))
        cdef double[::1] norms = arrays["norm"], rconds = arrays["singular_rcond"]
        cdef int[::1] refinements = arrays["refinements"]
        cdef System* s
        for item in range(self.count if n else 0):
            s = system_at(&self.job, item)
            if restore:
                s.scaled = True
                s.original_norm, s.refinements = norms[item], refinements[item]
                if not isnan(rconds[item]):
                    s.report = Report(SINGULAR, 0, rconds[item])
            elif s.report.outcome != FINE and s.report.outcome != SINGULAR:
                continue
            else:
                norms[item], refinements[item] = s.original_norm, s.refinements
                rconds[item] = s.report.value if s.report.outcome == SINGULAR else NAN
            copy(restore, s.swaps, swaps + item * n * sizeof(int), n * sizeof(int))
            if self.job.single:
                copy_factors(restore, s, <float*>factors + item * n * n)
            else:
                copy_factors(restore, s, <double*>factors + item * n * n)
            if s.form != GENERAL:
                copy(restore, s.couplings, couplings + item * line, line)
            if s.scaled:
                copy(restore, s.row_scale, scales + 2 * item * line, line)
                copy(restore, s.column_scale, scales + (2 * item + 1) * line, line)
        return 0


cdef inline void copy(bint inward, void* own, void* other, size_t size) noexcept:
    memcpy(own if inward else other, other if inward else own, size)


cdef void copy_factors(bint inward, System* s, real* plain) noexcept:
    if s.form == GENERAL and inward:
        pack_lu(s.n, plain, s.swaps, <real*>s.values)
    elif s.form == GENERAL:
        unpack_lu(s.n, <real*>s.values, s.swaps, plain)
    elif inward:
        pack(s.n, s.n, plain, s.n, 1, <real*>s.values, s.step)
    else:
        copy_block(s.n, s.n, <real*>s.values, s.step, 1, plain, s.n)


cdef char* data(ndarray array, dtype, tuple shape) except NULL:
    if np.shape(array) != shape or array.dtype != dtype or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError("The arrays of this stored factor do not fit together.")
    return <char*>cnp.PyArray_DATA(array)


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


def restore_systems(tuple shape, str form, dict arrays):
    """The inverse of `export`."""
    # Arrays come from another machine in its byte order, or from a memory map read-only.
    kept = arrays["kept"]
    arrays = {name: native(array) for name, array in arrays.items() if name != "kept"}
    cdef Systems systems = Systems.__new__(Systems)
    systems.reserve(shape, arrays["factors"].dtype, parse_form(form))
    systems.exchange(arrays, True)

    cdef Py_ssize_t n = systems.job.n
    cdef System* s
    for item, (matrix, by_qr) in kept.items():
        s = system_at(&systems.job, range(systems.count)[item])
        matrix = native(matrix)
        s.kept = allocate(matrix.nbytes, 1)
        memcpy(s.kept, data(matrix, systems.dtype, (n, n)), matrix.nbytes)
        if by_qr:
            s.qr = allocate(qr_bytes(n), 1)
            if systems.job.single:
                qr_factor_square(n, <float*>s.kept, n, s.qr)
            else:
                qr_factor_square(n, <double*>s.kept, n, s.qr)
    return systems


cdef object native(array):
    return np.require(array, array.dtype.newbyteorder("="), "CAW")
