"""Fit a decay to each pixel of an image stack, and draw the map of lifetimes.

Needs the numba and plot extras.
"""

import math

import matplotlib.pyplot as plt
import numpy as np

import fastopt


@fastopt.compiled
def decay(t, amplitude, lifetime, background):
    return amplitude * math.exp(-t / lifetime) + background


# Photon counts from a slow-decaying spot on a fast-decaying field, with one dead pixel.
rng = np.random.default_rng(0)
t = np.linspace(0, 10, 50)
row, column = np.mgrid[-1:1:128j, -1:1:128j]
lifetime = 1 + 1.5 * np.exp(-(row**2 + column**2) / 0.2)
counts = rng.poisson(800 * np.exp(-t / lifetime[..., None]) + 100).astype(float)
counts[20, 30] = np.nan

# The dead pixel fails alone, and the batch warns once.
fits = fastopt.curve_fit_many(
    decay, t, counts, [500, 1, 50], sigma=np.sqrt(counts), absolute_sigma=True, bounds=(0, np.inf)
)
estimate, error = fits.x[..., 1], fits.se[..., 1]
covered = np.abs(estimate - lifetime)[fits.success] < 1.96 * error[fits.success]
print(fits.message)
print(f"{covered.mean():.1%} of the 95% intervals hold the true lifetime.")

figure, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
for ax, image, title in zip(axes, (estimate, error), ("Lifetime", "Standard error"), strict=True):
    figure.colorbar(ax.imshow(np.where(fits.success, image, np.nan)), ax=ax)
    ax.set_title(title)
figure.savefig("pixel_decay.png")
