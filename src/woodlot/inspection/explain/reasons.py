"""For each row, the columns that most raised its score."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.new_categories import new_categories
from woodlot.data.table import Table
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import check_count, find_column, is_whole, read_columns
from woodlot.inspection.explain.adverse_effects import AdverseOutcome
from woodlot.inspection.explain.phrases import Texts, phrase, text_in_words, values_in_words
from woodlot.inspection.printing.abbreviation import short
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted
from woodlot.model.ensemble import Model

if TYPE_CHECKING:
    import polars

_VALUES_AT_ONCE = 1 << 21
_MOST_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(Result):
    """Each row's reasons, the strongest first. `result[i]` is a tuple of row i's phrases.

    The arrays are by row and rank. Where a row has fewer reasons, the rest are None or NaN.

    Attributes
    ----------
    subject
        What each reason did, such as "raised the chance of bad".
    phrases
        The reasons in words, such as "income is 12000" or "employer is missing".
    columns
        The name that each reason's column had in training.
    values
        The row's value in that column, as text. It is None if the value is missing.
    effects
        How far the column moved the raw score in the adverse direction. Each is above 0.
    """

    subject: str
    phrases: NDArray[np.object_]
    columns: NDArray[np.object_]
    values: NDArray[np.object_]
    effects: Floats

    def __post_init__(self) -> None:
        for array in (self.phrases, self.columns, self.values, self.effects):
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.phrases)

    def __getitem__(self, row: int) -> tuple[str, ...]:
        if not is_whole(row):
            raise TypeError(f"Reasons are found by one row's position, not by {row!r:.60}.")
        return tuple(filter(None, self.phrases[row]))

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        return map(self.__getitem__, range(len(self)))

    def to_frame(self) -> polars.DataFrame:
        """Return a table with a row for each row of X.

        Its columns are `reason_1`, `column_1`, `value_1` and `effect_1`, and so on for each rank.
        """
        import polars as pl

        texts = {"reason": self.phrases, "column": self.columns, "value": self.values}
        columns: list[pl.Series] = []
        for k, effects in enumerate(self.effects.T):
            columns += (
                pl.Series(f"{name}_{k + 1}", cells[:, k].tolist(), pl.String)
                for name, cells in texts.items()
            )
            columns.append(pl.Series(f"effect_{k + 1}", effects, nan_to_null=True))
        return pl.DataFrame(columns)

    def _blocks(self) -> Sequence[Block]:
        title = f"What most {short(self.subject, 120)}, for {counted(len(self), 'row')}."
        lines = [
            ("" if rank else str(row + 1), short(text, 120))
            for row in range(min(len(self), _MOST_ROWS_SHOWN))
            for rank, text in enumerate(self[row] or ["(no column did)"])
        ]
        if not lines:
            return [title]
        blocks: list[Block] = [title, Grid(("row", "reasons, the strongest first"), lines, "rl")]
        if len(self) > _MOST_ROWS_SHOWN:
            blocks.append(f"These are the first {_MOST_ROWS_SHOWN} rows. to_frame() has them all.")
        return blocks


def reasons(
    model: Estimator,
    X: Any,
    n: int = 4,
    *,
    adverse: Any = None,
    names: Mapping[Any, str] | None = None,
    output: Any = None,
    offset: Any = None,
) -> Reasons:
    """Find the columns that most raised each row's score, and put them in words.

    A column is a reason if its SHAP value moves the row toward the adverse outcome, compared with
    the average training row. So a row's reasons do not depend on the other rows of X.

    Parameters
    ----------
    model
        A fitted Woodlot estimator. For a median of trees, the reasons are those of their mean.
    X
        The rows to give reasons for.
    n
        The most reasons for a row. It gets fewer if fewer columns raised its score.
    adverse
        The outcome that the reasons are for. For a classifier it is a class: by default the second
        of two, or with more, each row's predicted class. For any other model it is "high", the
        default, or "low".
    names
        A dict from some columns' names to the words that the phrases use for them.
    output
        For a model of several targets, labels or quantiles, the one that the reasons are for.
    offset
        For a model that was fitted with one. By default, the column that `fit` was given. An
        offset is never a reason.
    """
    predictor = predictor_of(model)
    fitted, schema = predictor.model, predictor.model.schema
    check_count("n", n)
    outcome, friendly = AdverseOutcome.of(predictor, adverse, output), _read_names(fitted, names)
    table = predictor.encode(X, offset, checks_batch=True)
    shape = table.n_rows, min(int(n), len(schema.columns))
    positions, effects, numbers = np.empty(shape, np.intp), np.empty(shape), np.empty(shape)
    step = max(1, _VALUES_AT_ONCE // (len(schema.columns) * fitted.n_outputs))
    for start in range(0, table.n_rows, step):
        rows = np.arange(start, min(start + step, table.n_rows))
        positions[rows], effects[rows] = _strongest(outcome.effects(table.take(rows)), shape[1])
        numbers[rows] = _numbers_at(fitted, table.take(rows), positions[rows])

    phrases, columns, values = (np.full(shape, None, object) for _ in range(3))
    for j, places in _places_by_column(positions):
        column = schema.columns[j]
        texts, are_new = _cells(fitted, X, table, j, places[0], numbers[places])
        cells = list(zip(texts.tolist(), are_new.tolist(), strict=True))
        said = {cell: phrase(friendly.get(j, column.name), column, *cell) for cell in set(cells)}
        phrases[places] = np.array([said[cell] for cell in cells], object)
        columns[places], values[places] = column.name, texts
    return Reasons(outcome.subject, phrases, columns, values, effects)


def _read_names(model: Model, names: Any) -> dict[int, str]:
    """Return the user's words for some columns, by the columns' positions."""
    if names is None:
        return {}
    if not isinstance(names, Mapping) or not all(
        isinstance(words, str) and words.strip() for words in names.values()
    ):
        raise ValueError(
            f"names must be a dict from a column's name to the words for it, not {names!r:.80}."
        )
    return {find_column(model, column): words for column, words in names.items()}


def _strongest(effects: Floats, n: int) -> tuple[NDArray[np.intp], Floats]:
    """Return each row's n highest effects with their columns, or -1 and NaN if not above 0."""
    raising = np.flatnonzero((effects > 0).any(axis=0))
    order = raising[np.argsort(-effects[:, raising], axis=1, kind="stable")[:, :n]]
    positions, highest = np.full((len(effects), n), -1), np.zeros((len(effects), n))
    positions[:, : order.shape[1]] = order
    highest[:, : order.shape[1]] = np.take_along_axis(effects, order, axis=1)
    return np.where(highest > 0, positions, -1), np.where(highest > 0, highest, np.nan)


