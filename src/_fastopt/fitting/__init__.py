"""Nonlinear least squares, and batches of small problems."""
