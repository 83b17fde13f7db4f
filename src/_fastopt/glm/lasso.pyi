from _fastopt.glm.model import Model
from _fastopt.glm.proximal import ProximalStep

class LassoStep(ProximalStep):
    def __init__(self, model: Model) -> None: ...
