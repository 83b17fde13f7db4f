"""Bootstrap a logistic regression, and report the resamples that have no finite estimate.

A resample is the same rows with other weights, so the design is never copied. Needs the
sklearn extra, for its data.
"""

import time
import warnings

import numpy as np
from sklearn.datasets import load_breast_cancer

import fastopt

RESAMPLES = 2000

cancer = load_breast_cancer()
radius, texture, symmetry = cancer.data[:, [0, 1, 8]].T
names = ["intercept", "radius", "texture", "very asymmetric"]
X = np.column_stack([radius, texture, symmetry > 0.25])
malignant = cancer.target == 0

fit = fastopt.glm(X, malignant)
counts = np.random.default_rng(0).multinomial(len(X), np.full(len(X), 1 / len(X)), RESAMPLES)

start = time.perf_counter()
with warnings.catch_warnings(action="ignore", category=fastopt.ConvergenceWarning):
    fits = fastopt.glm_many(X, malignant, weights=counts)
print(f"{fits.message} That took {1000 * (time.perf_counter() - start):.0f} ms.\n")

# A separated resample's estimate is infinite. Leaving it out would make the interval too short.
params = np.where(fits.separated, np.copysign(np.inf, fits.params), fits.params)
low, high = np.nanquantile(params, [0.025, 0.975], axis=0, method="nearest")
print(f"{'':16}{'estimate':>10}{'model se':>10}{'bootstrap 95%':>20}{'separated':>11}")
for j, name in enumerate(names):
    print(
        f"{name:16}{fit.params[j]:10.3f}{fit.se[j]:10.3f}{low[j]:10.3f}{high[j]:10.3f}"
        f"{fits.separated[:, j].sum():11}"
    )
