"""Choosing a blend's weights by greedy selection with replacement (Caruana and others, 2004)."""

from collections.abc import Callable, Sequence

import numpy as np

from woodlot.arrays import Floats

_STEPS = 10
_LEAST_GAIN = 2e-4
"""The least gain that is worth a blend's trees, as a share of the score's size."""


def blend_weights(solo_scores: Sequence[float], score_of: Callable[[Floats], float]) -> Floats:
    """Return the weights. Each step adds a share of the candidate that raises the score most."""
    shares = np.eye(len(solo_scores))
    best = counts = shares[np.argmax(solo_scores)]
    to_beat = max(solo_scores) + _LEAST_GAIN * abs(max(solo_scores))
    for step in range(2, _STEPS + 1 if len(solo_scores) > 1 else 0):
        scores = [score_of((counts + share) / step) for share in shares]
        counts = counts + shares[np.argmax(scores)]
        if max(scores) > to_beat:
            best, to_beat = counts / step, max(scores)
    return best
