"""What compiled code knows of a family with its link. `Family` in families.py derives it all."""

cdef struct Likelihood:
    int distribution  # as in deviances.pxd
    int link  # as in links.pxd
    double power
    double theta
    # Keeps means off the edge of their domain. It is a pseudo-count in each row where y counts,
    # and otherwise adds −barrier · ln η to the loss.
    double barrier
    int classes
    int predictors  # 1; for a multinomial, classes − 1 (the first class has η = 0) or classes
    double least, most  # of a valid y
    bint canonical  # whether the Hessian is the expected information
    bint linear  # whether it is constant
    bint bounded  # whether some predictors give an invalid mean
