"""Take many equations through one round of root_rules.pxd: load, iterate, and store."""

from libc.math cimport NAN

from _fastopt.kernels.root_round cimport Search
from _fastopt.kernels.root_rules cimport (
    Equations, Trial, begin, is_closing, is_probing, is_running, is_steady, judge, number, observe,
    propose, recover, settle, take_in, unless,
)
from _fastopt.simd cimport (
    both, either, invert, lane, lane_bits, lanes, load, load_first, load_widened, prefetch, select,
    splat, store, store_first, store_narrowed, vdouble,
)


cdef enum:
    GROUP = 8  # vectors that go through a round together
    AHEAD = 128  # equations between a prefetch and its use


cdef inline void iterate(Equations* e, Trial* trial, int vectors, const Round* r) noexcept nogil:
    """One vector's steps wait on each other, so each phase takes several vectors in turn."""
    cdef vdouble[GROUP] onward
    cdef int k
    for k in range(vectors):
        observe(e + k, trial + k)
        take_in(e + k, trial + k, r)
    for k in range(vectors):
        judge(e + k, trial + k, r)
    for k in range(vectors):
        onward[k] = propose(e + k, trial + k, r)
    for k in range(vectors):
        if lane_bits(trial[k].closing):
            onward[k] = either(onward[k], settle(e + k, trial + k, trial[k].closing))
    for k in range(vectors):
        e[k].status = select(both(onward[k], is_probing(e + k)), number(-1), e[k].status)
        if lane_bits(unless(is_running(e + k), onward[k])):
            recover(e + k, trial + k, invert(onward[k]), r)


cdef inline vdouble read(const double* p, Py_ssize_t count) noexcept nogil:
    # A masked load would wait for the scalar store of a single equation to retire.
    if count == 1:
        return splat(p[0])
    return load(p) if count == lanes(p) else load_first(p, count)


cdef inline void write(double* p, Py_ssize_t count, vdouble a) noexcept nogil:
    if count == 1:
        p[0] = lane(a, 0)
    elif count == lanes(p):
        store(p, a)
    else:
        store_first(p, count, a)


cdef inline void take(
    Equations* e, Trial* trial, const Round* r, Py_ssize_t i, Py_ssize_t count
) noexcept nogil:
    cdef const Search* s = &r.search
    e.trial = read(r.points + i, count)
    trial.ft = read(r.values + i, count)
    trial.slope = read(r.slopes + i, count) if r.slopes else number(NAN)
    if r.number:
        e.x, e.fx = read(s.x + i, count), read(s.fx + i, count)
        e.other, e.nearby = read(s.other + i, count), read(s.nearby + i, count)
    else:
        begin(e, e.trial, trial.ft, trial.slope)


cdef inline int put(Equations* e, const Round* r, Py_ssize_t i, Py_ssize_t count) noexcept nogil:
    """Store a vector of equations, and return their needs."""
    cdef const Search* s = &r.search
    if r.planned:
        e.trial = read(r.planned + i, count)
    running = is_running(e)
    write(s.trial + i, count, select(running, e.trial, e.x))
    write(s.x + i, count, e.x)
    write(s.fx + i, count, e.fx)
    write(s.other + i, count, e.other)
    write(s.nearby + i, count, e.nearby)
    store_narrowed(s.status + i, e.status)
    cdef int present = (1 << count) - 1
    cdef bint slopes = lane_bits(unless(running, both(is_closing(e), is_steady(e)))) & present
    return (VALUES if lane_bits(running) & present else 0) | (SLOPES if slopes else 0)


cdef inline int advance_vectors(
    const Round* r, Py_ssize_t i, int vectors, Py_ssize_t count
) noexcept nogil:
    """Advance several vectors of `count` equations each."""
    cdef Equations[GROUP] e
    cdef Trial[GROUP] trial
    cdef int k, running = 0, needs = 0
    for k in range(vectors):
        e[k].status = load_widened(r.search.status + i + k * count) if r.number else number(-1)
        running |= lane_bits(is_running(e + k))
    if not running:
        return 0
    for k in range(vectors):
        if vectors > 1:
            fetch(r, i + k * count + AHEAD)
        take(&e[k], &trial[k], r, i + k * count, count)
    if r.number:
        iterate(e, trial, vectors, r)
    for k in range(vectors):
        needs |= put(&e[k], r, i + k * count, count)
    return needs


cdef inline void fetch(const Round* r, Py_ssize_t i) noexcept nogil:
    """A round's work is too long for the processor to look ahead by itself."""
    prefetch(r.points + i)
    prefetch(r.values + i)
    prefetch((r.slopes if r.slopes else r.values) + i)
    prefetch(r.search.x + i)
    prefetch(r.search.fx + i)
    prefetch(r.search.other + i)
    prefetch(r.search.nearby + i)


cdef int advance(const Round* shared, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    # A copy stays in registers: for all that C knows, any store could change the original.
    cdef Round r = shared[0]
    cdef Py_ssize_t width = lanes(r.values), i = start
    cdef int needs = 0
    while i + GROUP * width <= end:
        needs |= advance_vectors(&r, i, GROUP, width)
        i += GROUP * width
    while i < end:
        needs |= advance_vectors(&r, i, 1, min(width, end - i))
        i += width
    return needs
