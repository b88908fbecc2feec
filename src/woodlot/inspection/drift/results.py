"""The result of `drift`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from woodlot.inspection.drift.columns import Group
from woodlot.inspection.printing.abbreviation import percent, short
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.printing.strict_json import plain

if TYPE_CHECKING:
    import polars

_MOST_LINES = 20
_FEW_ROWS = 100


@dataclass(frozen=True, eq=False)
class ColumnDrift:
    """How far one column's new values are from those of training.

    Attributes
    ----------
    name
        The column's name.
    drifted
        Whether the change is too large for chance, and large enough to matter.
    distance
        From 0 to 1, the largest change in a share of the rows: those that are missing, new or out
        of range, up to some value, in some category, or with some word.
    importance
        The column's share of the model's gain, as in `feature_importances_`.
    cause
        None unless the column has drifted. It is "another unit", "a shift", "out of range",
        "a single value", "new categories", "other words", "more missing values" or
        "fewer missing values".
    detail
        The figures behind the cause, in words.
    """

    name: str
    drifted: bool
    distance: float
    importance: float
    cause: str | None
    detail: str
    _groups: Sequence[Group] = field(default=(), repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Drift(Result):
    """How far some rows are from a model's training rows, column by column.

    Attributes
    ----------
    drifted
        The names of the columns that stand out, worst first.
    columns
        Every column that was compared. Those that stand out come first, and each part is in
        descending order of distance times importance.
    n_rows
        The number of new rows.
    n_left_out
        The number of columns that the summary lacks: those that the model ignores, and in a wide
        table, those that it uses least.
    ignored
        The names of the columns that `ignore` left out.
    baseline
        What the rows were compared with: "training" or "the reference".
    """

    drifted: list[str]
    columns: list[ColumnDrift]
    n_rows: int
    n_left_out: int
    ignored: list[str]
    baseline: str

    def to_frame(self) -> polars.DataFrame:
        """Return a table with a row for each column that was compared."""
        import polars

        types = {"column": str, "drifted": bool, "distance": float, "importance": float}
        rows = [tuple(line.values()) for line in self._lines()]
        return polars.DataFrame(rows, types | {"cause": str, "detail": str}, orient="row")

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that strict JSON can hold."""
        return plain(vars(self) | {"columns": self._lines()})

    def _lines(self) -> list[dict[str, Any]]:
        return [{k: v for k, v in vars(c).items() if k != "_groups"} for c in self.columns]

    def _blocks(self) -> Sequence[Block]:
        shown = self.columns[: min(len(self.drifted) or 5, _MOST_LINES)]
        cells = {
            "column": [column.name for column in shown],
            "distance": [f"{column.distance:.2f}" for column in shown],
            "importance": [percent(column.importance) for column in shown],
        }
        if self.drifted:
            cells["likely cause"] = [f"{column.cause}: {column.detail}" for column in shown]
        grid = [Grid.of_columns(cells, "lrrl")] if shown else []
        may_be_period = any(
            c.cause == "a single value" or (c.cause == "out of range" and c.distance > 0.5)
            for c in shown
        )
        hint = "To leave out a column that should change, such as a month, use ignore= or --ignore."
        return [headline(self), *grid, *remarks(self, len(shown)), *[hint] * may_be_period]


def headline(result: Drift) -> str:
    rows, n_drifted = counted(result.n_rows, "row"), len(result.drifted)
    if not n_drifted:
        return f"In {rows}, no column stands out from {result.baseline}."
    columns, verb = counted(len(result.columns), "column"), "stands" if n_drifted == 1 else "stand"
    return f"In {rows}, {n_drifted:,} of {columns} {verb} out from {result.baseline}."


def remarks(result: Drift, n_shown: int) -> list[str]:
    """Return what a reader must know besides the first `n_shown` columns."""
    n_more, left_out = len(result.drifted) - n_shown, counted(result.n_left_out, "column")
    said_if = {
        f"And {n_more:,} more.": n_more > 0,
        "With so few rows, only a very large change can stand out.": result.n_rows < _FEW_ROWS,
        f"Not compared: {left_out} that the model uses least or not at all.": result.n_left_out,
        f"Ignored: {short(', '.join(result.ignored), 200)}.": result.ignored,
    }
    return [remark for remark, applies in said_if.items() if applies]
