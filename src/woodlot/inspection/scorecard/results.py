"""The result of `scorecard`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, product
from typing import TYPE_CHECKING, Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.core_table import read_features
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.inspection.printing.abbreviation import percent, rounded
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted, listed, number_text
from woodlot.inspection.printing.strict_json import plain
from woodlot.inspection.scorecard.labels import Label
from woodlot.model.axes import Axis, Cells, Ranges
from woodlot.model.ensemble import Model

if TYPE_CHECKING:
    import polars

_BASE, _OTHERWISE = "(base)", "any other"
_MOST_PRINTED_CATEGORIES = 12
_LONGEST_WRITTEN = 16_000
"""The most characters in a written list of categories. A sheet's cell may count each twice."""


@dataclass(frozen=True, eq=False)
class Term:
    """The part of a scorecard for one column, or for a pair. Each row gets one of its entries.

    Attributes
    ----------
    columns
        The name of the column, or of the two. A part of a column is named as in "date (month)".
    points
        The points, with an axis for each column's labels, and a last one for the raw scores.
    shares
        The share of the rows that each entry has, or NaN where that is not known.
    """

    columns: tuple[str, ...]
    points: Floats
    shares: Floats
    _axes: tuple[Axis, ...] = field(repr=False)
    _labels: tuple[Sequence[Label], ...] = field(repr=False)

    @property
    def labels(self) -> tuple[list[str], ...]:
        """For each column, its ranges or groups of categories, after the missing values."""
        return tuple([", ".join(label) for label in labels] for labels in self._labels)

    @property
    def name(self) -> str:
        """The column's name, or the two names with × between them."""
        return " × ".join(self.columns)

    def _cells(self) -> Iterator[tuple[int, ...]]:
        """Yield the cells that a value can fall in, with the missing values last on each axis."""
        by_axis = ([*range(1, len(labels)), 0] for labels in self._labels)
        for cell in product(*by_axis):
            if all(labels[k] for labels, k in zip(self._labels, cell, strict=True)):
                yield cell


@dataclass(frozen=True)
class _Line:
    columns: tuple[str, ...]
    labels: tuple[Label, ...]
    limits: tuple[float | None, ...]
    """For each column of plain numbers, the exact limits that its range is over and up to."""
    points: Floats
    share: float


