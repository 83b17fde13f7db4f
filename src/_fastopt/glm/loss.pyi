from numpy.typing import ArrayLike

from _fastopt.glm.model import Model
from _fastopt.optimize.objective import Objective

class Loss(Objective):
    def __init__(self, model: Model, ridge: ArrayLike) -> None: ...
