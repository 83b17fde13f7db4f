"""Terms of a formula, evaluated by formulaic on columns that have already been read.

Only plain values are kept, so that a pickle does not depend on formulaic's classes. Its
specification is built from them for each evaluation.
"""

import ast
import copy
import importlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from fastopt.extras import require
from fastopt.models.data.columns import (
    Categories,
    Text,
    abridged,
    bad_value,
    categorise,
    describe,
    read_column,
)

# The terms are built sparse when one of their factors has more levels than this.
MANY_LEVELS = 16

# A term is a product of factors: each one's text, and "lookup", "python" or "literal".
Term = tuple[tuple[str, str], ...]


def unmarked(values: Any, *args: Any, **kwargs: Any) -> Any:
    return values


def cbind(*columns: Any) -> np.ndarray:
    return np.column_stack(columns)


class Terms:
    """Some terms, with what they found in the data of the fit.

    `levels` are those of the categorical columns, and `categories` those of the categorical
    factors. `transforms` holds means and knots. `names` lists the columns that each term gives.
    `text` lists the columns that a function takes as text: a categorical one would map to another.
    """

    text: Sequence[Any] = ()

    def __init__(self, terms: list[Term], columns: list[Any], scope: Mapping[str, Any]) -> None:
        self.terms = terms
        used = set(variables(terms))
        self.columns = [name for name in columns if name in used]
        # As in R, a function or constant inside a term is looked up where the call was made.
        outside = used - {*columns, "C", "I", "Q", "cbind", "offset"}
        self.scope = {name: scope[name] for name in outside if name in scope}
        self.levels: dict[Any, list[Any]] = {}
        self.categories: dict[str, list[Any]] = {}
        self.transforms: dict[str, Any] = {}
        self.names: list[list[str]] = []
        self.sparse = False

    def learn(self, table: Mapping[Any, Any]) -> Any:
        """Remember what the terms find in the data of the fit, and return their matrix."""
        chosen = {name: table[name] for name in self.columns}
        self.levels = {k: v.used_levels() for k, v in chosen.items() if isinstance(v, Categories)}
        called = set(variables([f for f in t if is_computed(*f)] for t in self.terms))
        self.text = [k for k, v in chosen.items() if isinstance(v, Text) and k in called]
        computed = [factor.used_levels() for factor in self.computed_factors(table).values()]
        self.sparse = any(len(v) > MANY_LEVELS for v in [*self.levels.values(), *computed])
        matrix, learnt = self.evaluate(table)
        vars(self).update(learnt)
        self._require_known_levels(table)
        return matrix

    def encode(self, table: Mapping[Any, Any]) -> Any:
        self._require_known_levels(table)
        matrix, learnt = self.evaluate(table)
        for before, now in zip(self.names, learnt["names"], strict=True):
            if now != before:
                raise ValueError(
                    f"A term of the formula gave the columns {abridged(before)} in the fit, but "
                    f"now gives {abridged(now)}. Check the types of the data."
                )
        return matrix

    def evaluate(self, table: Mapping[Any, Any]) -> tuple[Any, dict[str, Any]]:
        """The matrix, and the `categories`, `transforms` and `names` that go with it."""
        materializer, spec = self._materializer(table), self._specification()
        output = "sparse" if self.sparse else "numpy"
        # A transform that leaves its domain is reported later, with the column and the row.
        with explained(), np.errstate(all="ignore"):
            matrix = materializer.get_model_matrix(spec, na_action="ignore", output=output)
        values, spec = matrix.__wrapped__, matrix.model_spec
        states = {expr: state for expr, (_, state) in spec.encoder_state.items()}
        learnt = {
            "categories": {k: v["categories"] for k, v in states.items() if "categories" in v},
            "transforms": spec.transform_state,
            "names": [list(term.columns) for term in spec.structure],
        }
        return values if self.sparse else np.asarray(values, float), learnt

    def computed_factors(self, table: Mapping[Any, Any]) -> dict[str, Categories]:
        """The values of the categorical factors that are not bare columns, such as C(x // 10)."""
        factors = {expr for term in self.terms for expr, _ in term if expr not in table}
        found = sorted(k for k in factors if k.startswith("C(") or k in self.categories)
        if not found:
            return {}
        evaluate = require("formulaic.utils.stateful_transforms").stateful_eval
        scope = self._materializer(table, C=unmarked).layered_context
        state = copy.deepcopy(self.transforms)
        with explained():
            values = {expr: evaluate(expr, scope, None, state, None) for expr in found}
        return {expr: categorise(read_column(v, expr)) for expr, v in values.items()}

    def is_row_by_row(self, table: Mapping[Any, Any]) -> bool:
        """Whether no value depends on other rows, as those of center(x) or x - x.mean() do."""
        whole, learnt = self.evaluate(table)
        if any(learnt["transforms"].values()):
            return False
        if whole.shape[0] < 2:
            return True
        taught = copy.copy(self)
        vars(taught).update(learnt)
        half = taught.evaluate({name: column[1::2] for name, column in table.items()})[0]
        return not (abs(whole[1::2] - half) > 1e-12).sum()

    def _require_known_levels(self, table: Mapping[Any, Any]) -> None:
        # formulaic would take an unknown or missing level for the first one.
        for expr, factor in self.computed_factors(table).items():
            if expr in self.categories:
                factor.codes_in(self.categories[expr], expr)

    def _specification(self) -> Any:
        formulaic, types = require("formulaic"), require("formulaic.parser.types")
        terms = [
            types.Term(types.Factor(expr, eval_method=method) for expr, method in term)
            for term in self.terms
        ]
        kind = types.Factor.Kind.CATEGORICAL
        return formulaic.ModelSpec(
            formulaic.SimpleFormula(terms, _ordering="none"),
            # formulaic writes into these states, and other threads may be reading ours.
            transform_state=copy.deepcopy(self.transforms),
            encoder_state={k: (kind, {"categories": v}) for k, v in self.categories.items()},
        )

    def _materializer(self, table: Mapping[Any, Any], **extra: Any) -> Any:
        pandas = require("pandas")
        rows = pandas.RangeIndex(next(iter(table.values())).shape[0])
        measured = set(variables([f for f in term if f[0][:2] != "C("] for term in self.terms))
        columns = {k: self._to_pandas(table[k], k, k in measured) for k in self.columns}
        frame = pandas.DataFrame(columns, index=rows, copy=False)
        scope = self.scope | {"offset": unmarked, "cbind": cbind} | extra
        return require("formulaic.materializers").PandasMaterializer(frame, context=scope)

    def _to_pandas(self, column: Any, name: Any, measured: bool) -> Any:
        if name in self.levels or isinstance(column, Categories):
            levels = self.levels.get(name) or column.used_levels()
            codes = categorise(column).codes_in(levels, describe(name))
            values = require("pandas").Categorical.from_codes(codes, levels)
            return require("pandas").Series(values, dtype=object) if name in self.text else values
        column = column.toarray()[:, 0] if hasattr(column, "toarray") else column
        if (column != column).any():
            raise bad_value(describe(name), int((column != column).argmax()), np.nan)
        # A term computes in its columns' type, where an int8 wraps and its logarithm has 3 digits.
        # Whole numbers that serve only inside C(…) stay whole, as they name its levels.
        if column.dtype.kind in ("fiu" if measured else ""):
            return column.astype(float, copy=False)
        return column.astype(np.int64) if column.dtype.char in "bBhHiI" else column

    def __getstate__(self) -> dict[str, Any]:
        modules = {k: v.__name__ for k, v in self.scope.items() if isinstance(v, ModuleType)}
        others = {k: v for k, v in self.scope.items() if k not in modules}
        return vars(self) | {"scope": (others, modules)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        others, modules = state["scope"]
        scope = others | {name: importlib.import_module(path) for name, path in modules.items()}
        vars(self).update(state, scope=scope)


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (require("formulaic.errors").FormulaicError, NameError, SyntaxError) as error:
        hint = " Write a power with **, not ^." * ("xor" in str(error))
        raise ValueError(f"The formula cannot be used: {error}{hint}") from error


def is_computed(expr: str, method: str) -> bool:
    """Whether a factor does more than name a column and its contrasts."""
    return method == "python" and not re.match(r"C\([\w`]+[,)]", expr)


def variables(terms: Iterable[Iterable[tuple[str, str]]]) -> Iterator[str]:
    """The names that the terms use: columns, functions and other variables."""
    for term in terms:
        for expr, method in term:
            if method == "lookup":
                yield expr
            if method != "python":
                continue
            quoted = re.findall(r"`([^`]*)`|Q\(['\"](.*?)['\"]\)", expr)
            yield from map("".join, quoted)
            tree = ast.parse(re.sub(r"`[^`]*`", "_", expr).strip())
            yield from (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
