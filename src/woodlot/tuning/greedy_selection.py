"""Choosing a blend's weights by greedy selection with replacement (Caruana and others, 2004)."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from woodlot.arrays import Floats

_STEPS = 10
_LEAST_GAIN = 2e-4
"""Of the score's size. A blend that gains less is not worth its trees."""


def blend_weights(own_scores: Sequence[float], score_of: Callable[[Floats], float]) -> Floats:
    """Each step adds a share of whichever candidate helps most. More is a better score."""
    shares = np.eye(len(own_scores))
    best = counts = shares[np.argmax(own_scores)]
    to_beat = max(own_scores) + _LEAST_GAIN * abs(max(own_scores))
    for step in range(2, _STEPS + 1 if len(own_scores) > 1 else 0):
        scores = [score_of((counts + share) / step) for share in shares]
        counts = counts + shares[np.argmax(scores)]
        if max(scores) > to_beat:
            best, to_beat = counts / step, max(scores)
    return best
