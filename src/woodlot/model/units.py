"""Telling a change of unit from a shift, by which of them better explains a column's new values."""

import numpy as np

from woodlot.arrays import Floats
from woodlot.model.summary import ColumnSummary

_POWERS_OF_TEN = [10.0 ** (sign * power) for power in range(1, 10) for sign in (1, -1)]
_LEAST_FACTOR = 1.5
"""Values that are scaled by less than this may simply have grown."""


def unit_factor(summary: ColumnSummary, values: Floats) -> float | None:
    """Return the factor by which these ascending values seem multiplied, if there is one."""
    ends, so_far = summary.keys, summary.counts.cumsum() / summary.n_present
    if len(ends) == 2 and ends[0] == -ends[1]:
        return None  # The column was always 0, so it had no unit.
    if _count_on(values, ends):
        return None
    nonzero, range_of_zero = values[values != 0], ends.searchsorted(0.0)

    def misfit(moved_ends: Floats) -> float:
        return float(np.abs(values.searchsorted(moved_ends, "right") / len(values) - so_far).max())

    def misfit_of_factor(factor: float) -> float:
        """A huge factor takes usual values for zeros, and so fits any column that was mostly 0."""
        ranges, scaled = ends.searchsorted(nonzero), (ends * factor).searchsorted(nonzero)
        is_usual = (ranges > 0) & (ranges < len(ends)) & (ranges != range_of_zero)
        n_taken_for_zero = np.count_nonzero(is_usual & (scaled == range_of_zero))
        return 1.0 if 2 * n_taken_for_zero > len(nonzero) else misfit(ends * factor)

    with np.errstate(all="ignore"):
        # The middle of each range of training should go to the new value of the same rank.
        is_filled = summary.counts[1:] > 0
        middles, ranks = ((x[:-1] / 2 + x[1:] / 2)[is_filled] for x in (ends, so_far))
        quantiles = np.quantile(values, ranks, method="inverted_cdf")
        ratios, shifts = quantiles / middles, quantiles - middles
        ratios = ratios[np.isfinite(ratios) & (ratios > 0)]
        estimates = [float(f"{np.median(ratios):.2g}")] if len(ratios) else []
        misfits = {factor: misfit_of_factor(factor) for factor in (*_POWERS_OF_TEN, *estimates)}
        best_shift = min((misfit(ends + s) for s in shifts[np.isfinite(shifts)]), default=1.0)
    best, unmoved = min(misfits.values()), misfit(ends)
    # A power of ten is the likelier factor, unless the estimate fits better by more than chance.
    factor = min(_POWERS_OF_TEN, key=misfits.__getitem__)
    if misfits[factor] > best + min(len(values), summary.n_present) ** -0.5:
        [factor] = estimates
    is_large = max(factor, 1 / factor) >= _LEAST_FACTOR
    return factor if is_large and best < best_shift and best <= unmoved / 2 else None


def _count_on(values: Floats, ends: Floats) -> bool:
    """Tell whether ascending values are the next whole numbers after training's, as months are."""
    if not ends[-2] < values[0] <= ends[-1] + 1 or not np.isfinite(values[-1]):
        return False
    return bool(values[0] % 1 == 0 and np.isin(np.diff(values), (0, 1)).all())
