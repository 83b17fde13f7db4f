"""Warnings for columns that can be fitted as they stand, but look like a file that was misread."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from fastopt.models.data.columns import Text, abridged
from fastopt.status import warn_caller

# The names under which pandas, Arrow and Polars read the row labels that pandas or R wrote.
ROW_LABELS = frozenset({"Unnamed: 0", "__index_level_0__", ""})

# Numbers as spreadsheets show them, and dates.
NUMBER = re.compile(r"[-+−(\s$€£¥]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[%)\s$€£¥]*")
DATE = re.compile(r"\d{1,4}([-/])\d\d?\1\d{1,4}([ T]\d.*)?")

# So many levels are enough to tell what a column holds.
SAMPLED = 40


def doubt_names(columns: Iterable[Any]) -> None:
    for name in ROW_LABELS.intersection(columns):
        warn_caller(
            f"Column {name!r} is fitted as a predictor, but it is named like a file's row labels. "
            "Drop it, or rename it if it is meant."
        )


def doubt_text(column: Any, name: str, may_be_numbers: bool) -> None:
    """Look at the levels of text. Those that the user declared as categories are not in doubt."""
    if not isinstance(column, Text):
        return
    levels = [level for level in column.used_levels() if isinstance(level, str)]
    if doubt := (may_be_numbers and unread_numbers(levels)) or misspelling(levels):
        warn_caller(f"{name} {doubt}. If its levels are meant, give it a categorical type.")


def looks_numeric(level: str) -> bool:
    return bool(NUMBER.fullmatch(level) or DATE.fullmatch(level))


def unread_numbers(levels: list[str]) -> str | None:
    sample = levels[:: 1 + len(levels) // SAMPLED]
    numbers = [level for level in sample if looks_numeric(level)]
    # Any reader would have parsed digits alone, so those were made text on purpose.
    if len(numbers) <= max(1, len(sample) / 2) or all(map(str.isdigit, levels)):
        return None
    others = [level for level in levels if not looks_numeric(level)]
    return (
        f"holds numbers or dates as text, such as {abridged([*others[:1], numbers[-1]])}, so each "
        f"of its {len(levels)} values is fitted as a category. Convert it to numbers, or read "
        "the file with its decimal mark and its marks for missing values"
    )


def misspelling(levels: list[str]) -> str | None:
    seen: dict[str, str] = {}
    for level in levels:
        if not (words := unicodedata.normalize("NFKC", level).casefold().split()):
            return f"has the blank level {level!r}. Make it null if it stands for a missing value"
        plain = "".join(filter(str.isprintable, " ".join(words))).rstrip(".")
        if seen.setdefault(plain, level) != level:
            pair = seen[plain], level
            look_alike = len({unicodedata.normalize("NFC", text) for text in pair}) == 1
            both = " and ".join(map(ascii if look_alike else repr, pair))
            return f"has both {both}, which are fitted as different levels"
    return None
