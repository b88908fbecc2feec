"""Warning of a batch, to predict or to learn from, in which an important column is broken."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from woodlot.backend.core_table import core_features, core_source, read_numbers
from woodlot.backend.new_categories import new_categories
from woodlot.data.features import Feature
from woodlot.data.table import Table
from woodlot.data.warning import warn
from woodlot.model.ensemble import Model
from woodlot.model.summary import ColumnSummary
from woodlot.model.units import unit_factor

FEWEST_ROWS = 10
"""A smaller batch is not checked, since a few rows may be odd by chance."""
HARM_OF_UPDATE = "this update may make the model worse"
_NEARLY_ALL = 0.95
_OFTEN_MISSING = 1 / 3
"""A column with more missing values than this in training may well have a batch of them."""
_IMPORTANT_SHARE, _IMPORTANT_BESIDE_BEST = 0.05, 1 / 3
"""A column is important with this share of the gain, or with this much of the best column's."""


class _Watch:
    """The limits of a model's columns, arranged so that an ordinary batch costs almost nothing."""

    def __init__(self, model: Model) -> None:
        columns, summary = model.schema.columns, model.summary or ()
        self.texts = [s for s in summary if columns[s.column].kind == "text"]
        self.others = [s for s in summary if columns[s.column].kind != "text"]
        features = [Feature(summary.column, "number") for summary in self.others]
        self.features = core_features(features, model.schema)
        limits = np.array([_limits(model, summary) for summary in self.others]).reshape(-1, 2)
        self.lows, self.highs = (np.repeat(limits[:, [side]], 3, axis=1) for side in (0, 1))
        self.important: frozenset[int] | None = None

    def suspects(self, table: Table) -> list[ColumnSummary]:
        """Return the columns that are missing or out of range in two of three rows."""
        found = [s for s in self.texts if not len(table.words(s.column).words)]
        cells, last = np.empty((len(self.others), 3)), table.n_rows - 1
        three_rows = table.take(np.array([0, last // 2, last], np.int64))
        core_source(three_rows).read(self.features, 1, cells)
        is_usual = (cells >= self.lows) & (cells <= self.highs)
        if np.count_nonzero(is_usual) < is_usual.size:
            found += [self.others[k] for k in np.flatnonzero(is_usual.sum(axis=1) < 2)]
        return found

    def is_important(self, model: Model, column: int) -> bool:
        # This reads every split of the model, so it waits until some column is suspect.
        if self.important is None:
            gains = model.gain_by_column()
            least = min(_IMPORTANT_SHARE, _IMPORTANT_BESIDE_BEST * gains.max())
            self.important = frozenset(np.flatnonzero((gains >= least) & (gains > 0)).tolist())
        return column in self.important


_WATCHES: WeakKeyDictionary[Model, _Watch] = WeakKeyDictionary()


def broken_columns(model: Model, table: Table, X: Any = None) -> dict[int, str]:
    """Say which important columns are wholly missing, or almost wholly out of range, and how.

    Without `X`, the table is for a warm start. That has learnt any new categories, and is meant
    to learn a new range, though not a new unit.
    """
    if table.n_rows < FEWEST_ROWS or not model.summary:
        return {}
    watch = _WATCHES.get(model) or _WATCHES.setdefault(model, _Watch(model))
    return {
        summary.column: fault
        for summary in watch.suspects(table)
        if watch.is_important(model, summary.column) and (fault := _fault(model, summary, X, table))
    }


def warn_of_broken_columns(model: Model, faults: Mapping[int, str], harm: str) -> None:
    for column, fault in faults.items():
        warn(
            f"In this batch, column {model.schema.names[column]!r} {fault}. The model relies on "
            f"that column, so {harm}. To compare every column with training, use woodlot.drift."
        )


def _limits(model: Model, summary: ColumnSummary) -> tuple[float, float]:
    """Return the range of a column's usual values, once they are encoded."""
    if model.schema.columns[summary.column].kind == "category":
        return 0, np.inf
    if model.moves_on(summary.column):
        return -np.inf, np.inf
    return summary.keys[0], summary.keys[-1]


def _fault(model: Model, summary: ColumnSummary, X: Any, table: Table) -> str | None:
    """Say what is wrong with a suspect column, or return None if all the rows show nothing."""
    j, kind = summary.column, model.schema.columns[summary.column].kind
    is_seldom_missing = summary.n_missing <= _OFTEN_MISSING * summary.n_rows
    if kind == "text":
        return "has no known word in any row" if is_seldom_missing else None
    values = read_numbers(table, j, model.schema)
    present = values[values >= 0 if kind == "category" else ~np.isnan(values)]
    if not len(present):
        # New categories are encoded as missing, but reading them has its own warning.
        has_new = X is not None and any(map(any, new_categories(model, X, [j]).values()))
        return "is missing in every row" if is_seldom_missing and not has_new else None
    low, high = _limits(model, summary)
    if len(present) < FEWEST_ROWS or np.mean((present < low) | (present > high)) < _NEARLY_ALL:
        return None
    span = f" of about {low:,.12g} to {high:,.12g}" if kind == "number" else ""
    present.sort()
    may_have_unit = kind in ("number", "duration") and present[0] < present[-1]
    is_scaled = may_have_unit and unit_factor(summary, present) is not None
    if X is None and not is_scaled:
        return None
    cause = ", perhaps because it is in another unit" if is_scaled else ""
    return f"lies outside its training range{span}{cause}"
