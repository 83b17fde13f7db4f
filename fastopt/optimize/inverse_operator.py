"""L-BFGS's inverse Hessian as a SciPy operator. Only reading `hess_inv` imports this, and SciPy."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import LinearOperator

from fastopt.optimize.models import LBFGS


class InverseHessian(LinearOperator):
    """Multiplies by B⁻¹ without forming it."""

    def __init__(self, model: LBFGS) -> None:
        super().__init__(dtype=np.float64, shape=(model.n, model.n))
        self.model = model

    def todense(self) -> NDArray[np.float64]:
        """Return the whole matrix."""
        return self.model._inverse()

    def _matvec(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.model.solve(np.ravel(x))

    def _adjoint(self) -> "InverseHessian":
        return self
