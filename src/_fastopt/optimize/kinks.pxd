from _fastopt.optimize.state cimport State


# Whether a differenced gradient may vanish here only because f has a kink. A budget that runs out
# gives True.
cdef int is_on_kink(State state) except -1 nogil
