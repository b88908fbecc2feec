"""How a result prints, in a terminal and in a notebook. Users' text stays text in both."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


@dataclass(frozen=True)
class Grid:
    """A table of cells that are already text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str = ""
    """The alignment, as an l or an r for each column. By default only the first is to the left."""

    @classmethod
    def of_columns(cls, columns: Mapping[str, Sequence[str]], align: str = "") -> Grid:
        return cls(list(columns), list(zip(*columns.values(), strict=True)), align)

    def is_left(self, column: int) -> bool:
        return self.align[column] == "l" if self.align else column == 0


Block = str | Grid


class Result:
    """A result that prints its `_blocks`. A subclass is a frozen dataclass with repr=False."""

    def _blocks(self) -> Sequence[Block]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return "\n".join(map(_html, self._blocks()))


def as_text(blocks: Sequence[Block]) -> str:
    return "\n\n".join(printable(b) if isinstance(b, str) else _grid_text(b) for b in blocks)


def printable(text: str) -> str:
    """Spell out a text's control characters, so that none can command the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _grid_text(grid: Grid) -> str:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for j, title in enumerate(grid.header):
        table.add_column(Text(printable(title)), justify="left" if grid.is_left(j) else "right")
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=10_000, color_system=None, force_jupyter=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _html(block: Block) -> str:
    if isinstance(block, str):
        return f'<p class="tex2jax_ignore mathjax_ignore">{escape(block)}</p>'

    def line(tag: str, cells: Sequence[str]) -> str:
        sides = ("left" if block.is_left(j) else "right" for j in range(len(cells)))
        pairs = zip(sides, map(escape, cells), strict=True)
        tags = (f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in pairs)
        return f"<tr>{''.join(tags)}</tr>"

    rows = "".join(line("td", row) for row in block.rows)
    return f'<table class="tex2jax_ignore mathjax_ignore">{line("th", block.header)}{rows}</table>'
