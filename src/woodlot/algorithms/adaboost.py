"""AdaBoost: SAMME for classes, AdaBoost.R2 for numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from woodlot.backend.growing import AdaBoostState, ErrorShape, GrownTree, TreeSettings, pack
from woodlot.backend.keys import Purpose, key_for
from woodlot.data.features import Feature, plain_features
from woodlot.data.schema import Schema
from woodlot.data.warning import warn
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import FoldModel, Model
from woodlot.training.plan import Round, WarmStart, facts_of

_MOST_DRAWS = 20
"""A resampled run ends when this many draws in a row give a tree that is no better than chance."""
_NEVER = -400.0
"""The starting say of a class with no weight, which makes its probability vanish."""


def amount_of_say(error: float, n_classes: int) -> float:
    return 0.5 * (math.log((1 - error) / error) + math.log(n_classes - 1))


@dataclass(frozen=True, kw_only=True)
class AdaBoostPlan:
    tree: TreeSettings
    max_bins: int
    seed: int
    n_rounds: int
    rate: float
    resample: bool
    error_shape: str = "linear"

    def features(self, schema: Schema) -> tuple[Feature, ...]:
        return plain_features(schema)

    def start(self, data: Dataset, earlier: WarmStart | None = None) -> AdaBoostTraining:
        return AdaBoostTraining(self, data)


class AdaBoostTraining:
    def __init__(self, plan: AdaBoostPlan, data: Dataset) -> None:
        self.plan, self.data = plan, data
        self.state = AdaBoostState(
            data.matrix.arranged(data.n_threads),
            data.core,
            plan.tree.core(data.matrix.features),
            plan.resample,
            ErrorShape[plan.error_shape],
            key_for(plan.seed, Purpose.TREES),
        )
        # AdaBoost.R2 has the say of two classes.
        self.n_classes = max(2, int(np.count_nonzero(data.prior)))
        self._to_do = range(plan.n_rounds)
        self._last_draw = -1

    def rounds(self) -> Iterator[Round]:
        state = self.state
        for index in self._to_do:
            stump = self._grow_stump()
            error = state.error()
            say = self.say(error)
            if not say and index > 0:
                return
            state.reweight(2 * say)
            yield Round(self._last_draw, [stump], say, error)
            if self._is_last(say):
                return

    def say(self, error: float) -> float:
        """Zero at chance, or within rounding of it. No error counts as half a row's."""
        if error >= 1 - 1 / self.n_classes - 1e-9:
            return 0.0
        error = error or 1 / (2 * max(2, self.data.n_training))
        return self.plan.rate * amount_of_say(error, self.n_classes)

    def resume(self, done: Sequence[Round]) -> None:
        for round_ in done:
            self._last_draw = round_.number
            self.state.revisit(round_.number, round_.trees[0])
            self.state.reweight(2 * round_.weight)
            self._to_do = range(0) if self._is_last(round_.weight) else self._to_do[1:]

    def finish(self, rounds: Sequence[Round]) -> Model:
        data, says = self.data, [round_.weight for round_ in rounds]
        of_classes = data.targets.task.has_classes
        if not any(says):
            answer = "its classes tie" if of_classes else "it is that one tree"
            warn(
                f"AdaBoost's first tree is no better than chance, so {answer}. A greater "
                "max_depth may help."
            )
        trees = pack([round_.trees[0] for round_ in rounds], says, data.matrix.features)
        base = np.where(data.prior > 0, 0.0, _NEVER) if of_classes else np.zeros(1)
        return Model(
            family="adaboost",
            fold_models=(FoldModel(data.matrix.features, trees, base),),
            combine="sum" if of_classes else "weighted_median",
            link="softmax_of_twice" if of_classes else "identity",
            measures={"errors": np.array([round_.train_loss for round_ in rounds])},
            **facts_of(data),
        )

    def out_of_sample(self, model: Model, size: int | None = None) -> None:
        """Every row has a part in every round."""

    def _grow_stump(self) -> GrownTree:
        """On the rows by their weights. A resample that gives a useless tree is drawn again."""
        for _ in range(_MOST_DRAWS):
            self._last_draw += 1
            stump = self.state.grow(self._last_draw)
            if not self.plan.resample or self.say(self.state.error()):
                break
        return stump

    def _is_last(self, say: float) -> bool:
        return not say or self.state.is_right_on_all()
