"""The exceptions and the warning of the public interface."""

from numpy.linalg import LinAlgError


class SingularMatrixError(LinAlgError):
    """A matrix is singular to working precision, even with its rows and columns equilibrated."""

    __module__ = "fastopt"


class NotPositiveDefiniteError(LinAlgError):
    """A Cholesky factorisation met a pivot that is not positive."""

    __module__ = "fastopt"


class ConvergenceWarning(RuntimeWarning):
    """An iteration ended without an answer. The result's `status` and `message` say why."""

    __module__ = "fastopt"
