"""Other libraries' GLM solvers, each at the loosest tolerance that reaches the accuracy asked."""

import time
import warnings
from functools import partial

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor, TweedieLink
from sklearn import linear_model

ACCURACY = 1e-6
TOLERANCES = (1e-4, 1e-6, 1e-7, 1e-8, 1e-10, 1e-12)
POWERS = {"gaussian": 0, "poisson": 1, "gamma": 2, "inverse_gaussian": 3}


def correlated(rng, rows, columns):
    """Columns that share a factor, with unequal scales and nonzero means, as measurements have."""
    X = rng.standard_normal((rows, columns))
    X += rng.standard_normal((rows, 1))
    X *= rng.uniform(0.5, 3, columns)
    X += rng.uniform(-1, 1, columns)
    return X


def signal(rng, X, size):
    """A centred linear predictor with this standard deviation."""
    eta = X @ rng.standard_normal(X.shape[1])
    return size * (eta - eta.mean()) / eta.std()


def bernoulli(rng, eta):
    return (eta + rng.logistic(size=len(eta)) > 0).astype(float)


def close_to(exact, accuracy=ACCURACY):
    """Return a check that coefficients are within `accuracy` of the exact ones."""

    def check(params):
        np.testing.assert_allclose(params, exact, rtol=0, atol=accuracy)

    return check


def scikit_learn(X, y, family, link, solver, tol):
    if family in ("binomial", "multinomial"):
        model = linear_model.LogisticRegression(C=np.inf, solver=solver, tol=tol, max_iter=1000)
    elif family == "gaussian" and link == "identity":
        model = linear_model.Ridge(alpha=0, solver="cholesky")
    elif family in ("poisson", "gamma"):
        regressor = getattr(linear_model, f"{family.title()}Regressor")
        model = regressor(alpha=0, solver=solver, tol=tol, max_iter=1000)
    else:
        power = POWERS.get(family, getattr(family, "power", None))
        model = linear_model.TweedieRegressor(
            power=power, alpha=0, link=link, solver=solver, tol=tol, max_iter=1000
        )
    model.fit(X, y)
    params = np.column_stack([model.intercept_, np.atleast_2d(model.coef_)])
    return params[1:] - params[0] if family == "multinomial" else params[0]


def glum(X, y, family, link, tol):
    if hasattr(family, "power"):
        family = f"tweedie ({family.power})"
    elif hasattr(family, "theta"):
        family = f"negative.binomial ({1 / family.theta})"
    family = family.replace("inverse_", "inverse.")
    link = TweedieLink(2) if link == "inverse" else link
    model = GeneralizedLinearRegressor(family=family, link=link, alpha=0, gradient_tol=tol)
    model.fit(X, y)
    return np.append(model.intercept_, model.coef_)


def statsmodels(with_ones, y, family, link, tol):
    if family == "multinomial":
        return sm.MNLogit(y, with_ones).fit(disp=0, tol=tol).params.T
    model = sm.Logit if link == "logit" else sm.Probit
    return model(y, with_ones, check_rank=False).fit(disp=0, tol=tol).params


def solvers(X, y, family, link):
    """Each peer that has this model, as a function of its tolerance, in its best memory order.

    scikit-learn converts Fortran order to C order, and glum is faster on Fortran order.
    statsmodels is several times slower than either on large data, and runs there only alone.
    """
    found = {}
    if link in ("logit", "log", "identity") and not hasattr(family, "theta"):
        for solver in ("newton-cholesky", "lbfgs"):
            found[f"scikit-learn {solver}"] = partial(scikit_learn, X, y, family, link, solver)
    if link != "probit" and family != "multinomial":
        found["glum"] = partial(glum, np.asfortranarray(X), y, family, link)
    if not found or (link == "logit" and X.size < 1e6):
        with_ones = sm.add_constant(X, has_constant="add")
        found["statsmodels"] = partial(statsmodels, with_ones, y, family, link)
    return found


def quietly(solve, tol):
    with warnings.catch_warnings(action="ignore"):
        return solve(tol)


def contenders(candidates, exact, accuracy=ACCURACY):
    """Give each function of a tolerance the loosest one that suffices; keep those worth timing."""
    seconds, calls = {}, {}
    for name, solve in candidates.items():
        for tol in TOLERANCES:
            start = time.perf_counter()
            params = quietly(solve, tol)
            elapsed = time.perf_counter() - start
            if np.abs(params - exact).max() <= accuracy:
                seconds[name], calls[name] = elapsed, partial(solve, tol)
                break
            if elapsed > 0.1 + 1.5 * min(seconds.values(), default=np.inf):
                break
    return {
        name: calls[name] for name in calls if seconds[name] < 0.1 + 1.3 * min(seconds.values())
    }
