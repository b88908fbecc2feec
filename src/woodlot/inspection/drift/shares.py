"""Whether a share of the rows has changed by more than chance, and by enough to matter."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats

_LEAST_EFFECT = 0.25
"""The smallest change that matters, as Cohen's h: from 50 % to 62 %, or from 10 % to 19 %."""


@dataclass(frozen=True, eq=False)
class Shares:
    """Some shares of the training rows, and the same shares of the new rows."""

    before: Floats
    now: Floats
    n_before: int
    n_now: int

    @classmethod
    def of(cls, counts_before: Any, n_before: int, counts_now: Any, n_now: int) -> "Shares":
        before = np.atleast_1d(counts_before) / max(n_before, 1)
        now = np.atleast_1d(counts_now) / max(n_now, 1)
        # With no rows on one side, nothing is known to differ.
        return cls(before, now if n_before and n_now else before, n_before, n_now)

    @property
    def change(self) -> Floats:
        return self.now - self.before

    @property
    def distance(self) -> float:
        return float(np.abs(self.change).max(initial=0))

    def stand_out(self, least_change: float, least_evidence: float) -> NDArray[np.bool_]:
        """Tell which shares differ. Chance gives evidence e with a probability under exp(−e)."""
        effect = 2 * np.abs(np.arcsin(np.sqrt(self.now)) - np.arcsin(np.sqrt(self.before)))
        is_large = (np.abs(self.change) >= least_change) & (effect >= _LEAST_EFFECT)
        return is_large & (self._evidence() >= least_evidence)

    def _evidence(self) -> Floats:
        """Return the log of the likelihood ratio of two different shares to a common one."""
        from scipy.special import rel_entr

        sides = (self.n_before, self.before), (self.n_now, self.now)
        common = sum(n * share for n, share in sides) / max(self.n_before + self.n_now, 1)
        of_before, of_now = (
            max(n, 1) * (rel_entr(share, common) + rel_entr(1 - share, 1 - common))
            for n, share in sides
        )
        return of_before + of_now
