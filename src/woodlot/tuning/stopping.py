"""Early stopping."""

import math
from collections.abc import Sequence

_UNLEARNT = 0.001
"""What shrinkage may still hold back when a fit by time stops, as a share of the loss."""
_FREE_STEPS = 12.0
_MOST_RISE = 0.05


def worth_of_doubling(price: float, score: float, first_score: float) -> float:
    """Return how far the score must rise to pay for a model of twice the size.

    The price is a share of the loss. Where the loss is mostly noise, it is a share of what the
    model has gained since its first round, or else a weak signal would never pay.
    """
    return price * max(0.0, min(abs(score), score - first_score)) if price else 0.0


class EarlyStopping:
    """Follows the validation score, of which more is better. With no patience, it never stops.

    A round must gain more than `tolerance` times the first score's size, or a separable problem
    would improve for ever. A run that has a head start measures its gains against a `yardstick`
    instead. `to_beat` is the score of an earlier model, which a warm start keeps unless a round
    does better. With a `price_of_size`, more rounds must also pay for their size.

    A score such as F1 stays at its first value until some row of a rare class is predicted, which
    may take longer than the patience. For that long, the validation loss decides.
    """

    def __init__(
        self,
        patience: int | None,
        tolerance: float,
        to_beat: float,
        price_of_size: float = 0.0,
        yardstick: float | None = None,
    ) -> None:
        self._patience, self._tolerance, self._price = patience, tolerance, price_of_size
        self._yardstick, self._least_gain = yardstick, 0.0
        self._best_score = to_beat
        self._first_score, self._least_loss = math.nan, math.inf
        self._n_rounds, self._is_too_late = 0, False
        self.n_to_keep = 0

    @property
    def is_over(self) -> bool:
        if self._patience is None:
            return False
        return self._is_too_late or self._n_rounds - self.n_to_keep >= self._patience

    @property
    def n_sure_rounds(self) -> float:
        """The number of further rounds that must pass before the patience can run out."""
        if self._patience is None:
            return math.inf
        return self._patience - (self._n_rounds - self.n_to_keep)

    def note(
        self,
        score: float,
        loss: float = math.nan,
        *,
        is_too_soon: bool = False,
        is_too_late: bool = False,
    ) -> None:
        """A round that is too soon to stop at is kept, and one that is too late is the last."""
        self._n_rounds, self._is_too_late = self._n_rounds + 1, is_too_late
        if self._n_rounds == 1:
            self._first_score = score
            self._least_gain = abs(self._yardstick or score) * self._tolerance
        is_flat = score == self._best_score == self._first_score
        n_doublings = math.log2(self._n_rounds / max(1, self.n_to_keep))
        cost = n_doublings * worth_of_doubling(self._price, score, self._first_score)
        if (
            self._patience is None
            or is_too_soon
            or score > self._best_score + max(self._least_gain, cost)
            or (is_flat and loss < self._least_loss * (1 - self._tolerance))
        ):
            self._best_score, self._least_loss, self.n_to_keep = score, loss, self._n_rounds


class ShrinkageFloor:
    """Keeps a fit by time from stopping while shrinkage holds back much of what it can learn.

    If the target fell during a window, that window rewards predictions that are too small, and so a
    model that is unfinished. But a round closes only the learning rate's share of the gap between
    the start and the finished model, so the rates show how much of that gap is left.
    """

    def __init__(self, constants_losses: Sequence[float], first_losses: Sequence[float]) -> None:
        """The two differ, in each window, if training begins from a linear model."""
        self._constants_losses, self._first_losses = constants_losses, first_losses
        self._gap_left = 1.0

    def is_too_soon(self, rate: float, losses: Sequence[float]) -> bool:
        """Take a round's rate, and each window's loss after it."""

        def fall_from(before: Sequence[float]) -> float:
            pairs = zip(before, losses, strict=True)
            return max((first / loss - 1 for first, loss in pairs if loss > 0), default=0.0)

        self._gap_left *= max(0.0, 1 - rate) ** 2
        # Where noise outweighs the signal, a short model is the safe one, so the floor fades out.
        fading = min(1.0, fall_from(self._constants_losses)) ** 2
        return self._gap_left * fall_from(self._first_losses) * fading > _UNLEARNT


class MemorisingLimit:
    """Ends a fit on rows that may be copies, once memorising them makes it too sure of new rows."""

    def __init__(self) -> None:
        self._steps, self._least_loss = 0.0, math.inf

    def n_sure_rounds(self, rate: float) -> int:
        """Return how many further rounds there are, up to the first that could be too late."""
        return max(1, int((_FREE_STEPS - self._steps) / rate))

    def is_too_late(self, rate: float, loss_on_new_rows: float) -> bool:
        """The first steps are free, since the rows may be honest repeats that must be learnt."""
        self._steps += rate
        self._least_loss = min(self._least_loss, loss_on_new_rows)
        return self._steps > _FREE_STEPS and loss_on_new_rows > (1 + _MOST_RISE) * self._least_loss
