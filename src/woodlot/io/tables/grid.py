"""A file's cells before they are parsed, each traceable to its line."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import polars as pl

from woodlot.data.reading.stored import Frame, ScratchFile, StoredColumn, StoredFrame, as_series
from woodlot.io.tables.errors import Fix, TableError, listed, quoted

GridColumn = pl.Series | StoredColumn


@dataclass(frozen=True, slots=True)
class CellGrid:
    """The data rows of a table, under names that may repeat."""

    source: str
    names: list[str]
    columns: Sequence[GridColumn]
    lines: pl.Series
    unit: str
    """The word that messages use for one of `lines`: "line" or "row"."""
    separator: str | None = None
    """The character between cells, or None unless the file is delimited text."""
    has_header: bool = True
    split_as_text: Callable[[list[str]], Sequence[GridColumn]] | None = None
    """A function that splits a text file or sheet again, for the series with the given names."""
    is_typed: bool = False
    """True if the file stored a type for each column. Otherwise a column is text or numbers."""
    has_row_numbers: bool = False
    """True if the first column has no name and numbers the rows, as pandas and R write it."""
    matrix: Any = None
    """A LIBSVM file's features, which are not among `columns`: a CSR array, by their indices."""
    scratch: ScratchFile | None = None
    """The file for parsed columns, if the table is so large that all its columns stay on disk."""

    def __post_init__(self) -> None:
        for name in self.names:
            if name.startswith("^") and name.endswith("$"):
                problem = f"polars takes the column name {quoted(name)} for a pattern"
                raise TableError(f"{self.source}: {problem}. Rename it, without the ^ or the $.")

    def place(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def cells(self, position: int) -> pl.Series:
        return as_series(self.columns[position])

    def put_away(
        self, parsed: pl.Series, written: pl.Series, column: GridColumn | None
    ) -> GridColumn:
        """Move a large table's parsed column to disk, unless `column` there is the same.

        `written` holds the cells of `column`, from which it was parsed.
        """
        if self.scratch is None:
            return parsed
        if column is not None and parsed.equals(written, check_dtypes=True):
            return column
        return self.scratch.write(parsed)

    def frame_of(self, columns: Mapping[str, GridColumn]) -> Frame:
        """Return a frame of columns that `put_away` gave."""
        if self.scratch is None:
            return pl.DataFrame(dict(columns))
        stored = [cells.alias(name) for name, cells in columns.items()]
        return StoredFrame(cast(list[StoredColumn], stored), self.scratch, len(self.lines))

    def with_text(self, positions: Iterable[int | None]) -> Sequence[GridColumn]:
        """Return the columns, with those at `positions` as text even if they hold numbers."""
        chosen = (self.columns[position] for position in set(positions) if position is not None)
        names = [cells.name for cells in chosen if cells.dtype != pl.String]
        if self.split_as_text is None or not names:
            return self.columns
        text = {cells.name: cells for cells in self.split_as_text(names)}
        return [text.get(cells.name, cells) for cells in self.columns]

    def find(self, wanted: Iterable[str], optional: Iterable[str] = ()) -> dict[str, int]:
        """Find each name's position: as it is spelt, or else in any letter case and spacing."""
        required = dict.fromkeys(wanted)
        asked = required | dict.fromkeys(optional)
        exact, loose = defaultdict(list), defaultdict(list)
        for position, name in enumerate(self.names):
            exact[name].append(position)
            # An imported LightGBM model has underscores where its columns' names had spaces.
            for spelling in {fold(name), fold(name.replace(" ", "_"))} if name not in asked else ():
                loose[spelling].append(position)
        found, taken = {}, set()
        for name in asked:
            positions = exact.get(name) or loose[fold(name)]
            if len(positions) > 1 and name in required:
                numbers = " and ".join(str(position + 1) for position in positions[:5])
                raise TableError(
                    f"{self.source}: columns {numbers} share the name {quoted(name)}. Rename one.",
                    Fix("drop", [name], "to leave them all out"),
                    Fix("header_line", self.lines[0], "if the names are there"),
                )
            if positions and positions[0] not in taken:
                found[name] = positions[0]
                taken.add(positions[0])
        if missing := [name for name in required if name not in found]:
            others = {fold(name): name for at, name in enumerate(self.names) if at not in taken}
            hint = f"It has {listed(self.names)}."
            for near in difflib.get_close_matches(fold(missing[0]), others, n=1):
                hint = f"Is {quoted(others[near])} meant?"
            plural = "s" if len(missing) > 1 else ""
            raise TableError(f"{self.source} lacks the column{plural} {listed(missing)}. {hint}")
        return found


def fold(text: str) -> str:
    """Return a name or category without its letter case and spaces."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def fold_category(text: str) -> str:
    """Fold a category, and remove the full stop that may be typed after a word."""
    return fold(text).removesuffix(".")
