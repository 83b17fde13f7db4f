"""Other libraries' GLM solvers, each at the loosest tolerance that reaches the accuracy asked."""

import time
import warnings
from functools import partial

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor, TweedieLink
from scipy import sparse
from sklearn import linear_model
from threadpoolctl import threadpool_limits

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


def words(rng, rows, columns, per_row):
    """Counts of words whose frequencies follow Zipf's law."""
    shares = 1 / (np.arange(columns) + 10)
    chosen = rng.choice(columns, rows * per_row, p=shares / shares.sum()).astype(np.intc)
    places = np.arange(rows, dtype=np.intc).repeat(per_row), chosen
    return sparse.csr_matrix((np.ones(len(chosen)), places), shape=(rows, columns))


def bernoulli(rng, eta):
    return (eta + rng.logistic(size=len(eta)) > 0).astype(float)


def respond(rng, X, family, link=None, relevant=None, classes=4):
    """A response of the family, which depends on the first `relevant` columns."""
    X = X[:, :relevant]
    if family == "multinomial":
        return np.argmax([signal(rng, X, 1) + rng.gumbel(size=len(X)) for _ in range(classes)], 0)
    eta = signal(rng, X, 1.5)
    if family == "binomial":
        return bernoulli(rng, eta)
    if family == "gaussian" and link != "log":
        return eta + rng.standard_normal(len(eta))
    mean = np.exp(eta / 3)
    if link in ("inverse", "identity"):
        mean = (4 + eta / 3) ** (-1 if link == "inverse" else 1)
    y = mean if family == "poisson" else rng.gamma(4, mean / 4)
    return y if family in ("gamma", "gaussian", "inverse_gaussian") else rng.poisson(y) * 1.0


def close_to(exact, accuracy=ACCURACY):
    """Return a check that coefficients are within `accuracy` of the exact ones."""

    def check(params):
        np.testing.assert_allclose(params, exact, rtol=0, atol=accuracy)

    return check


def flat(model):
    """The coefficients of an estimator, laid out as ours."""
    if np.size(model.intercept_) > 1:
        return np.column_stack([model.intercept_, model.coef_])
    return np.append(model.intercept_, model.coef_)


def scikit_learn(X, y, family, link, solver, tol, weights=None, l1=0, l2=0):
    total = len(y) if weights is None else weights.sum()
    settings = {"solver": solver, "tol": tol, "max_iter": 1000}
    if family in ("binomial", "multinomial"):
        model = linear_model.LogisticRegression(C=1 / l2 if l2 else np.inf, **settings)
    elif l1:
        model = linear_model.ElasticNet((l1 + l2) / total, l1_ratio=l1 / (l1 + l2), tol=tol)
        model.set_params(max_iter=100_000, precompute=solver == "gram")
    elif family == "gaussian" and link == "identity":
        model = linear_model.Ridge(l2, tol=tol)
    elif family in ("poisson", "gamma") and link == "log":
        model = getattr(linear_model, f"{family.title()}Regressor")(alpha=l2 / total, **settings)
    else:
        power = POWERS.get(family, getattr(family, "power", None))
        model = linear_model.TweedieRegressor(power=power, alpha=l2 / total, link=link, **settings)
    params = flat(model.fit(X, y, weights))
    return params[1:] - params[0] if family == "multinomial" and not l2 else params


def glum(X, y, family, link, tol, weights=None, offset=None, l1=0, l2=0, **settings):
    if hasattr(family, "power"):
        family = f"tweedie ({family.power})"
    elif hasattr(family, "theta"):
        family = f"negative.binomial ({1 / family.theta})"
    model = GeneralizedLinearRegressor(
        family=family.replace("inverse_", "inverse."),
        link=TweedieLink(2) if link == "inverse" else link,
        alpha=(l1 + l2) / (len(y) if weights is None else weights.sum()),
        l1_ratio=l1 / (l1 + l2 or 1),
        gradient_tol=tol,
        **settings,
    )
    return flat(model.fit(X, y, weights, offset))


