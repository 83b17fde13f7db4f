"""Formulas, "response ~ terms", through formulaic, with R's offset() and cbind() added.

A term that is only a column, or C(column), is encoded as a frame's column is, which copies nothing.
formulaic evaluates the others.
"""

from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np

from fastopt.chunks import is_dask
from fastopt.extras import require
from fastopt.models.data.columns import Categories, abridged, categorise
from fastopt.models.data.encoders import FrameEncoder, assemble
from fastopt.models.data.frames import (
    count_frame_rows,
    is_frame,
    is_pandas,
    open_frame,
    read_table,
    require_same_index,
)
from fastopt.models.data.terms import Term, Terms, explained


class FormulaEncoder:
    """A formula with what it found in the data of the fit.

    `simple` maps each simple term to its column. `order` lists the terms that give predictors: a
    simple one by its text, and another by its place in `others`.
    """

    def __init__(self, text: str, frame: Any, scope: Mapping[str, Any]) -> None:
        columns = list(frame.columns if is_dask(frame) else open_frame(frame))
        left, right = parse(text, columns)
        self.text = text
        self.intercept = any(map(is_constant, right))
        self.simple = simple_terms(right, columns) if self.intercept else {}
        others = [t for t in right if lone_factor(t) not in self.simple]
        self.order: list[Any] = [
            others.index(term) if term in others else lone_factor(term)
            for term in right
            if not (is_constant(term) or is_offset(term))
        ]
        self.others = Terms(others, columns, scope)
        self.response = Terms(left, columns, scope)
        for terms in (self.others, self.response):
            terms.scope = {name: by_position(v, name, frame) for name, v in terms.scope.items()}
        self.columns = list(dict.fromkeys([*self.simple.values(), *self.others.columns]))
        self.levels: dict[str, list[Any]] = {}
        self.names: list[str] = []

    def learn(self, table: Mapping[Any, Any]) -> tuple[Any, Any]:
        """Remember what the formula finds in the data of the fit. Return its columns and offset."""
        simple = self._simple_columns(table)
        frame = FrameEncoder.learn(simple, intercept=True)
        self.levels = frame.levels
        matrix = self.others.learn(table) if self._needs_formulaic() else None
        self.names = []
        for term in self.order:
            if isinstance(term, str):
                self.names += frame.names_of(term)
            else:
                self.names += self.others.names[term]
        return self._assemble(table, simple, matrix)

    def read(self, X: Any) -> tuple[Any, Any]:
        """The model's columns for the rows of a frame, and the formula's offset."""
        if not is_frame(X):
            raise TypeError(f"The model is {self.text!r}, so X must be a frame with named columns.")
        table = read_table(open_frame(X), self.columns)
        return self.encode(table or {None: np.empty(count_frame_rows(X))})

    def encode(self, table: Mapping[Any, Any]) -> tuple[Any, Any]:
        matrix = self.others.encode(table) if self._needs_formulaic() else None
        return self._assemble(table, self._simple_columns(table), matrix)

    def uses_bare(self, column: Any) -> bool:
        """Whether a column is a factor as it stands, and not only inside C(…) or a function."""
        return column in self.simple or any((column, "lookup") in t for t in self.others.terms)

    def read_response(self, table: Mapping[Any, Any]) -> Any:
        """The left-hand side. A bare column keeps its labels."""
        terms = self.response.terms
        if len(terms) == 1 and (name := lone_factor(terms[0])) in table:
            return table[name]
        values, learnt = self.response.evaluate(table)
        if learnt["categories"]:
            codes = np.where(values.any(axis=1), values.argmax(axis=1), -1)
            return Categories(codes, next(iter(learnt["categories"].values())))
        return values[:, 0] if values.shape[1] == 1 else values

    def computed_factors(self, table: Mapping[Any, Any]) -> dict[str, Categories]:
        """The values of the factors C(…)."""
        simple = {k: categorise(table[name]) for k, name in self.simple.items() if k != name}
        return simple | self.others.computed_factors(table)

    def require_row_by_row(self, table: Mapping[Any, Any]) -> None:
        """Refuse a formula that would give other values on a chunk than on all the rows."""
        others = not self._needs_formulaic() or self.others.is_row_by_row(table)
        if not (others and self.response.is_row_by_row(table)):
            raise ValueError(
                f"The formula {self.text!r} has a term that depends on all rows at once, such as "
                "center, scale, poly, a spline or a mean. On Dask, compute that column first."
            )

    def _needs_formulaic(self) -> bool:
        return not all(map(is_constant, self.others.terms))

    def _simple_columns(self, table: Mapping[Any, Any]) -> dict[str, Any]:
        return {k: table[v] if k == v else categorise(table[v]) for k, v in self.simple.items()}

    def _assemble(self, table: Mapping[Any, Any], simple: Any, matrix: Any) -> tuple[Any, Any]:
        edges = [0, *accumulate(map(len, self.others.names))]
        slices = list(map(slice, edges, edges[1:]))
        frame = FrameEncoder(list(simple), self.levels, intercept=True)
        parts = []
        for term in self.order:
            if isinstance(term, str):
                parts += frame.parts_of(term, simple[term])
            else:
                block = matrix[:, slices[term]]
                parts += [block] if self.others.sparse else list(block.T)
        offsets = [
            matrix[:, slices[k]].sum(axis=1)
            for k, term in enumerate(self.others.terms)
            if is_offset(term)
        ]
        rows = next(iter(table.values())).shape[0]
        return assemble(parts, rows), np.asarray(sum(offsets)).ravel() if offsets else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {k: getattr(self, k).__getstate__() for k in ("others", "response")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, others=object.__new__(Terms), response=object.__new__(Terms))
        self.others.__setstate__(state["others"])
        self.response.__setstate__(state["response"])


