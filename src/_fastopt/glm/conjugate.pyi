from _fastopt.glm.model import Model
from _fastopt.glm.proximal import ProximalStep

class ConjugateStep(ProximalStep):
    products: int
    def __init__(self, model: Model, budget: int) -> None: ...
