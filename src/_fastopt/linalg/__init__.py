"""Dense factorisations and solves, built on the kernels."""