def statsmodels(with_ones, y, family, link, tol):
    if family == "multinomial":
        return sm.MNLogit(y, with_ones).fit(disp=0, tol=tol).params.T
    model = sm.Logit if link == "logit" else sm.Probit
    return model(y, with_ones, check_rank=False).fit(disp=0, tol=tol).params


def solvers(X, y, family, link, **given):
    """Each peer that has this model, as a function of its tolerance, in its best memory order.

    `given` may hold weights, offset, l1 and l2. scikit-learn converts Fortran order to C order, and
    glum is faster on Fortran order. statsmodels is several times slower than either on large data,
    and runs there only alone.
    """
    found, dense = {}, isinstance(X, np.ndarray)
    names = ["newton-cholesky", "lbfgs"] + ["newton-cg"] * (link == "logit" and X.shape[1] > 150)
    if family == "gaussian" and link == "identity":
        names = ["descent"] + ["gram"] * (dense and len(y) > X.shape[1]) if "l1" in given else [""]
    elif "l1" in given or link not in ("logit", "log", "identity") or hasattr(family, "theta"):
        names = []
    for name in names if "offset" not in given else ():
        solve = partial(scikit_learn, X, y, family, link, name, **given)
        found[f"scikit-learn {name}".strip()] = solve
    if link != "probit" and family != "multinomial":
        by_columns = np.asfortranarray(X) if dense else X.tocsc()
        found["glum"] = partial(glum, by_columns, y, family, link, **given)
    if not found or (link == "logit" and dense and X.size < 1e6 and not given):
        with_ones = sm.add_constant(X, has_constant="add")
        found["statsmodels"] = partial(statsmodels, with_ones, y, family, link)
    return found


def glum_path(X, y, family, l1_ratio, alphas, tol):
    settings = {"alpha": list(alphas), "alpha_search": True, "gradient_tol": tol}
    model = GeneralizedLinearRegressor(family=family, l1_ratio=l1_ratio, **settings).fit(X, y)
    return np.column_stack([model.intercept_path_, model.coef_path_])


def scikit_learn_path(X, y, l1_ratio, alphas, tol):
    means = X.mean(axis=0)
    settings = {"alphas": alphas, "tol": tol, "max_iter": 100_000, "copy_X": False}
    w = linear_model.enet_path(X - means, y - y.mean(), l1_ratio=l1_ratio, **settings)[1].T
    return np.column_stack([y.mean() - w @ means, w])


def path_solvers(X, y, family, l1_ratio, alphas):
    if family == "gaussian" and isinstance(X, np.ndarray):
        return {"scikit-learn": partial(scikit_learn_path, X, y, l1_ratio, alphas)}
    return {"glum": partial(glum_path, X, y, family, l1_ratio, alphas)}


def quietly(solve, tol):
    with warnings.catch_warnings(action="ignore"):
        return solve(tol)


def contenders(candidates, exact, accuracy=ACCURACY, slack=0.1):
    """Give each function of a tolerance the loosest one that suffices; keep those worth timing.

    Those are within `slack` seconds of the quickest, since one call times each only roughly.
    """
    seconds, calls = {}, {}
    for name, solve in candidates.items():
        for tol in TOLERANCES:
            start = time.perf_counter()
            params = quietly(solve, tol)
            elapsed = time.perf_counter() - start
            error = np.abs(params - exact).max()
            if accuracy / 10 < error <= accuracy:
                # Other rounding can stop an iteration one step sooner.
                with threadpool_limits(1):
                    error = np.abs(quietly(solve, tol) - exact).max()
            if error <= accuracy:
                seconds[name], calls[name] = elapsed, partial(solve, tol)
                break
            if elapsed > slack + 1.5 * min(seconds.values(), default=np.inf):
                break
    return {
        name: calls[name] for name in calls if seconds[name] < slack + 1.3 * min(seconds.values())
    }
