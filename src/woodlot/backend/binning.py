"""Choosing each feature's bins, from findings that add up across the pieces of a table."""

from collections.abc import Callable, Sequence

import numpy as np

from woodlot import _core
from woodlot.arrays import Floats
from woodlot.backend.core_table import (
    core_features,
    core_source,
    is_mostly_zero,
    may_be_float32,
    read_features,
)
from woodlot.backend.keys import sample_rows
from woodlot.data.clock import DAY
from woodlot.data.features import Feature
from woodlot.data.lazy_tuple import special_items
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.model.bins import MAX_BINS, Bins, PackedBins

Distinct = Floats | None
"""A feature's values in ascending order, or None if there are too many."""

_CELLS_AT_ONCE = 1 << 20

_PERIODS = {"month": 365, "day_of_year": 365, "day": 30, "weekday": 7, "hour": 1}
"""The period of each calendar part, in days."""
_FEWEST_PERIODS = 1.25
_ALWAYS_KEPT = ("number", "category", "lookup")


def sample_size(max_bins: int) -> int:
    """Return enough rows to place each edge within about a tenth of a bin."""
    return min(128 * max(max_bins, 255), 1 << 20)


def find_distinct(
    table: Table, features: Sequence[Feature], schema: Schema, limit: int, n_threads: int
) -> list[Distinct]:
    """List each feature's distinct values, up to the limit. A category's bins need none."""
    numbers = [feature for feature in features if feature.reading != "category"]
    found = iter(core_source(table).distinct(core_features(numbers, schema), limit, n_threads))
    return [np.empty(0) if feature.reading == "category" else next(found) for feature in features]


def merge_distinct(parts: Sequence[Distinct], limit: int) -> Distinct:
    found = [part for part in parts if part is not None]
    if len(found) < len(parts):
        return None
    values = np.unique(np.concatenate(found))
    return values if len(values) <= limit else None


def quantile_bins(
    samples: Sequence[Floats], max_bins: int, n_threads: int, for_floats: Sequence[bool] = ()
) -> list[Bins]:
    """Cut at each sample's quantiles. With `for_floats`, float32 and float64 get the same bins."""
    edges = _core.quantile_edges(samples, max_bins, for_floats or [False] * len(samples), n_threads)
    return [Bins(bounds, False) for bounds in edges]


def _exact_bins(distinct: Sequence[Distinct], for_floats: Sequence[bool]) -> dict[int, Bins]:
    """Return a bin for each value, by the position of each feature whose values are listed."""
    listed = {j: values for j, values in enumerate(distinct) if values is not None}
    # One pass over all the values finds the few features in which two are equal as float32.
    with np.errstate(over="ignore"):
        narrow = np.concatenate([np.empty(0), *listed.values()], dtype=np.float32)
    owners = np.repeat(list(listed), list(map(len, listed.values())))
    is_repeat = (narrow[1:] == narrow[:-1]) & (owners[1:] == owners[:-1])
    for j in np.unique(owners[1:][is_repeat]).tolist():
        if for_floats[j]:
            listed[j] = _core.without_rounding_errors(listed[j])
    return {j: Bins(values, True) for j, values in listed.items()}


def choose_bins(
    features: Sequence[Feature],
    schema: Schema,
    distinct: Sequence[Distinct],
    sample_of: Callable[[list[int]], list[Floats]],
    max_bins: int,
    n_threads: int,
) -> tuple[Bins, ...]:
    """Give each value a bin where there are few enough, or else cut at a sample's quantiles."""
    for_floats = [feature.may_be_float32(schema) for feature in features]
    bins = _exact_bins(distinct, for_floats)
    others = [j for j in range(len(distinct)) if j not in bins]
    step = max(n_threads, _CELLS_AT_ONCE // sample_size(max_bins))
    for start in range(0, len(others), step):
        some = others[start : start + step]
        found = quantile_bins(sample_of(some), max_bins, n_threads, [for_floats[j] for j in some])
        bins.update(zip(some, found, strict=True))
    return tuple(bins[j] for j in range(len(distinct)))


def learn_bins(
    table: Table, features: Sequence[Feature], schema: Schema, max_bins: int, n_threads: int
) -> Sequence[Bins]:
    """Choose each feature's bins from a table that is all in this process."""

    def sample_of(chosen: list[int]) -> list[Floats]:
        return list(read_features(sample, [features[j] for j in chosen], schema, n_threads))

    sample = table.take(sample_rows(sample_size(max_bins), table.n_rows, 0, table.n_rows))
    if is_mostly_zero(table):
        # The core chooses the same bins from the stored values alone.
        read, for_floats = core_features(features, schema), may_be_float32(features, schema)
        bounds, starts, exact = core_source(table).sparse_bins(
            core_source(sample), read, for_floats, max_bins, n_threads
        )
        return PackedBins(bounds, starts, exact.view(bool))
    distinct = find_distinct(table, features, schema, max_bins, n_threads)
    return choose_bins(features, schema, distinct, sample_of, max_bins, n_threads)


def widen_bins(
    bins: Sequence[Bins], table: Table, features: Sequence[Feature], schema: Schema, n_threads: int
) -> tuple[Bins, ...]:
    """Return bins in which the rows of another table take the same paths as their values would.

    Edges serve as they are, since every threshold is one. Exact bins gain the other values.
    """
    wider = list(bins)
    exact = [j for j in range(len(bins)) if bins[j].exact]
    found = find_distinct(table, [features[j] for j in exact], schema, MAX_BINS, n_threads)
    for j, others in zip(exact, found, strict=True):
        values = merge_distinct([bins[j].bounds, others], MAX_BINS)
        for_floats = features[j].may_be_float32(schema)
        if values is None:
            wider[j] = quantile_bins([bins[j].bounds], MAX_BINS, 1, [for_floats])[0]
        else:
            wider[j] = _exact_bins([values], [for_floats])[0]
    return tuple(wider)


def without_useless_parts(
    features: Sequence[Feature], bins: Sequence[Bins]
) -> tuple[Sequence[Feature], Sequence[Bins]]:
    """Leave out the calendar parts that never change, and those that have not yet recurred.

    Within one year, the month rises with the date. A tree would take it for the trend, and would
    then predict last January's level for the next.
    """
    if all(feature.reading in _ALWAYS_KEPT for _, feature in special_items(features)):
        return features, bins
    pairs = list(zip(features, bins, strict=True))
    dated = {feature.column for feature in features if feature.reading in _PERIODS}
    spans = {
        f.column: span_of(b.bounds) for f, b in pairs if f.reading == "number" and f.column in dated
    }

    def is_useful(feature: Feature, feature_bins: Bins) -> bool:
        if feature.reading in _PERIODS:
            shortest = _FEWEST_PERIODS * _PERIODS[feature.reading] * DAY
            if spans[feature.column] < shortest:
                return False
        return feature.reading in _ALWAYS_KEPT or len(feature_bins.bounds) > feature_bins.exact

    kept = [j for j, pair in enumerate(pairs) if is_useful(*pair)]
    return tuple(features[j] for j in kept), tuple(bins[j] for j in kept)


def span_of(bounds: Floats) -> float:
    """Measure the range of ascending dates, without a few mistyped ones at either end."""
    n_stray = len(bounds) // 50
    return float(bounds[-1 - n_stray] - bounds[n_stray]) if len(bounds) else 0.0