@dataclass(frozen=True, eq=False, repr=False)
class Scorecard(Result):
    """A model as a table. A row's total is the base, plus the points of one line from each term.

    Attributes
    ----------
    base
        The points that every row starts with, for each raw score.
    terms
        The single columns and then the pairs, each from the one whose points vary the most.
    outputs
        The names of the classes, targets or quantiles, if there is a raw score for each.
    meaning
        What the total stands for, in a sentence.
    """

    base: Floats
    terms: tuple[Term, ...]
    outputs: tuple[str, ...]
    meaning: str
    _predictor: Predictor = field(repr=False)
    _scale: tuple[float, float] = field(default=(0.0, 1.0), repr=False)
    """The total at a raw score of 0, and the points for each unit of the raw score."""
    _decimals: int | None = field(default=None, repr=False)

    def predict_points(self, X: Any) -> Floats:
        """Add up the table for each row. With several raw scores, there is a column for each."""
        table = self._predictor.encode_features(X)
        totals = np.tile(self.base, (table.n_rows, 1))
        for term in self.terms:
            totals += term.points[cells_of_rows(self._predictor.model, term._axes, table)]
        return totals if self.outputs else totals[:, 0]

    def predict_raw(self, X: Any) -> Floats:
        """Add up the table for each row, and undo any scaling of the points.

        Unless the points were rounded, this is the model's raw score, without any offset.
        """
        origin, unit = self._scale
        return (self.predict_points(X) - origin) / unit

    def to_frame(self) -> polars.DataFrame:
        """Return a table with a row for each line, of which the first is the base.

        `values` is a range or a list of categories. For a column of numbers, `over` and `up_to`
        are the range's limits to the last bit. A card with pairs has the same for a second column.
        """
        return self._frame(list(self._lines()))

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that strict JSON can hold."""
        return plain({"meaning": self.meaning, "lines": self.to_frame().to_dicts()})

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write `to_frame()` as a file whose name ends in .xlsx, .csv or .parquet.

        The base's line also says what the total means. A list of categories that is too long for a
        sheet's cell goes on in further lines, which have the same points and no share.
        """
        from woodlot.io.tables.write import write_table
        from woodlot.model.atomic import refuse_model_path

        refuse_model_path(path)
        base, *others = self._lines()
        base = replace(base, labels=((self.meaning,),))
        write_table(
            self._frame([base, *(part for line in others for part in _in_parts(line))]), path
        )

    def _lines(self) -> Iterator[_Line]:
        yield _Line((_BASE,), ((),), (), self.base, 1.0)
        model = self._predictor.model
        for term in self.terms:
            empty = []
            for cell in term._cells():
                if len(cell) == 2 and not term.points[cell].any():
                    empty.append(cell)
                    continue
                labels = tuple(labels[k] for labels, k in zip(term._labels, cell, strict=True))
                limits = [_limits(model, *each) for each in zip(term._axes, cell, strict=True)]
                yield _Line(
                    term.columns, labels, sum(limits, ()), term.points[cell], term.shares[cell]
                )
            if empty:
                share = sum(term.shares[cell] for cell in empty)
                yield _Line(term.columns, ((_OTHERWISE,),) * 2, (), term.points[empty[0]], share)

    def _frame(self, lines: Sequence[_Line]) -> polars.DataFrame:
        import polars

        n_sides = max(len(line.columns) for line in lines)
        types: dict[str, type] = {}
        for prefix in ("", "second_")[:n_sides]:
            types |= {f"{prefix}column": str, f"{prefix}values": str}
        types |= dict.fromkeys([*self._points_names(), "share"], float)
        for prefix in ("", "second_")[:n_sides]:
            types |= {f"{prefix}over": float, f"{prefix}up_to": float}

        def row(line: _Line) -> list[Any]:
            sides = zip(line.columns, map(", ".join, line.labels), strict=True)
            texts, blanks = [text for side in sides for text in side], [None] * 2 * n_sides
            figures = [*line.points.tolist(), None if np.isnan(line.share) else float(line.share)]
            return [
                *texts,
                *blanks[len(texts) :],
                *figures,
                *line.limits,
                *blanks[len(line.limits) :],
            ]

        return polars.DataFrame(list(map(row, lines)), types, orient="row")

    def _points_names(self) -> list[str]:
        return [f"points_{name}" for name in self.outputs] or ["points"]

    def _blocks(self) -> Sequence[Block]:
        largest = max((np.abs(term.points).max() for term in self.terms), default=1.0)
        points_text = (
            partial(rounded, like=largest / 100) if self._decimals is None else number_text
        )
        rows = []
        for columns, lines in groupby(self._lines(), lambda line: line.columns):
            for number, line in enumerate(lines):
                name = "" if number else " × ".join(columns)
                texts = (listed(label, _MOST_PRINTED_CATEGORIES) for label in line.labels)
                share = "" if np.isnan(line.share) else percent(line.share)
                rows.append([name, " × ".join(texts), *map(points_text, line.points), share])
        labels = (label for term in self.terms for side in term._labels for label in side)
        is_cut = any(len(label) > _MOST_PRINTED_CATEGORIES for label in labels)
        header = ["Column", "Values", *(self.outputs or ["Points"]), "Rows"]
        return [
            f"A scorecard of {counted(len(self.terms), 'term')} in {counted(len(rows), 'line')}. "
            f"Add to the base the points of one line from each term. {self.meaning}",
            Grid(header, rows, "ll" + "r" * (len(header) - 2)),
            *["Long lists of categories are cut short here. A written scorecard has them all."]
            * is_cut,
        ]


def cells_of_rows(model: Model, axes: Sequence[Axis], table: Table) -> tuple[Cells, ...]:
    """Return each row's cell on each of a term's axes."""
    features = [model.fold_models[0].features[axis.feature] for axis in axes]
    values = read_features(table, features, model.schema)
    return tuple(axis.cells_of(each) for axis, each in zip(axes, values, strict=True))


def _limits(model: Model, axis: Axis, cell: int) -> tuple[float | None, ...]:
    feature = model.fold_models[0].features[axis.feature]
    is_plain = feature.reading == "number" and model.schema.columns[feature.column].kind == "number"
    if not (is_plain and cell and isinstance(axis, Ranges)):
        return None, None
    return tuple([None, *axis.cuts.tolist(), None][cell - 1 : cell + 1])


def _in_parts(line: _Line) -> Iterator[_Line]:
    """Yield a line, in several parts if its first column has a very long list of categories."""
    first, *others = line.labels
    ends = np.cumsum([len(name) + 2 for name in first])
    starts = np.unique(ends // (_LONGEST_WRITTEN // 2), return_index=True)[1].tolist()
    for start, end in zip(starts, [*starts[1:], len(first)], strict=True):
        share = np.nan if start else line.share
        yield replace(line, labels=(first[start:end], *others), share=share)
