"""Summary tables that show themselves in a terminal and in a notebook."""

from collections.abc import Iterable, Sequence


class Table:
    """A title, lines of facts, a grid of formatted cells, and notes. All of it is plain text."""

    def __init__(
        self,
        title: str,
        header: Sequence[str],
        rows: Iterable[Sequence[str]],
        *,
        facts: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self.title = title
        self.header = list(header)
        self.rows = [list(row) for row in rows]
        self.facts = list(facts)
        self.notes = list(notes)

    def __repr__(self) -> str:
        grid = [self.header, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*grid, strict=True))
        lines = [
            "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
            for label, *cells in grid
        ]
        rule = "-" * (first + sum(widths) + 2 * len(widths))
        parts = [self.title, *self.facts, "", lines[0], rule, *lines[1:], rule, *self.notes]
        return "\n".join(parts)

    def __contains__(self, text: str) -> bool:
        return text in repr(self)

    def _repr_html_(self) -> str:
        from html import escape

        def tagged(tag: str, texts: Iterable[str]) -> str:
            return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

        body = "".join(
            f"<tr>{tagged('th', row[:1])}{tagged('td', row[1:])}</tr>" for row in self.rows
        )
        # The classes keep MathJax from typesetting a name that holds dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore">{tagged("strong", [self.title])}'
            f"{tagged('div', self.facts)}<table><thead><tr>{tagged('th', self.header)}</tr></thead>"
            f"<tbody>{body}</tbody></table>{tagged('div', self.notes)}</div>"
        )
