"""Generalised linear models."""

from fastopt.models.front import glm
from fastopt.models.result import GLMResult

__all__ = ["GLMResult", "glm"]
