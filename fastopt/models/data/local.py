"""The rows of a fit that are in memory or in a memory map."""

from typing import Any

import numpy as np

from fastopt.models.data.frames import is_pandas
from fastopt.models.data.prepare import Arguments, learn
from fastopt.models.data.rows import VectorReader, read_rows


class Local:
    """`data` is what the loop reads. It refers to the caller's arrays, and copies none."""

    def __init__(self, arguments: Arguments) -> None:
        X, given, data, formula, missing = arguments[:5]
        self._vectors = VectorReader(X, data)
        rows = read_rows(X, given, self._vectors, missing, formula)
        prepared = learn(rows, arguments)
        self.coding, self.family, self.matrix = prepared.coding, prepared.family, prepared.matrix
        self.dropped = 0 if rows.kept is None else len(rows.kept) - int(np.count_nonzero(rows.kept))
        self.explain = prepared.explain
        self._kept = rows.kept
        self._indexes = [(frame, frame.index) for frame in (X, data) if is_pandas(frame)]
        try:
            self.data = prepared.chunk()
        except ValueError as error:
            raise prepared.explain(error) from None

    def grouped(self, groups: Any) -> Any:
        """The same rows with a cluster label for each."""
        if not all(frame.index.is_(index) for frame, index in self._indexes):
            raise ValueError(
                "The frame's rows or index have changed since the fit, so the groups may not "
                "line up with the fit's rows. Fit again to get this covariance."
            )
        labels = self._vectors.read_groups(groups, self._kept, len(self.data.y))
        return self.data.grouped(labels.codes_in(labels.levels, "groups"))
