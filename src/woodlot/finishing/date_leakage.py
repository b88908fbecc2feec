"""Noticing a model that depends on a date in a way that only random folds reward.

A validation row then has training rows from the days around it, which a later row will not have.
"""

from dataclasses import replace

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.keys import draw_below
from woodlot.data.clock import DAY
from woodlot.data.lazy_tuple import special_items
from woodlot.data.reading.source import canonical_csc
from woodlot.data.table import Table
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import Model
from woodlot.tuning.method import Validated

_MOST_DATES = 3
_LEAST_RISE = 0.03
_LEAST_STANDARD_ERRORS = 3.5
_MOST_ROWS = 5_000
_TWO_YEARS = 2 * 365 * DAY


def rewarded_date(model: Model, trained: Validated) -> int | None:
    """Return the feature that holds such a date itself, if there is one."""
    features, columns = trained.data.matrix.features, model.schema.columns
    dates = [
        j
        for j, feature in special_items(features)
        if feature.reading == "number" and columns[feature.column].kind == "datetime"
    ]
    if not dates:
        return None
    gains = model.gain_by_column()
    dates = sorted(dates, key=lambda j: -gains[features[j].column])[:_MOST_DATES]
    used = (j for j in dates if gains[features[j].column] > 0)
    return next((j for j in used if _depends_on(model, trained, j)), None)


def date_warning(name: str) -> str:
    return (
        f"The model leans on the date {name!r}, and its validation score is for rows among the "
        f"same dates. If it is to predict later rows, pass time={name!r}, which trains and scores "
        "it for them. If not, an explicit cv silences this."
    )


def _depends_on(model: Model, trained: Validated, date: int) -> bool:
    """Tell whether held-out rows are clearly worse predicted when they swap dates with each other.

    They keep whatever recurs, as a later row would: the weekday, the hour, and in a table of
    several years the season.
    """
    data = trained.learnt
    column, bounds = data.matrix.features[date].column, data.matrix.bins[date].bounds
    swapped = {"number"}
    if not (len(bounds) and np.ptp(bounds) > _TWO_YEARS):
        swapped |= {"month", "day", "day_of_year"}
    before: list[Floats] = []
    after: list[Floats] = []
    for held_out in trained.held_out_rows(model, _MOST_ROWS):
        binned, targets = held_out.predictor, data.targets.take(held_out.rows)
        table = binned.table(held_out.rows)
        parts = [
            j for j, f in enumerate(binned.features) if f.column == column and f.reading in swapped
        ]
        for errors, rows in ((before, table), (after, _with_swaps(data, table, parts))):
            scores = targets.plus_offset(held_out.scores(rows))
            squares = targets.squared_errors(binned.predictor.link(scores))
            errors.append(data.communicator.concatenate(squares[~np.isnan(squares)]))
    rises = np.concatenate([[], *after]) - np.concatenate([[], *before])
    if not len(rises):
        return False
    least = max(
        _LEAST_RISE * np.concatenate(before).mean(),
        _LEAST_STANDARD_ERRORS * rises.std() / np.sqrt(len(rises)),
    )
    return bool(rises.mean() > least)


def _with_swaps(data: Dataset, table: Table, columns: list[int]) -> Table:
    if isinstance(table.values, tuple):
        values = (_swapped(data, v) if j in columns else v for j, v in enumerate(table.values))
        return replace(table, values=tuple(values))
    cells = table.values[table.rows].tolil()
    for j in columns:
        cells[:, [j]] = _swapped(data, cells[:, [j]].toarray())
    return Table(canonical_csc(cells.tocsc()), table.n_rows)


def _swapped(data: Dataset, values: Floats) -> Floats:
    """Give each of this worker's rows the value of any worker's row, the same in every call."""
    communicator = data.communicator
    gathered = communicator.concatenate(values)
    before = communicator.count_before(len(values))
    return gathered[draw_below(0, before + np.arange(len(values)), max(1, len(gathered)))]