def _places_by_column(positions: NDArray[np.intp]) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Yield each column that is a reason, with the rows and the ranks at which it is one."""
    order = np.argsort(positions, axis=None, kind="stable")
    columns, starts = np.unique(positions.ravel()[order], return_index=True)
    for j, places in zip(columns.tolist(), np.split(order, starts)[1:], strict=True):
        if j >= 0:
            yield j, np.unravel_index(places, positions.shape)


def _numbers_at(model: Model, table: Table, positions: NDArray[np.intp]) -> Floats:
    """Return each row's encoded values in the columns at these positions."""
    numbers, by_column = np.full(positions.shape, np.nan), dict(_places_by_column(positions))
    columns = read_columns(model, table, list(by_column))
    for j, places in by_column.items():
        numbers[places] = columns[j][places[0]]
    return numbers


def _cells(
    model: Model, X: Any, table: Table, j: int, rows: NDArray[np.intp], numbers: Floats
) -> tuple[Texts, NDArray[np.bool_]]:
    """Return some rows' values in one column as text, and mark the categories that are new."""
    column, are_new = model.schema.columns[j], np.zeros(len(rows), np.bool_)
    if column.kind == "text":
        return np.array([text_in_words(table.text(j, r)) for r in rows.tolist()], object), are_new
    texts = values_in_words(column, numbers)
    if column.kind == "category" and (column.last_takes_unseen or (numbers < 0).any()):
        new = new_categories(model, X, [j])[j][rows]
        are_new = np.array([name is not None for name in new.tolist()])
        texts[are_new] = new[are_new]
    return texts, are_new
