"""The values that partial dependence tries for a column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.features import contains
from woodlot.data.table import Table
from woodlot.inspection.arguments import (
    EncodedColumn,
    columns_in_use,
    copy_columns,
    find_column,
    read_columns,
    some_rows,
)
from woodlot.inspection.explain.words import informative_words, with_word
from woodlot.inspection.printing.formatting import cell_text, value_of
from woodlot.model.ensemble import Model

_ROWS_TO_CHOOSE = 20_000
"""The rough number of predictions that are spent on finding the categories that matter."""
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Point:
    value: Any
    label: str
    cells: Callable[[], EncodedColumn]
    """A function that returns the sample's column with this value in every row."""
    is_missing: bool = False


def points_of(predictor: Predictor, table: Table, sample: Table, j: int, most: int) -> list[Point]:
    """Return the values of column j to try. The last is missing if any row of the table is."""
    model = predictor.model
    column = model.schema.columns[j]
    if column.kind == "text":
        texts = sample.words(j)
        words = informative_words(model, j, table.words(j))[: most - 1].tolist()
        terms, with_term = column.words, partial(with_word, model, j, texts)
        added = (Point(terms[k], contains(terms[k]), partial(with_term, k)) for k in words)
        return [Point(None, "as written", lambda: texts), *added]

    cells = read_columns(model, table, [j])[j]
    missing = cells < 0 if column.kind == "category" else np.isnan(cells)
    known = cells[~missing & np.isfinite(cells)]
    if not len(known):
        raise ValueError(
            f"Column {column.name!r} has no value in X to try: all are missing or inf."
        )
    if column.kind == "category":
        values = _categories(predictor, sample, j, known, most)
    else:
        values = _spaced(known, most)
    filled = partial(np.full, sample.n_rows)
    points = [Point(value_of(column, v), cell_text(column, v), partial(filled, v)) for v in values]
    if missing.any():
        points.append(Point(None, "missing", partial(filled, cells[missing][0]), is_missing=True))
    return points


def column_position(model: Model, column: Any) -> int:
    schema, j = model.schema, find_column(model, column)
    if schema.columns[j].kind == "ignored":
        raise ValueError(f"The model ignores the column {schema.names[j]!r}, so it has no effect.")
    return j


def _spaced(cells: Floats, most: int) -> list[float]:
    """Return spaced values that occur, so that a count stays whole and a date stays a date."""
    values = np.unique(cells)
    if len(values) > most:
        shares = np.linspace(0.01, 0.99, most)
        quantiles = np.unique(np.quantile(cells, shares, method="nearest"))
        # A value that fills most rows also fills most quantiles.
        is_crowded = 2 * len(quantiles) < most
        spaced = values[np.linspace(0, len(values) - 1, most).astype(int)]
        values = spaced if is_crowded else quantiles
    return values.tolist()


def _categories(
    predictor: Predictor, sample: Table, j: int, cells: Floats, most: int
) -> list[float]:
    """Return the commonest category, and those that add most to the variance of the effect."""
    codes, counts = np.unique(cells, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    codes, counts = codes[order], counts[order]
    if len(codes) <= most:
        return codes.tolist()
    few = sample.take(some_rows(sample, max(2, _ROWS_TO_CHOOSE // len(codes))))
    used = {j, *columns_in_use(predictor.model), *predictor.model.schema.word_numbers}
    step = max(1, _CELLS_AT_ONCE // (few.n_rows * len(used)))
    blocks = np.split(codes, range(step, len(codes), step))
    effects = np.vstack([_means(predictor, few, used, j, block) for block in blocks])
    parts = counts[:, None] * (effects - np.average(effects, axis=0, weights=counts)) ** 2
    parts = predictor.model.task.in_common_unit(parts)
    chosen = 1 + np.argsort(-parts[1:].sum(axis=1), kind="stable")[: most - 1]
    return codes[np.r_[0, np.sort(chosen)]].tolist()


def _means(predictor: Predictor, rows: Table, used: set[int], j: int, codes: Floats) -> Floats:
    """Return the mean prediction by code and output, from one copy of the rows for each code."""
    copies = np.tile(np.arange(rows.n_rows), len(codes))
    columns = [
        cells.take(copies) if k in used else np.broadcast_to(np.nan, len(copies))
        for k, cells in enumerate(copy_columns(predictor.model, rows, sorted(used)))
    ]
    columns[j] = np.repeat(codes, rows.n_rows)
    offset = None if rows.offset is None else rows.offset[copies]
    answers = predictor.link(predictor.scores(Table(tuple(columns), len(copies), offset=offset)))
    return answers.reshape(len(codes), rows.n_rows, -1).mean(axis=1)
