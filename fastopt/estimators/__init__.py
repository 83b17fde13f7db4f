"""scikit-learn estimators on the fits of `fastopt.glm`."""

# ruff: noqa: E402
from fastopt.extras import require

require("sklearn")

from fastopt.estimators.logistic import LogisticRegression
from fastopt.estimators.regressor import GLMRegressor

__all__ = ["GLMRegressor", "LogisticRegression"]
