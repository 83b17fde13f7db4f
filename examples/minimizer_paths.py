"""Each minimiser's path on Rosenbrock's function, and its convergence on a logistic regression.

Needs matplotlib, and scikit-learn for its copy of the Wisconsin breast cancer data.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import rosen, rosen_der, rosen_hess
from scipy.special import expit
from sklearn.datasets import load_breast_cancer

import fastopt

METHODS = ["gd", "momentum", "nesterov", "newton", "bfgs", "sr1", "lbfgs"]

X, y = load_breast_cancer(return_X_y=True)
X = np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])


def logistic(w):
    """The loss with a unit ridge penalty, and its gradient."""
    eta = X @ w
    return np.sum(np.logaddexp(0, eta) - y * eta) + w @ w / 2, (expit(eta) - y) @ X + w


def logistic_hessian(w):
    p = expit(X @ w)
    return X.T * (p * (1 - p)) @ X + np.eye(len(w))


def run(method, fun, x0, jac, hess):
    hess = hess if method == "newton" else None
    return fastopt.minimize(fun, x0, (), method, jac, hess, options={"maxiter": 3000}, history=True)


figure, axes = plt.subplots(2, 4, figsize=(14, 7), layout="constrained")
*maps, convergence = axes.flat
grid = np.meshgrid(np.linspace(-1.6, 1.6, 200), np.linspace(-0.6, 1.8, 200))
for index, (method, ax) in enumerate(zip(METHODS, maps, strict=True)):
    result = run(method, rosen, [-1.2, 1], rosen_der, rosen_hess)
    ax.contour(*grid, rosen(np.array(grid)), np.logspace(-1, 3, 9), colors="0.85", linewidths=0.8)
    ax.plot(*result.history.x.T, ".-", color=f"C{index}", markersize=4, linewidth=1)
    ax.plot(1, 1, "k*")
    ax.set(xlim=(-1.6, 1.6), ylim=(-0.6, 1.8))
    ax.set_title(f"{method}: {result.status.name} at {result.nit}", fontsize="medium")

    fit = run(method, logistic, np.zeros(X.shape[1]), True, logistic_hessian)
    fit.plot(convergence, label=method, color=f"C{index}", linewidth=1)
    print(f"{method:>8}: loss {fit.fun:.8f} after {fit.nit} iterations, {fit.status.name}")

convergence.set_xscale("symlog", linthresh=1)
convergence.set_xlim(left=0)
convergence.set_title("logistic regression", fontsize="medium")
convergence.legend(fontsize="small")
plt.show()
