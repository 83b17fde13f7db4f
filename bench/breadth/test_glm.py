"""GLMs on arrays and sparse matrices, paths and batches."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from glm_peers import (
    bernoulli,
    close_to,
    contenders,
    correlated,
    path_solvers,
    respond,
    scikit_learn,
    signal,
    solvers,
    words,
)
from scipy import sparse, special

import fastopt

pytestmark = pytest.mark.filterwarnings("ignore")

# Bounds on the rows, then on the columns.
TINY = 60, 150, 2, 3
SMALL = 500, 3000, 5, 15
MEDIUM = 5000, 15_000, 15, 30
LONG = 100_000, 200_000, 1, 3
BROAD = 2500, 4000, 100, 200
WIDE = 60, 120, 1000, 2000
LAYOUTS = {
    "C order": np.asarray,
    "Fortran order": np.asfortranarray,
    "float32": np.float32,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "integers": np.int64,
    "lists": np.ndarray.tolist,
}


@pytest.fixture
def draw(fresh, size):
    def design(shape, kind="correlated"):
        rows, columns = size(*shape[:2]), size(*shape[2:])
        if kind == "sparse":
            return (
                words(fresh, rows, columns, 10).multiply(fresh.uniform(0.5, 2, (rows, 1))).tocsr()
            )
        if kind == "uniformly sparse":
            return sparse.random(rows, columns, 10 / columns, "csr", rng=fresh)
        if kind == "independent":
            return fresh.standard_normal((rows, columns))
        return correlated(fresh, rows, columns)

    return design


@pytest.fixture
def row(sweep):
    """Time `ours()` beside functions of a tolerance, which must reach its coefficients."""

    def run(job, X, ours, candidates, accuracy=1e-6):
        exact = ours()
        peers = contenders(candidates, exact, accuracy, slack=0.001)
        assert peers
        shape = " × ".join(f"{length:,}" for length in np.shape(X))
        sweep(f"{job}, {shape}", ours, peers, close_to(exact, accuracy))

    return run


def params(*args, **settings):
    return lambda: fastopt.glm(*args, **settings).params


@pytest.mark.parametrize(
    ("shape", "layout"),
    [(shape, "Fortran order") for shape in (TINY, SMALL, MEDIUM, LONG, BROAD)]
    + [(MEDIUM, layout) for layout in ("C order", "float32", "strided", "integers")]
    + [(SMALL, "lists")],
)
def test_layouts(row, draw, fresh, shape, layout):
    X = np.round(8 * draw(shape))
    y = respond(fresh, X, "binomial")
    peers = solvers(X, y, "binomial", "logit")
    if layout == "lists":
        peers = {
            "scikit-learn": partial(
                scikit_learn, X.tolist(), y, "binomial", "logit", "newton-cholesky"
            )
        }
    row(f"logistic, {layout}", X, params(LAYOUTS[layout](X), y), peers)


@pytest.mark.parametrize(
    ("family", "link", "shape"),
    [
        ("binomial", "probit", SMALL),
        ("binomial", "cloglog", MEDIUM),
        ("poisson", "log", TINY),
        ("poisson", "identity", MEDIUM),
        ("gamma", "inverse", SMALL),
        ("gamma", "log", LONG),
        ("gaussian", "identity", TINY),
        ("gaussian", "identity", BROAD),
        ("gaussian", "log", MEDIUM),
        ("inverse_gaussian", "log", SMALL),
        (fastopt.Tweedie(1.5), "log", MEDIUM),
        (fastopt.NegativeBinomial(2.0), "log", SMALL),
        ("multinomial", "logit", SMALL),
    ],
    ids=str,
)
def test_families(row, draw, fresh, family, link, shape):
    X = draw(shape)
    y = respond(fresh, X, family, link)
    row(f"{family}, {link} link", X, params(X, y, family, link), solvers(X, y, family, link))


LINKS = {"binomial": "logit", "multinomial": "logit", "poisson": "log", "gaussian": "identity"}


@pytest.mark.parametrize(
    ("family", "shape", "kind", "settings"),
    [
        ("binomial", MEDIUM, "correlated", ["weights"]),
        ("poisson", SMALL, "correlated", ["weights", "offset"]),
        ("poisson", LONG, "correlated", ["offset"]),
        ("binomial", SMALL, "correlated", ["l2"]),
        ("binomial", BROAD, "independent", ["l2"]),
        ("binomial", WIDE, "independent", ["l2"]),
        ("gaussian", WIDE, "independent", ["l2"]),
        ("multinomial", (1500, 2500, 60, 100), "independent", ["l2"]),
        ("binomial", SMALL, "correlated", ["l1"]),
        ("poisson", MEDIUM, "correlated", ["l1", "l2"]),
        ("gaussian", TINY, "independent", ["l1"]),
        ("gaussian", BROAD, "independent", ["l1"]),
        ("gaussian", WIDE, "independent", ["l1", "l2"]),
        ("binomial", (3000, 6000, 30, 60), "sparse", []),
        ("binomial", (30_000, 50_000, 500, 800), "uniformly sparse", []),
        ("gaussian", (30_000, 50_000, 500, 800), "uniformly sparse", []),
        ("binomial", (5000, 10_000, 500, 1000), "sparse", ["l2"]),
        ("binomial", (3000, 6000, 5000, 10_000), "sparse", ["l2"]),
        ("gaussian", (3000, 6000, 5000, 10_000), "sparse", ["l1"]),
    ],
    ids=str,
)
def test_settings(row, draw, fresh, family, shape, kind, settings):
    X = draw(shape, kind)
    y, n = respond(fresh, X, family, relevant=30), X.shape[0]
    values = {"weights": fresh.uniform(0.5, 2, n), "offset": fresh.normal(0, 0.2, n)}
    values |= {"l2": 1.0, "l1": 0.3 * n**0.5 * (4 if shape == WIDE else 1)}
    given = {name: values[name] for name in settings}
    peers = solvers(X, y, family, LINKS[family], **given)
    if X.shape[1] > 1000:  # the others would form a Gram matrix
        peers = {name: peers[name] for name in peers if "glum" not in name and "chol" not in name}
    row(", ".join([family, kind, *settings]), X, params(X, y, family, **given), peers, 1e-5)


@pytest.mark.parametrize("case", ["rare events", "strong signal", "ill-conditioned"])
def test_hard_logistic(row, draw, fresh, case):
    X = draw(MEDIUM)
    eta = signal(fresh, X, 8 if case == "strong signal" else 1) - 5 * (case == "rare events")
    if case == "ill-conditioned":
        X[:, -1] = X[:, 0] + 1e-3 * X[:, -1]
    y = bernoulli(fresh, eta)
    row(f"logistic, {case}", X, params(X, y), solvers(X, y, "binomial", "logit"))


@pytest.mark.parametrize("shape", [SMALL, MEDIUM])
def test_aliased(row, draw, fresh, shape):
    X = draw(shape)
    y = respond(fresh, X, "binomial")
    X[:, -1] = X[:, 0] - X[:, 1]

    def reduced(w):
        return np.concatenate([w[:1], w[1:3] + np.nan_to_num(w[-1]) * np.array([1, -1]), w[3:-1]])

    def peer(tol, solver):
        return reduced(scikit_learn(X, y, "binomial", "logit", solver, tol))

    peers = {f"scikit-learn {s}": partial(peer, solver=s) for s in ("newton-cg", "lbfgs")}
    row("logistic, aliased", X, lambda: reduced(fastopt.glm(X, y).params), peers)


@pytest.mark.parametrize("shape", [TINY, MEDIUM])
def test_separated(sweep, draw, fresh, shape):
    """The peer stops at its tolerance and says nothing, while we prove that there is no optimum."""
    X = draw(shape)
    y = signal(fresh, X, 1) > 0

    def check(w):
        assert np.mean((w[0] + X @ w[1:] > 0) == y) > 0.99

    peer = partial(scikit_learn, X, y, "binomial", "logit", "newton-cholesky", 1e-8)
    job = f"logistic, separated, {len(X):,} × {X.shape[1]}"
    sweep(job, params(X, y), {"scikit-learn newton-cholesky": peer}, check)


def firth_loop(Z, y, tol):
    """No peer has Firth's correction, so this is the textbook iteration."""
    beta = np.zeros(Z.shape[1])
    for _ in range(200):
        p = special.expit(Z @ beta)
        weighted = Z * (p * (1 - p))[:, None]
        inverse = np.linalg.inv(weighted.T @ Z)
        leverage = np.einsum("ij,ij->i", weighted @ inverse, Z)
        step = inverse @ ((y - p + leverage * (0.5 - p)) @ Z)
        beta += step
        if abs(step).max() < tol:
            break
    return beta


