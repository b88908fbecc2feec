"""A causal forest's effects beside those that some rows show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from woodlot.arrays import Floats
from woodlot.inspection.printing.abbreviation import percent
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import significant
from woodlot.metrics.deciles import quantile_groups
from woodlot.metrics.qini import QiniCurve, error_of_mean
from woodlot.tasks.truth import Truth

if TYPE_CHECKING:
    import polars

_N_STEPS = 100
_ROWS_FOR_TENTHS = 5000


@dataclass(frozen=True, repr=False)
class Qini(Result):
    """The Qini curve: what treating the rows gains, those of the highest predicted effect first.

    Attributes
    ----------
    share_treated
        Each hundredth, from 0 to 1.
    gain
        How much the mean outcome of all the rows rises. The last is the average effect.
    """

    share_treated: tuple[float, ...]
    gain: tuple[float, ...]

    @classmethod
    def of(cls, truth: Truth, effects: Floats) -> Qini:
        shares = np.arange(_N_STEPS + 1) / _N_STEPS
        gains = np.interp(shares, *QiniCurve.of(truth.y, effects, truth.weights))
        return cls(tuple(shares.tolist()), tuple(gains.tolist()))

    @property
    def random_gain(self) -> tuple[float, ...]:
        """What treating the same shares of the rows at random gains."""
        return tuple(share * self.gain[-1] for share in self.share_treated)

    def to_frame(self) -> polars.DataFrame:
        """Return a table of `share_treated`, `gain` and `random_gain`."""
        import polars

        return polars.DataFrame({**vars(self), "random_gain": self.random_gain})

    def _blocks(self) -> Sequence[Block]:
        points = list(zip(self.share_treated, self.gain, self.random_gain, strict=True))
        lines = [(percent(share), *map(significant, gains)) for share, *gains in points[10::10]]
        return [Grid(("share treated", "gain", "random gain"), lines, "rrr")]


@dataclass(frozen=True)
class EffectBand:
    """A fifth or a tenth of the rows, whose predicted effects are alike.

    Attributes
    ----------
    n_rows
        The number of the rows.
    predicted
        Their mean predicted effect.
    observed, standard_error
        The doubly robust estimate of their average effect, and its standard error.
    """

    n_rows: int
    predicted: float
    observed: float
    standard_error: float


def effect_bands(truth: Truth, effects: Floats) -> tuple[EffectBand, ...]:
    """Cut the rows by their predicted effects, the lowest first. Equal effects stay together."""
    places = quantile_groups(effects, truth.weights, 10 if len(effects) >= _ROWS_FOR_TENTHS else 5)
    bands = []
    for place in range(places.max() + 1):
        rows = np.flatnonzero(places == place)
        weights, groups = truth.weights[rows], None if truth.groups is None else truth.groups[rows]
        predicted, observed = (
            float(np.average(v[rows], weights=weights)) for v in (effects, truth.y)
        )
        error = error_of_mean(truth.y[rows], weights, groups)
        bands.append(EffectBand(len(rows), predicted, observed, error))
    return tuple(bands)


def bands_grid(bands: Sequence[EffectBand]) -> Grid:
    lines = [
        (f"{b.n_rows:,}", *map(significant, (b.predicted, b.observed, b.standard_error)))
        for b in bands
    ]
    return Grid(("rows", "predicted effect", "observed effect", "standard error"), lines, "rrrr")


def beats_chance(coefficient: float, standard_error: float) -> bool:
    """Tell whether a Qini coefficient is too high to be luck."""
    return coefficient > 2 * standard_error


def qini_verdict(coefficient: float, standard_error: float) -> str:
    """Return a sentence on whether the rows bear out the order of the predicted effects.

    It never calls an order worse than chance, since out of bag the coefficient tends to be too low.
    """
    if beats_chance(coefficient, standard_error):
        return (
            "The Qini coefficient is over two standard errors above 0, so the rows with higher "
            "predicted effects do have higher effects."
        )
    return (
        "The Qini coefficient is not two standard errors above 0, so these rows do not show that "
        "the model's order is better than chance."
    )
