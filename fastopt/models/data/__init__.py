"""From arrays, frames, formulas and Dask collections to the numbers that a fit reads."""
