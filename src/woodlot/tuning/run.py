"""One run of the boosting loop, which ends when the validation rows say so."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from woodlot.algorithms.boosting import Booster
from woodlot.algorithms.rounds import Progress, Round, training_facts
from woodlot.arrays import Floats
from woodlot.backend.bin_matrix import BinMatrix
from woodlot.backend.growing import pack
from woodlot.model.ensemble import FoldModel, Measure, Model
from woodlot.model.trend import Trend
from woodlot.model.updates import with_more_trees
from woodlot.tuning.stopping import EarlyStopping, MemorisingLimit, ShrinkageFloor

IsHopeless = Callable[[Sequence[Round]], bool]
"""A test of whether a run with these rounds should be abandoned."""
CHECK_EVERY = 25
"""The number of rounds between two such tests."""


@dataclass(frozen=True, eq=False)
class Run:
    booster: Booster
    rounds: Sequence[Round]
    """The rounds up to the best one, or all of them if the run was cut short."""
    surplus: list[Round] = field(default_factory=list)
    """The later rounds, for as long as they are still in the booster's raw scores."""
    was_abandoned: bool = False

    @property
    def trees_per_round(self) -> int:
        return self.booster.trees_per_round

    @property
    def kept_matrices(self) -> Sequence[BinMatrix]:
        """The bins that each of the kept fold models reads."""
        return self.booster.folds.matrices[: self.booster.validation.n_kept]

    def rewind(self) -> Booster:
        """Take the surplus rounds out of the booster's raw scores, and return the booster."""
        self.booster.undo(self.surplus)
        self.surplus.clear()
        return self.booster

    def with_trees_of(self, rounds: Iterable[Round]) -> Run:
        """Return a run with the weights and losses of this one, and the trees of these rounds."""
        pairs = zip(self.rounds, rounds, strict=True)
        return Run(self.booster, [replace(old, trees=new.trees) for old, new in pairs])

    def model(self) -> Model:
        booster, folds = self.booster, self.booster.folds
        names: list[Measure] = ["train_loss", "validation_loss"]
        is_the_loss = all(r.validation_score == -r.validation_loss for r in self.rounds)
        if booster.validation.has_rows and not is_the_loss:
            names.append("validation_score")
        model = Model(
            family="boosting",
            fold_models=self._fold_models(),
            combine="sum",
            link=booster.settings.objective.link,
            trees_per_round=self.trees_per_round,
            trend=Trend.mean(folds.trends[: booster.validation.n_kept]) if folds.trends else None,
            measures={name: self._history(name) for name in names},
            **training_facts(folds.given, folds.earlier),
        )
        if folds.earlier is None:
            return model
        earlier, measures = folds.earlier.model, dict(model.measures)
        if not np.array_equal(earlier.first_score, folds.base):
            measures["first_score"] = earlier.first_score
        return replace(model, trend=earlier.trend, candidates=earlier.candidates, measures=measures)

    def fold_model(self, fold: int) -> FoldModel:
        """Return a fold model of this run's trees alone."""
        folds, step = self.booster.folds, self.booster.trees_per_round
        features = folds.matrices[fold].features
        grown = [tree for r in self.rounds for tree in r.trees[fold * step : (fold + 1) * step]]
        weights = [r.weight for r in self.rounds for _ in range(step)]
        return FoldModel(features, pack(grown, weights, features, folds.data.n_threads), folds.base)

    def kept_fold_models(self) -> tuple[FoldModel, ...]:
        """Return the fold models that are not trials, with this run's trees alone."""
        return tuple(map(self.fold_model, range(self.booster.validation.n_kept)))

    def _fold_models(self) -> tuple[FoldModel, ...]:
        earlier = self.booster.folds.earlier
        if earlier is None:
            return self.kept_fold_models()
        if not self.rounds:
            return earlier.model.fold_models
        later = [fold_model.trees for fold_model in self.kept_fold_models()]
        return with_more_trees(earlier.model.fold_models, later)

    def _history(self, name: Measure) -> Floats:
        """Return a figure for each round, with NaN where one has none, or nothing if none has."""
        figures = [getattr(round_, name) for round_ in self.rounds]
        if earlier := self.booster.folds.earlier:
            before = list(earlier.model.measures.get(name, ()))
            figures = (before or [np.nan] * earlier.model.n_rounds) + figures
        return np.empty(0) if np.isnan(figures).all() else np.array(figures)


