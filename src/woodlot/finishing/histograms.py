"""Turning the many bins of numeric columns into the few ranges of their summaries."""

import math
from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.model.bins import Bins
from woodlot.model.summary import ColumnSummary

Counts = NDArray[np.int64]

_N_RANGES = 20
_FEWEST_IN_RANGE = 5
_TAIL_BINS = 4
"""Values may lie beyond the outermost edge by as much as this many bins span just inside it."""
_DECIMALS = Context(prec=60)


def histograms(
    columns: Sequence[int], bins: Sequence[Bins], by_bin: Sequence[Counts]
) -> Iterator[ColumnSummary]:
    """Summarise each column from its rows in each bin, of which the first is for missing values."""
    if not columns:
        return
    # All the columns' filled bins are handled together, since a loop would show in a quick fit.
    counts = np.concatenate([each[1:] for each in by_bin])
    tops = np.concatenate([b.bounds if b.exact else np.append(b.bounds, np.inf) for b in bins])
    owners = np.repeat(np.arange(len(columns)), [len(each) - 1 for each in by_bin])
    is_filled = counts > 0
    counts, tops, owners = counts[is_filled], tops[is_filled], owners[is_filled]
    with np.errstate(all="ignore"):
        is_exact = np.array([each.exact for each in bins])
        ends, below, end_owners = _ends_of_ranges(counts, tops, owners, is_exact)
    numbers = np.arange(len(columns) + 1)
    bin_starts, end_starts = (
        array.searchsorted(numbers).tolist() for array in (owners, end_owners)
    )

    for k, column in enumerate(columns):
        n_rows, n_missing = int(by_bin[k].sum()), int(by_bin[k][0])
        n_present, n_unusual = n_rows - n_missing, 0
        if n_present < _FEWEST_IN_RANGE:
            low, high = -math.inf, math.inf
        elif bins[k].exact:
            low, high = _range_of_values(tops[bin_starts[k] : bin_starts[k + 1]])
        else:
            low, high, n_unusual = _range_of_edges(bins[k].bounds, by_bin[k], n_present)
        span = slice(end_starts[k], end_starts[k + 1])
        pairs = zip(ends[span].tolist(), below[span].tolist(), strict=True)
        inner = [pair for pair in pairs if low < pair[0] < high]
        keys = np.array([low, *(end for end, _ in inner), high])
        so_far = np.array([0, 0, *(n_below for _, n_below in inner), n_present], np.int64)
        yield ColumnSummary(column, n_rows, n_missing, n_unusual, keys, so_far[1:] - so_far[:-1])


def _ends_of_ranges(
    counts: Counts, tops: Floats, owners: NDArray[np.intp], is_exact: NDArray[np.bool_]
) -> tuple[Floats, Counts, NDArray[np.intp]]:
    """Return the inner ends of all columns' ranges, the rows up to each, and each one's column.

    Each bin has its count, its value or upper edge, and its column. A range ends at even
    quantiles, and on both sides of a common bin. A common value also gets ends a quarter of a
    standard deviation away. Without those, it could move a long way and stay in its range.
    """

    def total(values: Floats | Counts) -> NDArray[Any]:
        return np.bincount(owners, values, len(is_exact))

    by_column = total(counts).astype(np.int64)
    n_rows, so_far = by_column[owners], counts.cumsum() - (by_column.cumsum() - by_column)[owners]
    n_ranges, before = np.minimum(_N_RANGES, n_rows // _FEWEST_IN_RANGE), so_far - counts
    is_common = counts >= np.maximum(n_rows // _N_RANGES, _FEWEST_IN_RANGE)
    is_quantile = so_far * n_ranges // n_rows > before * n_ranges // n_rows
    is_cut = is_quantile | is_common | np.roll(is_common, -1)
    is_cut &= np.minimum(so_far, n_rows - so_far) >= _FEWEST_IN_RANGE
    cuts = np.where(is_exact[owners], tops / 2 + np.roll(tops, -1) / 2, tops)

    shares = counts / n_rows
    reach = np.sqrt(total(shares * (tops - total(shares * tops)[owners]) ** 2))[owners] / 4
    is_fenced = is_common & is_exact[owners] & (reach > 0)
    has_room_below = (before == 0) | (tops - reach > np.roll(cuts, 1))
    has_room_above = (so_far == n_rows) | (tops + reach < cuts)
    is_end = np.column_stack([is_fenced & has_room_below, is_fenced & has_room_above, is_cut])
    at, kind = np.nonzero(is_end)
    ends = np.choose(kind, [tops[at] - reach[at], tops[at] + reach[at], cuts[at]])
    return ends, np.where(kind == 0, before[at], so_far[at]), owners[at]


def _range_of_values(values: Floats) -> tuple[float, float]:
    """Return a range that reaches beyond each extreme by half the step to its neighbour."""
    lowest, highest = float(values[0]), float(values[-1])
    if len(values) == 1:
        margin = abs(lowest) / 1000 or 1e-9
        return _rounded_outwards(lowest - margin, highest + margin)
    steps = float(values[1]) - lowest, highest - float(values[-2])
    return _rounded_outwards(lowest - steps[0] / 2, highest + steps[1] / 2)


def _range_of_edges(edges: Floats, by_bin: Counts, n_rows: int) -> tuple[float, float, int]:
    """Estimate the range from the bins' edges, and return it with the most rows that it may miss.

    A first bin with far more than its share of the rows holds one value. Its edge is halfway to the
    next value, so the margin covers it. A crowded last bin may also hold all the values that were
    left when the bins ran out, so it gets a wide margin.
    """
    if len(edges) < 2 * _TAIL_BINS:
        return -math.inf, math.inf, 0
    first, last = float(edges[0]), float(edges[-1])
    usual, n_first, n_last = n_rows // len(edges) + 1, int(by_bin[1]), int(by_bin[-1])
    is_crowded = n_last > _TAIL_BINS * usual
    low = first - (float(edges[_TAIL_BINS]) - first)
    high = last + (last - (first if is_crowded else float(edges[-1 - _TAIL_BINS])))
    return *_rounded_outwards(low, high), min(n_first, usual) + min(n_last, n_rows // 10)


def _rounded_outwards(low: float, high: float) -> tuple[float, float]:
    """Keep two digits of each end or of the span, so that an end gives away no row's value."""

    def rounded(end: float, rounding: str, otherwise: float) -> float:
        if not math.isfinite(end):
            return otherwise
        size = min(abs(end), high - low) or abs(end)
        step = Decimal((0, (1,), Decimal.from_float(size).adjusted() - 1))
        return float(Decimal.from_float(end).quantize(step, rounding, _DECIMALS))

    return rounded(low, ROUND_FLOOR, -math.inf), rounded(high, ROUND_CEILING, math.inf)
