"""Generalised linear models.

The calls are in glm.py, path.py and many.py, and training.py serves the estimators. Beneath them,
imports run one way: families <- irls <- data <- solvers <- results.
"""
