"""Gradient boosting. Every boosted tree is grown by the loop in `Booster.queue_rounds`."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from woodlot.algorithms.rounds import Round, WarmStart
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import BoostingBackend, GrownTree, TreeSettings, boosting_backend
from woodlot.backend.keys import Purpose, key_for
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.heavy_rows import capped_weights
from woodlot.dataset.splitting.splitters import Split
from woodlot.dataset.targets import Targets
from woodlot.model.trend import Trend
from woodlot.objectives.objective import Objective
from woodlot.objectives.stopping_score import by_scorer
from woodlot.objectives.validation import Validation

_SCORES_AHEAD = 5_000_000
"""The most raw scores that one thread updates between two reports of a fit's progress."""


@dataclass(frozen=True, kw_only=True)
class BoostingSettings:
    tree: TreeSettings
    seed: int
    objective: Objective
    n_rounds: int
    rate: float
    subsample: float = 1.0
    gradient_sampling: bool = False
    """True if the subsample is drawn by gradient, and only finds the splits."""
    newton_gain: bool = True
    vector_leaves: bool = False
    """True if one tree a round serves all the raw scores, instead of one tree for each."""
    scorer: tuple[Any, str] | None = None
    """The scorer that early stopping watches in place of the loss, and its name in messages."""
    patience: int | None = None
    tolerance: float = 1e-7
    price_of_size: float = 0.0
    """The share of the loss that a model must save to be worth twice the size."""
    measures_left_out_rows: bool = False
    """True if each round also measures the loss on the rows that its subsample left out."""
    refits_leaves: bool = False
    """True if the leaves are fitted again at the end, on the validation rows too."""


@dataclass(frozen=True, eq=False)
class Folds:
    """What the fold models start from. With no splits, one model trains on every row."""

    data: Dataset
    """The data that the trees learn from, in which outliers may have been limited."""
    given: Dataset
    """The data as the user gave it."""
    base: Floats
    """The raw scores before any tree."""
    splits: Sequence[Split]
    matrices: Sequence[BinMatrix]
    """Each fold model's bins, which differ where there is target encoding."""
    earlier: WarmStart | None = None
    has_outliers: bool = False
    """True if the target has outliers that were left for the trees to learn."""
    deciding_column: int | None = None
    """The column that nearly decides the target by itself, if a blend has found one."""
    trends: Sequence[Trend] = ()
    """Each fold model's line in time, if the model has a trend."""

    def completed(self, scores: Floats, fold: int, targets: Targets) -> Floats:
        """Add a fold model's trend and the offset, if there are any, to these rows' raw scores."""
        if self.trends and targets.time is not None:
            scores = scores + self.trends[fold].at(targets.time)
        return targets.plus_offset(scores)

    def first_scores(self) -> list[Floats]:
        """Return each fold model's raw scores for all rows, before this fit's first round."""
        targets, n_folds = self.data.targets, len(self.matrices)
        if self.earlier and self.earlier.scores is not None:
            return [targets.plus_offset(self.earlier.scores)] * n_folds
        if not self.trends:
            return [targets.plus_offset(self.base)] * n_folds
        return [self.completed(self.base, fold, targets) for fold in range(n_folds)]


