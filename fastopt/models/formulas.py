"""Formulas, "response ~ terms", through formulaic, with R's offset() and cbind() added."""

import ast
import copy
import importlib
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from types import ModuleType
from typing import Any

import numpy as np

from fastopt.extras import require
from fastopt.models.blocks import Blocks
from fastopt.models.columns import (
    Categories,
    abridged,
    bad_value,
    categorise,
    is_frame,
    open_frame,
    read_column,
)
from fastopt.models.encoders import describe, read_table

# A design is built sparse when one of its categorical columns has more levels than this.
MANY_LEVELS = 16


def unmarked(values: Any, *args: Any, **kwargs: Any) -> Any:
    return values


def cbind(*columns: Any) -> np.ndarray:
    return np.column_stack(columns)


class FormulaEncoder:
    """A formula with the levels, means and knots that it found in the data of the fit."""

    def __init__(self, text: str, columns: list[Any], scope: Mapping[str, Any]) -> None:
        formulaic = require("formulaic")
        self.text = text
        with self._explained():
            available = {"__formulaic_variables_available__": columns}
            parsed = formulaic.Formula.from_spec(text, context=available)
        sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
        if not all(isinstance(side, formulaic.SimpleFormula) and len(side) for side in sides):
            raise ValueError(f'The formula must look like "y ~ a + b", but it is {text!r}.')
        self.response, self.spec = parsed.lhs, parsed.rhs
        self.intercept = any(term.degree == 0 for term in parsed.rhs)

        on_left, on_right = set(variables(parsed.lhs)), set(variables(parsed.rhs))
        self.response_columns = [name for name in columns if name in on_left]
        self.columns = [name for name in columns if name in on_right]
        # As in R, a function or constant inside a term is looked up where the call was made.
        outside = (on_left | on_right) - set(columns) - {"offset", "cbind", "C", "I", "Q"}
        self.scope = {name: scope[name] for name in outside if name in scope}
        bare = {f.expr for term in [*parsed.lhs, *parsed.rhs] for f in term.factors}
        if absent := sorted(outside & bare):
            raise ValueError(
                f"The formula uses {abridged(absent)}, but the columns are {abridged(columns)}."
            )
        self.levels: dict[Any, list[Any]] = {}
        self.names: list[str] = []
        self.sparse = False

    def learn(self, table: Mapping[Any, Any]) -> tuple[Any, Any]:
        """Remember what the formula finds in the data of the fit. Return its columns and offset."""
        chosen = {name: table[name] for name in self.columns}
        self.levels = {k: v.used_levels() for k, v in chosen.items() if isinstance(v, Categories)}
        computed = [factor.used_levels() for factor in self.computed_factors(table).values()]
        self.sparse = any(len(v) > MANY_LEVELS for v in [*self.levels.values(), *computed])

        matrix = self._evaluate(self.spec, table, self.columns, self.sparse)
        self.spec = matrix.model_spec
        self._require_known_levels(table)
        self.names = [self.spec.column_names[j] for j in self._positions()[0]]
        return self._split(matrix.__wrapped__)

    def transform(self, X: Any) -> Any:
        """The model's columns for new rows: an array or `Blocks`."""
        return self.read(X)[0]

    def read(self, X: Any) -> tuple[Any, Any]:
        """The model's columns for the rows of a frame, and the formula's offset."""
        if not is_frame(X):
            raise TypeError(f"The model is {self.text!r}, so X must be a frame with named columns.")
        frame = open_frame(X)
        return self.encode(read_table(frame, self.columns or list(frame)[:1]))

    def encode(self, table: Mapping[Any, Any]) -> tuple[Any, Any]:
        self._require_known_levels(table)
        # formulaic writes into its specification, which other threads may be reading.
        spec = copy.deepcopy(self.spec)
        return self._split(self._evaluate(spec, table, self.columns, self.sparse).__wrapped__)

    def read_response(self, table: Mapping[Any, Any]) -> Any:
        """The left-hand side. A bare column keeps its labels."""
        if len(self.response) == 1 and (name := self.response[0].factors[0].expr) in table:
            return table[name]
        matrix = self._evaluate(self.response, table, self.response_columns, sparse=False)
        values = np.asarray(matrix.__wrapped__, float)
        states = [state for _, state in matrix.model_spec.encoder_state.values()]
        if states and "categories" in states[0]:
            codes = np.where(values.any(axis=1), values.argmax(axis=1), -1)
            return Categories(codes, states[0]["categories"])
        return values[:, 0] if values.shape[1] == 1 else values

    def computed_factors(self, table: Mapping[Any, Any]) -> dict[str, Categories]:
        """The values of the categorical factors that are not bare columns, such as C(x // 10)."""
        states = getattr(self.spec, "encoder_state", {})
        known = {expr for expr, (_, state) in states.items() if "categories" in state}
        found = {
            factor.expr
            for term in getattr(self.spec, "formula", self.spec)
            for factor in term.factors
            if factor.expr not in table and (factor.expr.startswith("C(") or factor.expr in known)
        }
        if not found:
            return {}
        evaluate = require("formulaic.utils.stateful_transforms").stateful_eval
        scope = self._materializer(table, self.columns, C=unmarked).layered_context
        state = copy.deepcopy(getattr(self.spec, "transform_state", {}))
        with self._explained():
            values = {expr: evaluate(expr, scope, None, state, None) for expr in sorted(found)}
        return {expr: categorise(read_column(v, expr)) for expr, v in values.items()}

    def require_row_by_row(self, table: Mapping[Any, Any]) -> None:
        """Refuse a formula whose value in one row depends on other rows, as center(x) does."""
        half = {name: column[1::2] for name, column in table.items()}
        pairs = [(self.spec, self.columns), (self.response, self.response_columns)]
        for spec, names in pairs if next(iter(half.values())).shape[0] else []:
            whole = self._evaluate(spec, table, names, sparse=True)
            part = self._evaluate(copy.deepcopy(whole.model_spec), half, names, sparse=True)
            change = abs(whole.__wrapped__.tocsr()[1::2] - part.__wrapped__).data
            if any(whole.model_spec.transform_state.values()) or (change > 1e-12).any():
                raise ValueError(
                    f"The formula {self.text!r} has a term that depends on all rows at once, such "
                    "as center, scale, poly, a spline or a mean. On Dask, make its column first."
                )

    def _require_known_levels(self, table: Mapping[Any, Any]) -> None:
        # formulaic would take an unknown or missing level for the first one.
        for expr, factor in self.computed_factors(table).items():
            if expr in self.spec.encoder_state:
                factor.codes_in(self.spec.encoder_state[expr][1]["categories"], expr)

    def _evaluate(self, spec: Any, table: Mapping[Any, Any], names: list[Any], sparse: bool) -> Any:
        materializer = self._materializer(table, names)
        output = "sparse" if sparse else "numpy"
        # A transform that leaves its domain is reported later, with the column and the row.
        with self._explained(), np.errstate(all="ignore"):
            return materializer.get_model_matrix(spec, na_action="ignore", output=output)

    def _materializer(self, table: Mapping[Any, Any], names: list[Any], **extra: Any) -> Any:
        pandas = require("pandas")
        rows = pandas.RangeIndex(next(iter(table.values())).shape[0])
        columns = {name: self._to_pandas(table[name], name) for name in names}
        frame = pandas.DataFrame(columns, index=rows, copy=False)
        scope = self.scope | {"offset": unmarked, "cbind": cbind} | extra
        return require("formulaic.materializers").PandasMaterializer(frame, context=scope)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (require("formulaic.errors").FormulaicError, NameError, SyntaxError) as error:
            raise ValueError(f"The formula {self.text!r} cannot be used: {error}") from error

    def _to_pandas(self, column: Any, name: Any) -> Any:
        if name in self.levels or isinstance(column, Categories):
            levels = self.levels.get(name) or column.used_levels()
            codes = categorise(column).codes_in(levels, describe(name))
            return require("pandas").Categorical.from_codes(codes, levels)
        column = column.toarray()[:, 0] if hasattr(column, "toarray") else column
        if (column != column).any():
            raise bad_value(describe(name), int((column != column).argmax()), np.nan)
        return column

    def _positions(self) -> tuple[list[int], list[int]]:
        """Where the model's columns and the offsets lie in formulaic's matrix."""
        columns, offsets = [], []
        for term, positions in self.spec.term_indices.items():
            if term.degree == 1 and term.factors[0].expr.startswith("offset("):
                offsets += positions
            elif term.degree:
                columns += positions
        return columns, offsets

    def _split(self, matrix: Any) -> tuple[Any, Any]:
        columns, offsets = self._positions()
        total = np.asarray(matrix[:, offsets].sum(axis=1), float).ravel() if offsets else None
        if not self.sparse:
            return np.asarray(matrix[:, columns], float), total
        # Full columns are stored densely, where the fit can centre them without loss.
        full = np.diff(matrix.indptr) > matrix.shape[0] / 2
        runs = [(dense, matrix[:, list(run)]) for dense, run in groupby(columns, full.__getitem__)]
        return Blocks([run.toarray() if dense else run for dense, run in runs]), total

    def __getstate__(self) -> dict[str, Any]:
        modules = {k: v.__name__ for k, v in self.scope.items() if isinstance(v, ModuleType)}
        others = {k: v for k, v in self.scope.items() if k not in modules}
        return vars(self) | {"scope": others, "modules": modules}

    def __setstate__(self, state: dict[str, Any]) -> None:
        modules = {k: importlib.import_module(v) for k, v in state["modules"].items()}
        vars(self).update(state, scope=state["scope"] | modules)


def variables(terms: Any) -> Iterator[str]:
    """The names that the terms use: columns, functions and other variables."""
    for term in terms:
        for factor in term.factors:
            if factor.eval_method.value == "lookup":
                yield factor.expr
            if factor.eval_method.value != "python":
                continue
            quoted = re.findall(r"`([^`]*)`|Q\(['\"](.*?)['\"]\)", factor.expr)
            yield from map("".join, quoted)
            tree = ast.parse(re.sub(r"`[^`]*`", "_", factor.expr).strip())
            yield from (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