def parse(text: str, columns: list[Any]) -> tuple[list[Term], list[Term]]:
    """The terms on the left and on the right."""
    formulaic = require("formulaic")
    with explained():
        available = {"__formulaic_variables_available__": columns}
        parsed = formulaic.Formula.from_spec(text, context=available)
    sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not all(isinstance(side, formulaic.SimpleFormula) and len(side) for side in sides):
        raise ValueError(f'The formula must look like "y ~ a + b", but it is {text!r}.')
    left, right = (
        [tuple((factor.expr, factor.eval_method.value) for factor in t.factors) for t in side]
        for side in (parsed.lhs, parsed.rhs)
    )
    bare = {expr for term in left + right for expr, method in term if method == "lookup"}
    if absent := sorted(bare - set(columns)):
        raise ValueError(
            f"The formula uses {abridged(absent)}, but the columns are {abridged(columns)}."
        )
    return left, right


def by_position(value: Any, name: str, frame: Any) -> Any:
    """A caller's variable. The terms see rows numbered from 0, so a series of them must be too."""
    if not is_pandas(value) or is_dask(frame) or len(value) != count_frame_rows(frame):
        return value
    if is_pandas(frame):
        require_same_index(value, name, frame, "data")
    return value.reset_index(drop=True)


def simple_terms(terms: list[Term], columns: list[Any]) -> dict[str, str]:
    """The terms `column` and `C(column)` that share no factor with an interaction."""
    uses = Counter(expr for term in terms for expr, _ in term)
    forms = {form: name for name in columns for form in (f"C({name})", name)}
    alone = filter(None, map(lone_factor, terms))
    return {expr: forms[expr] for expr in alone if expr in forms and uses[expr] == 1}


def lone_factor(term: Term) -> str | None:
    """The text of a term that is one column or expression, and not a product or a number."""
    return term[0][0] if len(term) == 1 and not is_constant(term) else None


def is_constant(term: Term) -> bool:
    return all(method == "literal" for _, method in term)


def is_offset(term: Term) -> bool:
    return (lone_factor(term) or "").startswith("offset(")