@pytest.mark.parametrize("shape", [TINY, MEDIUM])
def test_firth(row, draw, fresh, shape):
    X = draw(shape)
    y = respond(fresh, X, "binomial")
    peers = {"NumPy loop": partial(firth_loop, sm.add_constant(X), y)}
    row("logistic, Firth", X, params(X, y, firth=True), peers)


def test_theta(row, draw, fresh):
    X, family = draw(SMALL), fastopt.NegativeBinomial()
    y, Z = respond(fresh, X, family), sm.add_constant(X)

    def peer(method, tol):
        return (
            sm.NegativeBinomial(y, Z).fit(method=method, gtol=tol, maxiter=200, disp=0).params[:-1]
        )

    peers = {f"statsmodels {method}": partial(peer, method) for method in ("bfgs", "newton")}
    row("negative binomial, θ estimated", X, params(X, y, family), peers)


@pytest.mark.parametrize(("method", "solver"), [("lbfgs", "lbfgs"), ("newton", "newton-cholesky")])
@pytest.mark.parametrize("shape", [TINY, MEDIUM])
def test_methods(row, draw, fresh, method, solver, shape):
    X = draw(shape, "independent")
    y = respond(fresh, X, "binomial")
    peers = {f"scikit-learn {solver}": partial(scikit_learn, X, y, "binomial", "logit", solver)}
    row(f"logistic, method={method}", X, params(X, y, method=method), peers, 1e-5)


