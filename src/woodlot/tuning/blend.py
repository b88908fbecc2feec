"""Several recipes for boosting on the same folds, blended by their out-of-fold loss.

The blend is a weighted mean of the candidates' raw scores. So it is one ordinary model: their trees
one candidate after another, each with its weight multiplied by its candidate's.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, islice

import numpy as np

from woodlot.algorithms.boosting import BoostingPlan, BoostingTraining, FoldData, trial_scores
from woodlot.arrays import Floats, Rows
from woodlot.data.features import Feature
from woodlot.data.schema import Schema
from woodlot.dataset.binned_prediction import HeldOutRows
from woodlot.dataset.dataset import Dataset
from woodlot.model.ensemble import Candidate, FoldModel, Model
from woodlot.training.plan import OutOfSample, Round, WarmStart
from woodlot.tuning.greedy_selection import blend_weights
from woodlot.tuning.linear_start import LinearStart

LINEAR = "linear model"
_CHECK_EVERY = 25
_HOPELESS = 0.05
"""A candidate is dropped when it seems sure to stay this far behind the best."""
_NEARLY_LINEAR = 0.1
_USELESS = 0.5


@dataclass(frozen=True)
class Recipe:
    name: str
    plan: BoostingPlan
    has_linear_start: bool = False
    needs_peaks: bool = False
    """Whether it is tried only where the target has outliers that are kept."""
    most_work: float = np.inf
    """It is skipped if the first's rows × raw scores × rounds are more, unless it is the next
    recipe and the linear model comes near the first."""


@dataclass(frozen=True)
class BlendPlan:
    recipes: tuple[Recipe, ...]
    """They differ only in their trees, rates and seeds. The first has no linear start."""

    @property
    def first(self) -> BoostingPlan:
        return self.recipes[0].plan

    @property
    def n_rounds(self) -> int:
        return sum(recipe.plan.n_rounds for recipe in self.recipes)

    @property
    def max_bins(self) -> int:
        return self.first.max_bins

    @property
    def seed(self) -> int:
        return self.first.seed

    def features(self, schema: Schema) -> tuple[Feature, ...]:
        return self.first.features(schema)

    def start(self, data: Dataset, earlier: WarmStart | None = None) -> BlendTraining:
        return BlendTraining(self, self.first.fold_data(data))


@dataclass(frozen=True)
class Part:
    """A stretch of a model's rounds, and the way to train them again."""

    candidate: Candidate | None
    rounds: range
    share: float
    """What their trees' weights were multiplied by."""
    start: Callable[[], tuple[BoostingTraining, Iterator[Round]]]


def parts_of(model: Model, training: BoostingTraining | BlendTraining) -> list[Part]:
    """The training must be yet to begin."""
    if isinstance(training, BlendTraining):
        return list(training.again(model))
    return [
        Part(None, range(model.n_rounds), 1.0, lambda: (training, iter(training.grow_round, None)))
    ]


@dataclass(eq=False)
class _Result:
    name: str
    rounds: list[Round] = field(default_factory=list)
    scores: list[Floats] = field(default_factory=list)
    """Each fold model's raw scores at the end. A candidate that was dropped has none."""


