"""Arrays of more than 2³¹ elements work. A script, not a test, because it needs 20 GB."""

import numpy as np

import fastopt

rng = np.random.default_rng(0)
COPIES = 2**15 + 1
block = rng.normal(size=(2**11, 32)).astype(np.float32)
labels = (rng.random(len(block)) < 0.5).astype(np.float32)

# Repeating the rows leaves the coefficients as they are.
X, y = np.tile(block, (COPIES, 1)), np.tile(labels, COPIES)
assert X.size > 2**31
np.testing.assert_allclose(fastopt.glm(X, y).params, fastopt.glm(block, labels).params, 1e-8)
np.testing.assert_allclose(fastopt.lstsq(X, y).x, fastopt.lstsq(block, labels).x, atol=1e-6)

X[-1, -1] = np.nan
with np.testing.assert_raises_regex(ValueError, str(len(X) - 1)):
    fastopt.glm(X, y)

stack = X.reshape(-1, 32, 32)
stack[-1] = 2 * np.eye(32)
np.testing.assert_array_equal(fastopt.solve(stack, np.ones(32, np.float32), errors="nan")[-1], 0.5)
print(f"glm, lstsq and solve handled {X.size:,} elements.")