class Booster:
    """Trains the fold models. A round has the next trees of all of them.

    Rounds are queued on the back end, which runs them without Python, and are then taken in order.
    """

    def __init__(self, settings: BoostingSettings, folds: Folds) -> None:
        self.settings, self.folds = settings, folds
        data, splits, earlier, n_outputs = folds.data, folds.splits, folds.earlier, len(folds.base)
        self.n_rounds = earlier.model.n_rounds if earlier else 0
        self.trees_per_round = 1 if settings.vector_leaves else n_outputs
        if earlier:
            self.trees_per_round = earlier.model.trees_per_round
        self.gradients = settings.objective.gradients(data, splits)
        self.backend = self._start_backend()
        self.validation = self.reported = Validation(data, splits, self.backend, n_outputs)
        if splits and splits[-1].holds_out_copies:
            # The reported loss and the intervals then come from the trials that hold out copies.
            self.reported = Validation(data, splits, self.backend, n_outputs, True)
        self.stopping_score = self._choose_stopping_score()
        self.constants_losses = self.validation.total_losses()
        """Each fold model's validation loss before any tree."""
        self.first_left_out_loss = self._left_out_loss(self.n_rounds)
        self._most_queued = self._count_most_queued()
        self._queued_rates: deque[float] = deque()

    def queue_rounds(self, n_rounds: int, done: Iterator[Round]) -> None:
        """Queue up to this many rounds. Those that are `done` are repeated, and not grown again."""
        backend, rate = self.backend, self.settings.rate
        end = min(self.settings.n_rounds, self.n_rounds + min(n_rounds, self._most_queued))
        for round_ in islice(done, end - self.n_rounds):
            # A loss function's check for divergence goes by the first gradients that it gave.
            self.gradients.compute(backend, round_.number)
            self._queue_again(round_.trees, round_.weight)

        for number in range(self.n_rounds + len(self._queued_rates), end):
            self.gradients.compute(backend, number)  # each row's residual and hessian
            backend.grow(number)  # trees that are fitted to those, with a step in each leaf
            backend.add_trees(rate)  # each row's raw score += rate × its leaf's step
            self._queued_rates.append(rate)

    def take_rounds(self, candidate: str = "") -> Iterator[Round]:
        """Yield the queued rounds under this name, once the back end has run them."""
        while self._queued_rates:
            trees, number = self.backend.take_round(), self.n_rounds
            self.n_rounds += 1
            score, rate = self.stopping_score(self.n_rounds), self._queued_rates.popleft()
            figures = *self.losses(), score, self._left_out_loss(number)
            yield Round(number, trees, rate, *figures, candidate)

    def rounds(self, done: Iterable[Round] = ()) -> Iterator[Round]:
        """Yield the rounds one at a time, so that the rows can be looked at after each."""
        done = iter(done)
        while self.n_rounds < self.settings.n_rounds:
            self.queue_rounds(1, done)
            self.backend.run()
            yield from self.take_rounds()

    def repeat(
        self, grown: Iterable[tuple[Sequence[GrownTree], float]], refits: bool = False
    ) -> list[Round]:
        """Add rounds whose trees are already grown, each with its weight.

        With `refits`, the trees keep only their splits, and their leaves are fitted again.
        """
        grown, rounds = iter(grown), list[Round]()
        while batch := list(islice(grown, self._most_queued)):
            for trees, weight in batch:
                self._queue_again(trees, weight, refits)
            self.backend.run()
            rounds += self.take_rounds()
        return rounds

    def undo(self, rounds: Sequence[Round]) -> None:
        """Take these latest rounds out of the raw scores."""
        for round_ in reversed(rounds):
            self.backend.revisit(round_.trees)
            self.backend.add_trees(-round_.weight)
        self.backend.run()
        for _ in rounds:
            self.backend.take_round()

    def start_from(self, rounds: Iterable[Round]) -> Booster:
        """Add these rounds as a starting point, after which the rounds are numbered from 0."""
        self.repeat((round_.trees, round_.weight) for round_ in rounds)
        self.n_rounds = 0
        return self

    def losses(self) -> tuple[float, float]:
        """Return the mean loss on the training rows and on the validation rows."""
        return self.gradients.losses(self.reported, self.n_rounds)

    def _queue_again(self, trees: Sequence[GrownTree], weight: float, refits: bool = False) -> None:
        if refits:
            self.gradients.compute(self.backend, self.n_rounds)
            self.backend.refit(trees)
        else:
            self.backend.revisit(trees)
        self.backend.add_trees(weight)
        self._queued_rates.append(weight)

    def _count_most_queued(self) -> int:
        """Return 1 if each round's rows are needed here, or if a cluster must keep in step."""
        settings, data = self.settings, self.folds.data
        if self.gradients.is_custom or settings.scorer or settings.measures_left_out_rows:
            return 1
        if data.communicator.size > 1 or capped_weights(data) is not None:
            return 1
        n_scores = data.matrix.n_rows * len(self.folds.matrices) * len(self.folds.base)
        return max(1, _SCORES_AHEAD * data.n_threads // n_scores)

    def _left_out_loss(self, number: int) -> float:
        is_wanted = self.settings.measures_left_out_rows
        return self.backend.left_out_loss(0, number) if is_wanted else math.nan

    def _start_backend(self) -> BoostingBackend:
        settings, folds, data = self.settings, self.folds, self.folds.data
        backend = boosting_backend(
            data.core,
            settings.tree.core(folds.matrices[0].features),
            settings.objective.core(data, folds.base),
            settings.newton_gain,
            self.trees_per_round < len(folds.base),
            settings.subsample,
            settings.objective.longest_step(data, folds.base),
            self.gradients.is_custom,
            self.gradients.sample_keys(),
            settings.gradient_sampling,
            data.device,
        )
        for fold, matrix in enumerate(folds.matrices):
            roles = folds.splits[fold].row_roles if folds.splits else None
            key = key_for(settings.seed, Purpose.TREES, fold)
            bins = matrix.by_column if data.device else matrix.arranged(data.n_threads)
            backend.add_fold(bins, roles, key)
        backend.set_scores([(1.0, folds.first_scores())])
        return backend

    def _choose_stopping_score(self) -> Callable[[int], float]:
        if not self.validation.has_rows:
            return lambda n_rounds: math.nan
        if self.settings.scorer:
            return by_scorer(self.validation, *self.settings.scorer, self.settings.objective.link)
        return self.gradients.stopping_score(self.validation, self.n_rounds)
