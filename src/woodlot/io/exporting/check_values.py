"""The values with which an export is tried, and the way that a split sends each of them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.core_table import read_features
from woodlot.data.clock import DAY, HOUR, utc_offsets
from woodlot.data.column import Column
from woodlot.data.features import Feature
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.model.ensemble import FoldModel

MISSING, UNSEEN = -1, -2
"""A categorical column's check values are these two and the positions of its categories."""

_LATEST = 9e18
"""The latest time to check, in microseconds. It fits in int64."""
_N_DATES = 20_000
_AWKWARD_DAYS = ["0001-01-01", "1600-03-01", "1900-03-01", "1970-01-01", "2000-03-01", "2101-01-01"]


def check_values(column: Column, thresholds: dict[str, Floats], rng: np.random.Generator) -> Floats:
    """Return a column's values to check: a missing one, then those on and just above thresholds."""
    if column.kind in ("category", "ignored"):
        return np.r_[MISSING, UNSEEN, np.arange(len(column.categories), dtype=float)]
    if column.kind == "boolean":
        return np.array([np.nan, 0.0, 1.0])
    on_number = thresholds.get("number", np.empty(0))
    if column.kind == "number":
        with np.errstate(over="ignore"):
            return np.r_[np.nan, -np.inf, np.inf, 0.0, on_number, np.nextafter(on_number, np.inf)]
    ticks = np.r_[-_LATEST, _LATEST, 0.0, _whole_neighbours(on_number)]
    if thresholds.keys() - {"number"}:
        dates = _dates(on_number, thresholds.get("hour", np.empty(0)), rng)
        if column.calendar_zone:
            starts, offsets = utc_offsets(column.calendar_zone)
            dates -= offsets[starts.searchsorted(dates, "right") - 1]
            dates = np.r_[dates, starts[1:] - 1, starts[1:]]
        ticks = np.r_[ticks, dates]
    return np.r_[np.nan, ticks]


def _whole_neighbours(thresholds: Floats) -> Floats:
    below = np.floor(thresholds[np.abs(thresholds) < _LATEST])
    return np.r_[below, np.ceil(np.nextafter(below, np.inf))]


def _dates(thresholds: Floats, hours: Floats, rng: np.random.Generator) -> Floats:
    """Return days around the thresholds, at times of day on both sides of the `hours`."""
    inner = np.sort(np.r_[thresholds[np.abs(thresholds) < _LATEST / 2], 0.0])
    edges = np.r_[inner[0] - 3000 * DAY, inner, inner[-1] + 3000 * DAY]
    places = rng.uniform(0, len(edges) - 1, _N_DATES)
    days = np.floor(np.interp(places, np.arange(len(edges)), edges) / DAY)
    times = np.r_[0.0, DAY - 1, _whole_neighbours(hours * HOUR)]
    awkward = np.array(_AWKWARD_DAYS, "M8[us]").astype(float)
    return np.r_[days * DAY + rng.choice(times, _N_DATES), awkward, awkward - 1]


def encoded(column: Column, values: Floats) -> Floats:
    """Return check values as the schema would encode them."""
    if column.last_takes_unseen:
        return np.where(values == UNSEEN, column.n_codes - 1, values)
    return np.clip(values, MISSING, column.n_codes - 1) if column.kind == "category" else values


def read(feature: Feature, column: Column, values: Floats) -> Floats:
    """Return the values that the trees see of a column's check values."""
    table = Table((encoded(column, values),), len(values))
    return read_features(table, [replace(feature, column=0)], Schema((column,), False))[0]


def goes_right(fold_model: FoldModel, split: int, readings: Floats) -> NDArray[np.bool_]:
    trees = fold_model.trees
    if fold_model.features[trees.feature[split]].reading == "category":
        # No category has the last code, which a missing value's -1 finds.
        is_listed = np.zeros(1 << 16, bool)
        is_listed[trees.categories_of(split)] = True
        return is_listed[readings.astype(np.intp)] == bool(trees.missing_left[split])
    if trees.missing_left[split]:
        return readings > trees.threshold[split]
    return ~(readings <= trees.threshold[split])
