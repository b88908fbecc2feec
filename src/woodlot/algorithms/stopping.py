"""Early stopping."""

from __future__ import annotations

import math
from collections.abc import Sequence

_TOLERANCE = 1e-7
"""Of the first loss. A separable problem would otherwise improve for ever."""


class Stopping:
    """Follows the held-out loss from round to round. With no patience, it never stops.

    `to_beat` is the loss of an earlier model, which a warm start keeps unless a round does better.
    """

    def __init__(self, patience: int | None, to_beat: float = math.inf) -> None:
        self._patience = patience
        self._least_gain = 0.0
        self._best_loss = to_beat
        self._n_rounds = 0
        self._n_best = 0

    @classmethod
    def best_of(cls, losses: Sequence[float], patience: int | None, to_beat: float = math.inf) -> int:
        """How many of the rounds with these losses to keep."""
        stopping = cls(patience, to_beat)
        for loss in losses:
            stopping.note(loss)
        return stopping._n_best

    @property
    def is_over(self) -> bool:
        return self._patience is not None and self._n_rounds - self._n_best >= self._patience

    def note(self, loss: float) -> None:
        self._n_rounds += 1
        if self._n_rounds == 1:
            self._least_gain = abs(loss) * _TOLERANCE
        if self._patience is None or loss < self._best_loss - self._least_gain:
            self._best_loss, self._n_best = loss, self._n_rounds