class Runner:
    """Takes a booster as far as its stopping rule says, and never a round further."""

    def __init__(self, booster: Booster, name: str = "", yardstick: float | None = None) -> None:
        self._booster, self._name, self._rounds = booster, name, list[Round]()
        settings, validation = booster.settings, booster.validation
        to_beat = booster.stopping_score(booster.n_rounds) if booster.folds.earlier else -math.inf
        self._stopping = EarlyStopping(
            settings.patience, settings.tolerance, to_beat, settings.price_of_size, yardstick
        )
        self._floor = self._limit = None
        is_refitted = any(validation.splits[fold].is_trial for fold in validation.folds)
        if is_refitted and not booster.gradients.is_custom:
            self._floor = ShrinkageFloor(booster.constants_losses, validation.total_losses())
        # A memorised number stays in the target's range, but a memorised class grows ever surer.
        if booster.reported is not validation and not validation.data.targets.task.estimates_y:
            self._limit = MemorisingLimit()

    def run(
        self,
        progress: Progress,
        is_hopeless: IsHopeless | None = None,
        others: Sequence[Runner] = (),
    ) -> Run:
        """Boost until early stopping, the limit on rounds, a callback or `is_hopeless` ends it.

        Meanwhile the `others` share the threads. Their rounds wait until they are run in turn.
        """
        booster, rounds, n_reported = self._booster, self._rounds, 0
        while not progress.is_stopped and (n_reported < len(rounds) or not self._has_ended):
            if n_reported == len(rounds):
                self._advance(progress, is_hopeless, others)
            round_, n_reported = rounds[n_reported], n_reported + 1
            progress.report(round_)
            if not progress.is_stopped and self._fails(is_hopeless, n_reported):
                return Run(booster, rounds[:n_reported], was_abandoned=True)
        n_kept = self._stopping.n_to_keep if self._has_ended else len(rounds)
        return Run(booster, rounds[:n_kept], rounds[n_kept:])

    @property
    def _has_ended(self) -> bool:
        return self._stopping.is_over or self._booster.n_rounds >= self._booster.settings.n_rounds

    def _fails(self, is_hopeless: IsHopeless | None, n_rounds: int) -> bool:
        is_due = n_rounds > 0 and n_rounds % CHECK_EVERY == 0
        return is_hopeless is not None and is_due and is_hopeless(self._rounds[:n_rounds])

    def _advance(
        self, progress: Progress, is_hopeless: IsHopeless | None, others: Sequence[Runner]
    ) -> None:
        """Grow all the rounds that are sure to be wanted, whatever their losses turn out to be."""
        others = [
            other
            for other in others
            if not (other._has_ended or other._fails(is_hopeless, len(other._rounds)))
        ]
        for runner in self, *others:
            n_rounds = 1 if progress.may_stop else runner._count_sure_rounds(bool(is_hopeless))
            runner._booster.queue_rounds(n_rounds, progress.done(runner._name))
        self._booster.backend.run([other._booster.backend for other in others])
        for runner in self, *others:
            for round_ in runner._booster.take_rounds(runner._name):
                progress.keep(round_)
                runner._note(round_)

    def _count_sure_rounds(self, is_checked: bool) -> int:
        settings = self._booster.settings
        counts = [settings.n_rounds, self._stopping.n_sure_rounds]
        if self._limit:
            counts.append(self._limit.n_sure_rounds(settings.rate))
        if is_checked:
            counts.append(CHECK_EVERY - len(self._rounds) % CHECK_EVERY)
        return int(min(counts))

    def _note(self, round_: Round) -> None:
        self._rounds.append(round_)
        rate, loss, floor, limit = round_.weight, round_.validation_loss, self._floor, self._limit
        validation = self._booster.validation
        self._stopping.note(
            round_.validation_score,
            loss,
            is_too_soon=bool(floor and floor.is_too_soon(rate, validation.total_losses())),
            is_too_late=bool(limit and limit.is_too_late(rate, loss)),
        )


def run(booster: Booster, progress: Progress | None = None, name: str = "") -> Run:
    return Runner(booster, name).run(progress or Progress())


def run_together(boosters: Sequence[Booster]) -> list[Run]:
    """Run independent boosters, with all their fold models as one set of jobs."""
    runners = [Runner(booster) for booster in boosters]
    return [runner.run(Progress(), others=runners[i + 1 :]) for i, runner in enumerate(runners)]
