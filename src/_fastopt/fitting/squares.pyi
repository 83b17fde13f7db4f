LOSSES: tuple[str, ...]