class BlendTraining:
    def __init__(self, plan: BlendPlan, folds: FoldData) -> None:
        self.plan, self.folds, self.data = plan, folds, folds.data
        self.boosting = BoostingTraining(plan.first, folds)
        """The first candidate's; after `finish`, the one whose scores are the model's."""
        self._first_loss = self.boosting.gradients.losses(self.boosting.reported, 0)[1]
        self._results: list[_Result] = []
        self._linear_rounds: list[Round] = []
        self._first_trees: list[FoldModel] = []
        self._current: BoostingTraining | None = None
        self._done: deque[Round] = deque()
        self._rounds = self._try_all()

    def rounds(self) -> Iterator[Round]:
        return self._rounds

    def resume(self, done: Sequence[Round]) -> None:
        self._done.extend(done)
        deque(islice(self._rounds, len(done)), maxlen=0)

    def finish(self, rounds: Sequence[Round]) -> Model:
        self._end_candidate()
        results, weights = self._results, self._weights()
        shares = self._shares([result.name for result in results], weights)
        parts = [result.rounds * bool(share) for result, share in zip(results, shares, strict=True)]
        kept = parts[0]
        if weights[0] < 1:
            # Added up again, for the losses after each round of the model itself.
            self.boosting = blend = BoostingTraining(self.plan.first, self.folds)
            pairs = zip(parts, shares, strict=True)
            kept = [blend.add_round(r.trees, r.weight * share) for own, share in pairs for r in own]
        candidates = tuple(
            Candidate(result.name, result.rounds[-1].validation_loss, float(weight), len(part))
            for result, weight, part in zip(results, weights, parts, strict=True)
        )
        return self._with_linear_figures(replace(self.boosting.model(kept), candidates=candidates))

    def out_of_sample(self, model: Model, size: int | None = None) -> OutOfSample | None:
        return self.boosting.out_of_sample(model, size)

    def beside_copies(self, model: Model) -> OutOfSample | None:
        return self.boosting.beside_copies(model)

    def held_out_rows(self, model: Model, size: int) -> Iterator[HeldOutRows]:
        return self.boosting.held_out_rows(model, size)

    def trial(self, model: Model, sample: Dataset, train: Rows, validation: Rows) -> Floats:
        n_rounds = len(self._results[0].rounds)
        return trial_scores(self.plan.first, n_rounds, sample, train, validation)

    def again(self, model: Model) -> Iterator[Part]:
        """Instead of `rounds`: the candidates that have rounds in a model of this plan."""
        names, weights = zip(*((own.name, own.weight) for own in model.candidates), strict=True)
        recipes, start = {recipe.name: recipe for recipe in self.plan.recipes}, 0
        for candidate, share in zip(model.candidates, self._shares(names, weights), strict=True):
            recipe = recipes.get(candidate.name, Recipe(LINEAR, self.plan.first))
            if candidate.n_rounds:
                rounds = range(start, start := start + candidate.n_rounds)
                yield Part(candidate, rounds, share, partial(self._again, recipe))

    def _again(self, recipe: Recipe) -> tuple[BoostingTraining, Iterator[Round]]:
        if (recipe.name == LINEAR or recipe.has_linear_start) and not self._results:
            deque(self._try(self.plan.recipes[0], self.boosting), maxlen=0)
            self._try_linear()
        training = self._start(recipe)
        if recipe.name == LINEAR:
            return training, (training.add_round(r.trees, 1.0) for r in self._linear_rounds)
        return training, iter(training.grow_round, None)

    def _start(self, recipe: Recipe) -> BoostingTraining:
        training = BoostingTraining(recipe.plan, self.folds)
        training.start_from(self._linear_rounds if recipe.has_linear_start else [])
        return training

    def _shares(self, names: Sequence[str], weights: Iterable[float]) -> list[float]:
        """What each one's trees are multiplied by. The linear model's serve all that use it."""
        shares = dict(zip(names, weights, strict=True))
        starters = (recipe.name for recipe in self.plan.recipes if recipe.has_linear_start)
        if LINEAR in shares:
            shares[LINEAR] += sum(shares.get(name, 0.0) for name in starters)
        return list(shares.values())

    def _try_all(self) -> Iterator[Round]:
        first, *others = self.plan.recipes
        yield from self._try(first, self.boosting)
        self._try_linear()
        for recipe in filter(self._is_worth_trying, others):
            yield from self._try(recipe, self._start(recipe))

    def _try(self, recipe: Recipe, training: BoostingTraining) -> Iterator[Round]:
        best, result = self._best_score(), _Result(recipe.name)
        self._results.append(result)
        self._current = training
        while not training.has_ended:
            done = self._done.popleft() if self._done else None
            round_ = training.add_round(done.trees, done.weight) if done else training.grow_round()
            result.rounds.append(round_)
            yield replace(round_, candidate=recipe.name)
            if _is_hopeless(result.rounds, best):
                self._current, result.rounds = None, result.rounds[-1:]
                return
        self._end_candidate()

    def _end_candidate(self) -> None:
        training, self._current = self._current, None
        if training:
            result = self._results[-1]
            if len(self._results) == 1:  # Any other candidate that diverges just gets no weight.
                training.gradients.refuse_divergence(training.state)
            result.rounds = list(training.keep(result.rounds))
            training.undo_surplus()
            result.scores = training.scores()

    def _try_linear(self) -> None:
        if self.plan.first.tree.min_impurity_decrease:
            return  # Its splits have no gain of their own to hold to the limit.
        if not self.plan.first.objective.suits_linear_start(self.data, self.folds.base):
            return
        self._first_trees = [
            self.boosting.fold_model(fold, self._results[0].rounds)
            for fold in range(len(self.folds.matrices))
        ]
        gains = [own.gain_by_feature(own.trees.gain) for own in self._first_trees]
        linear = LinearStart(self.plan.first, self.folds, gains)
        if not linear.features[0]:
            return
        scale = BoostingTraining(self.plan.first, self.folds)
        tables = max(linear.fit(), key=lambda own: scale.score_at(linear.scores(own)))
        training = BoostingTraining(self.plan.first, self.folds)
        self._linear_rounds = [training.add_round(r.trees, 1.0) for r in linear.rounds(tables)]
        # Without scores, it gets no weight of its own: averaging over the folds helps it less than
        # it helps trees, so its out-of-fold loss would win it too much.
        self._results.append(_Result(LINEAR, self._linear_rounds))

    def _best_score(self) -> float:
        scores = (own.rounds[-1].validation_score for own in self._results if own.scores)
        return max(scores, default=-np.inf)

    def _is_worth_trying(self, recipe: Recipe) -> bool:
        first, linear = self._results[0].rounds, self._linear_rounds
        if recipe.has_linear_start and not linear:
            return False
        if recipe.needs_peaks and not self.folds.outliers.are_kept:
            return False
        work = self.data.n_training * len(self.folds.base) * len(first)
        is_next = bool(linear) and len(self._results) == 2
        return work <= recipe.most_work or (
            is_next
            and _is_within(_NEARLY_LINEAR, linear[-1].validation_score, first[-1].validation_score)
        )

    def _weights(self) -> Floats:
        best = self._best_score()
        is_left = np.array(
            [
                bool(own.scores) and _is_within(_USELESS, own.rounds[-1].validation_score, best)
                for own in self._results
            ]
        )
        left, weights = list(compress(self._results, is_left)), np.zeros(len(is_left))
        scale = BoostingTraining(self.plan.first, self.folds) if len(left) > 1 else self.boosting

        def score_of(shares: Floats) -> float:
            parts = [(share, own.scores) for share, own in zip(shares, left, strict=True) if share]
            folds = range(len(self.folds.matrices))
            return scale.score_at(
                sum((share * own[fold] for share, own in parts), np.zeros(1)) for fold in folds
            )

        weights[is_left] = blend_weights(
            [own.rounds[-1].validation_score for own in left], score_of
        )
        return weights

    def _with_linear_figures(self, model: Model) -> Model:
        """Its trees were fitted to its own values by bin, so their gains and counts are not rows'.

        They get the first candidate's gain for as much as the linear model lowers the loss. Their
        numbers of rows are known only where every row weighs 1.
        """
        if not (self._linear_rounds and model.candidates[1].n_rounds):
            return model
        first, linear = model.candidates[:2]
        falls = max(0.0, self._first_loss - linear.loss), max(0.0, self._first_loss - first.loss)
        own, fold_models = slice(first.n_rounds, first.n_rounds + linear.n_rounds), []
        for fold_model, firsts in zip(model.fold_models, self._first_trees, strict=False):
            total = (firsts.trees.gain * firsts.trees.weight).sum() * falls[0] / (max(falls) or 1.0)
            gain = fold_model.trees.gain.copy()
            gain[own] *= total / (gain[own].sum() or 1.0)
            trees = fold_model.trees
            counts = trees.cover if self.data.weights is None else trees.cover[:0]
            trees = replace(trees, gain=gain, row_count=counts.astype(np.uint32))
            fold_models.append(replace(fold_model, trees=trees))
        return replace(model, fold_models=tuple(fold_models))


def _is_hopeless(rounds: Sequence[Round], best: float) -> bool:
    """Whether it would stay far behind, even at its latest pace for many more rounds."""
    if len(rounds) % _CHECK_EVERY:
        return False
    before, now = (rounds[i].validation_score for i in (-_CHECK_EVERY, -1))
    hoped = now + max(0.0, now - before) / _CHECK_EVERY * max(200, 2 * len(rounds))
    return not _is_within(_HOPELESS, hoped, best)


def _is_within(share: float, score: float, best: float) -> bool:
    return score >= best - share * abs(best)
