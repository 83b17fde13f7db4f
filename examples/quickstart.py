"""Fit a logistic regression to the Wisconsin breast cancer data, beside scikit-learn."""

import timeit
import warnings

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

import fastopt

cancer = load_breast_cancer()
X = cancer.data[:, :10]
y = cancer.target

# Any frame, or a dictionary of columns, gives the table its names.
columns = dict(zip(cancer.feature_names[:10].tolist(), X.T, strict=True))
fit = fastopt.glm(columns, cancer.target_names[y])
print(fit.summary())

# This is scikit-learn's fastest solver on these data, unpenalised and run to the same optimum.
warnings.simplefilter("ignore", FutureWarning)  # its newest release spells C differently
peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8)
ours = min(timeit.repeat(lambda: fastopt.glm(X, y), number=1, repeat=200))
theirs = min(timeit.repeat(lambda: peer.fit(X, y), number=1, repeat=50))
difference = abs(fastopt.glm(X, y).params[1:] / peer.coef_[0] - 1).max()

print(f"\nfastopt       {1e3 * ours:6.3f} ms, with standard errors")
print(f"scikit-learn  {1e3 * theirs:6.3f} ms, {theirs / ours:.0f} times as long")
print(f"The coefficients differ by at most {difference:.0e} of their size.")
