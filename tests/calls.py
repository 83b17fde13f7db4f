"""Every public call that takes arrays, with small clean arguments, for the tests in safety/."""

import numpy as np

import fastopt as fo

_rng = np.random.default_rng(8)


def whole(*shape, low=-9, high=10):
    """Whole numbers, so that every dtype holds the same values."""
    return _rng.integers(low, high, shape).astype(float)


A, B, V, STACK = (
    whole(9, 9) + 30 * np.eye(9),
    whole(9, 3),
    whole(9),
    whole(11, 4, 4) + 40 * np.eye(4),
)
SYMMETRIC, DEFINITE, LOWER = A + A.T - 60 * np.eye(9), A @ A.T, np.tril(A)
X, Y, COUNTS = whole(60, 3), whole(60, low=0, high=2), whole(60, low=1, high=6)
T = np.arange(12.0)
DECAY = np.round(100 * np.exp(-T / 4))
START = np.array([3.0, 0.0, 2.0])


def bowl(x):
    return np.sum(np.cosh(x - 1))


def slope(x):
    return np.sinh(x - 1)


def decay(t, a, b):
    return a * np.exp(-b * t / 10)


def secant_solve(kind):
    def call(s, y, g):
        model = kind(9)
        model.update(s, y)
        return model.solve(g)

    return call, V, DEFINITE @ V, B[:, 0]


def factor_solve(kind, a):
    return lambda a, b: kind(a).solve(b), a, B


def minimizer(method):
    return lambda x: fo.minimize(bowl, x, method=method, jac=slope).x, START


# name: (function, *arrays)
CALLS = {
    "solve": (fo.solve, A, B),
    "solve symmetric": (fo.solve, SYMMETRIC, V),
    "solve definite": (fo.solve, DEFINITE, V),
    "solve stack": (fo.solve, STACK, STACK[:, :, :2] + 1),
    "solve_triangular": (fo.solve_triangular, LOWER, B),
    "inv": (fo.inv, A),
    "inv stack": (fo.inv, STACK),
    "lstsq": (lambda a, b, w: fo.lstsq(a, b, weights=w).x, X, Y, COUNTS),
    "lstsq wide": (lambda a, b: fo.lstsq(a, b).x, B.T, START),
    "lstsq stack": (lambda a, b: fo.lstsq(a, b).x, STACK[:, :, :2], STACK[:, :, 2:]),
    "Cholesky": factor_solve(fo.Cholesky, DEFINITE),
    "Cholesky.update": (lambda a, v: fo.Cholesky(a).update(v).downdate(v).L, DEFINITE, V),
    "LU": factor_solve(fo.LU, A),
    "LDL": factor_solve(fo.LDL, SYMMETRIC),
    "QR": factor_solve(fo.QR, A),
    "Triangular": factor_solve(fo.Triangular, LOWER),
    "Diagonal": factor_solve(fo.Diagonal, np.diag(A)),
    "Orthogonal": factor_solve(fo.Orthogonal, np.eye(9)[::-1]),
    "Permutation": (lambda b: fo.Permutation(np.roll(np.arange(9), 2)).solve(b), B),
    **{
        name: minimizer(name)
        for name in ["gd", "momentum", "nesterov", "newton", "bfgs", "sr1", "lbfgs"]
    },
    "bounds": (lambda x, box: fo.minimize(bowl, x, bounds=box).x, START, START[:, None] + [0, 1]),
    **{kind.__name__: secant_solve(kind) for kind in (fo.BFGS, fo.SR1, fo.LBFGS)},
    "gradient": (lambda x: fo.gradient(bowl, x), START),
    "hessian": (lambda x: fo.hessian(bowl, x), START),
    "find_root": (lambda x: fo.find_root(slope, x).x, START),
    "least_squares": (lambda x: fo.least_squares(slope, x).x, START),
    "curve_fit": (lambda *given: fo.curve_fit(decay, *given)[0], T, DECAY, START[::2], T + 1),
    "curve_fit_many": (
        lambda *given: fo.curve_fit_many(decay, *given).x,
        *(T, np.stack([DECAY, 2 * DECAY]), START[::2]),
    ),
    "minimize_many": (lambda x: fo.minimize_many(bowl, x).x, np.stack([START, -START])),
    "glm": (lambda X, y, w, o: fo.glm(X, y, weights=w, offset=o).se, X, Y, COUNTS, Y[::-1]),
    "glm poisson": (lambda X, y: fo.glm(X, y, "poisson", cov="HC3").se, X, COUNTS),
    "glm multinomial": (lambda X, y: fo.glm(X, y, "multinomial").params, X, COUNTS),
    "glm lasso": (lambda X, y: fo.glm(X, y, l1=2).params, X, Y),
    "glm predict": (lambda new: fo.glm(X, Y).predict(new), X),
    "glm_path": (lambda X, y: fo.glm_path(X, y, alphas=[0.1, 0.01]).params, X, Y),
    "glm_many": (lambda X, y: fo.glm_many(X, y).params, X, np.stack([Y, Y[::-1]])),
}
