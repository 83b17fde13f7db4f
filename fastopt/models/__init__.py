"""Generalised linear models.

The calls are in glm.py, path.py and many.py. Beneath them, imports run one way:
families <- irls <- data <- solvers <- results.
"""