@pytest.mark.parametrize(
    ("family", "shape", "l1_ratio"),
    [
        ("gaussian", TINY, 1),
        ("gaussian", (2000, 3000, 300, 500), 1),
        ("gaussian", (60, 120, 300, 600), 0.5),
        ("binomial", SMALL, 1),
        ("poisson", SMALL, 0),
    ],
    ids=str,
)
def test_path(row, draw, fresh, family, shape, l1_ratio):
    X = np.asfortranarray(draw(shape, "independent"))
    y = respond(fresh, X, family, relevant=20)
    eps = 1e-3 if len(X) > X.shape[1] else 0.05
    path = partial(fastopt.glm_path, X, y, family, l1_ratio=l1_ratio, eps=eps)
    peers = path_solvers(X, y, family, l1_ratio, path().alphas)
    row(f"{family} path, l1_ratio={l1_ratio}", X, lambda: path().params, peers, 1e-5)


@pytest.mark.parametrize(
    ("family", "link"), [("binomial", "logit"), ("poisson", "identity"), ("gaussian", "identity")]
)
def test_many(row, draw, fresh, family, link):
    X = draw((200, 500, 3, 8))
    count = 500 if family == "gaussian" else 20
    ys = np.array([respond(fresh, X, family, link) for _ in range(count)])

    def loop(tol):
        if family == "gaussian":
            return np.linalg.lstsq(sm.add_constant(X), ys.T)[0].T
        return np.array([scikit_learn(X, y, family, link, "newton-cholesky", tol) for y in ys])

    peers = {"NumPy lstsq" if family == "gaussian" else "scikit-learn": loop}
    job = f"glm_many, {count} {family} responses, {link} link"
    row(job, X, lambda: fastopt.glm_many(X, ys, family, link).params, peers)
