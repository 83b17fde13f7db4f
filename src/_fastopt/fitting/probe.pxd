from _fastopt.fitting.levenberg_marquardt cimport LevenbergMarquardt
from _fastopt.optimize.state cimport State


# Return MOVED with a better point in state.trial, CONVERGED, STALLED on a plateau, or a Status.
cdef int probe_dependent(LevenbergMarquardt method, State state) except -1 nogil

# After a stall, do the same for each parameter that has next to no effect. STALLED if none helps.
cdef int probe_faint(LevenbergMarquardt method, State state) except -1 nogil

# Whether the cost rises like |t| on both sides of parameter j, as at the break in a broken line.
cdef int has_kink(LevenbergMarquardt method, State state, Py_ssize_t j) except -1 nogil
