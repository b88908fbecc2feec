"""AdaBoost: SAMME for classes, AdaBoost.R2 for numbers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from woodlot.algorithms.rounds import Round, training_facts
from woodlot.backend.growing import AdaBoostState, ErrorShape, GrownTree, TreeSettings, pack
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import FoldModel, Model

_MOST_DRAWS = 20
"""A resampled run ends when this many draws in a row give a tree that is no better than chance."""
_NEVER = -400.0
"""The starting say of a class with no weight, which makes its probability vanish."""


def amount_of_say(error: float, n_classes: int) -> float:
    return 0.5 * (math.log((1 - error) / error) + math.log(n_classes - 1))


@dataclass(frozen=True, kw_only=True)
class AdaBoostSettings:
    tree: TreeSettings
    seed: int
    n_rounds: int
    rate: float
    resample: bool
    error_shape: str


class AdaBoost:
    """The rows' weights, as the stumps change them."""

    def __init__(self, settings: AdaBoostSettings, data: Dataset) -> None:
        self.settings, self.data = settings, data
        self.state = AdaBoostState(
            data.matrix.arranged(data.n_threads),
            data.core,
            settings.tree.core(data.matrix.features),
            settings.resample,
            ErrorShape[settings.error_shape],
            key_for(settings.seed, Purpose.TREES),
        )
        # AdaBoost.R2 has the say of two classes.
        self.n_classes = max(2, int(np.count_nonzero(data.prior)))
        self._last_draw = -1

    def rounds(self, done: Iterable[Round] = ()) -> Iterator[Round]:
        """Train. The first stumps are taken from the rounds that are `done`, while those last."""
        state, done = self.state, iter(done)
        for index in range(self.settings.n_rounds):
            stump = self._next_stump(done)
            error = state.error()
            say = self.say(error)
            if not say and index > 0:
                return
            state.reweight(2 * say)
            yield Round(self._last_draw, [stump], say, error)
            if not say or state.is_right_on_all():
                return

    def say(self, error: float) -> float:
        """Return a stump's say, which is zero at chance. An error of 0 counts as half a row's."""
        if error >= 1 - 1 / self.n_classes - 1e-9:
            return 0.0
        error = error or 1 / (2 * max(2, self.data.n_training))
        return self.settings.rate * amount_of_say(error, self.n_classes)

    def model(self, rounds: Sequence[Round]) -> Model:
        data, says = self.data, [round_.weight for round_ in rounds]
        trees = pack([round_.trees[0] for round_ in rounds], says, data.matrix.features)
        base = np.where(data.prior > 0, 0.0, _NEVER) if data.n_classes else np.zeros(1)
        return Model(
            family="adaboost",
            fold_models=(FoldModel(data.matrix.features, trees, base),),
            combine="sum" if data.n_classes else "weighted_median",
            link="softmax_of_twice" if data.n_classes else "identity",
            measures={"errors": np.array([round_.train_loss for round_ in rounds])},
            **training_facts(data),
        )

    def _next_stump(self, done: Iterator[Round]) -> GrownTree:
        """Grow a stump on the weighted rows. A resample that gives a useless one is drawn again."""
        if round_ := next(done, None):
            self._last_draw = round_.number
            self.state.revisit(round_.number, round_.trees[0])
            return round_.trees[0]
        for _ in range(_MOST_DRAWS):
            self._last_draw += 1
            stump = self.state.grow(self._last_draw)
            if not self.settings.resample or self.say(self.state.error()):
                break
        return stump
