"""The rows of a fit that are in memory or in a memory map."""

from typing import Any

import numpy as np

from fastopt.models.data.prepare import learn
from fastopt.models.data.rows import read_groups, read_rows


class Local:
    """`data` is what the loop reads. It refers to the caller's arrays, and copies none."""

    def __init__(
        self,
        X: Any,
        given: dict[str, Any],
        data: Any,
        formula: Any,
        missing: str,
        family: Any,
        link: str | None,
        intercept: bool,
    ) -> None:
        rows = read_rows(X, given, data, missing, formula)
        prepared = learn(rows, formula, family, link, intercept, given.get("offset"))
        self.coding, self.family, self.matrix = prepared.coding, prepared.family, prepared.matrix
        self.dropped = 0 if rows.kept is None else len(rows.kept) - int(np.count_nonzero(rows.kept))
        self.explain = prepared.explain
        self._frames = X, data
        self._kept = rows.kept
        try:
            self.data = prepared.chunk()
        except ValueError as error:
            raise prepared.explain(error) from None

    def grouped(self, groups: Any) -> tuple[Any, int]:
        """The same rows with a cluster label for each, and the number of clusters."""
        labels = read_groups(groups, *self._frames, self._kept, len(self.data.y))
        levels = labels.used_levels()
        return self.data.grouped(labels.codes_in(levels, "groups")), len(levels)
