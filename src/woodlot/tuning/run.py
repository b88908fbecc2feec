"""One run of the boosting loop, which ends when the validation rows say so."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from woodlot.algorithms.boosting import Booster
from woodlot.algorithms.rounds import Progress, Round, training_facts
from woodlot.arrays import Floats
from woodlot.backend.growing import pack
from woodlot.model.ensemble import FoldModel, Measure, Model
from woodlot.tuning.stopping import EarlyStopping, MemorisingLimit, ShrinkageFloor


@dataclass(frozen=True, eq=False)
class Run:
    booster: Booster
    rounds: Sequence[Round]
    """The rounds up to the best one, or all of them if the run was cut short."""
    surplus: list[Round] = field(default_factory=list)
    """The later rounds, for as long as they are still in the booster's raw scores."""
    was_abandoned: bool = False

    def rewind(self) -> Booster:
        """Take the surplus rounds out of the booster's raw scores, and return the booster."""
        while self.surplus:
            round_ = self.surplus.pop()
            self.booster.backend.revisit(round_.trees)
            self.booster.backend.add_trees(round_.trees, -round_.weight)
        return self.booster

    def model(self) -> Model:
        booster, folds = self.booster, self.booster.folds
        names: list[Measure] = ["train_loss", "validation_loss"]
        is_the_loss = all(r.validation_score == -r.validation_loss for r in self.rounds)
        if booster.validation.has_rows and not is_the_loss:
            names.append("validation_score")
        return Model(
            family="boosting",
            fold_models=tuple(map(self.fold_model, range(booster.validation.n_kept))),
            combine="sum",
            link=booster.settings.objective.link,
            trees_per_round=booster.trees_per_round,
            measures={name: self._history(name) for name in names},
            **training_facts(folds.given, folds.earlier),
        )

    def fold_model(self, fold: int) -> FoldModel:
        folds, step = self.booster.folds, self.booster.trees_per_round
        earlier = folds.earlier.model.fold_models[0] if folds.earlier else None
        if earlier and not self.rounds:
            return earlier
        features = folds.matrices[fold].features
        grown = [tree for r in self.rounds for tree in r.trees[fold * step : (fold + 1) * step]]
        trees = pack(grown, [r.weight for r in self.rounds for _ in range(step)], features)
        if earlier:
            trees = earlier.trees.followed_by(trees, earlier.is_category)
        return FoldModel(features, trees, folds.base)

    def _history(self, name: Measure) -> Floats:
        """Return a figure for each round, with NaN where one has none, or nothing if none has."""
        figures = [getattr(round_, name) for round_ in self.rounds]
        if earlier := self.booster.folds.earlier:
            before = list(earlier.model.measures.get(name, ()))
            figures = (before or [np.nan] * earlier.model.n_rounds) + figures
        return np.empty(0) if np.isnan(figures).all() else np.array(figures)


def run(
    booster: Booster,
    progress: Progress | None = None,
    name: str = "",
    is_hopeless: Callable[[Sequence[Round]], bool] = lambda rounds: False,
) -> Run:
    """Boost until early stopping, the limit on rounds, a callback or `is_hopeless` ends it."""
    progress, note, stopping = progress or Progress(), *_early_stopping(booster)
    rounds = []
    for round_ in booster.rounds(progress.done):
        rounds.append(round_)
        note(round_)
        progress.report(replace(round_, candidate=name) if name else round_)
        if not progress.is_stopped and is_hopeless(rounds):
            return Run(booster, rounds, was_abandoned=True)
        if progress.is_stopped or stopping.is_over:
            break
    has_ended = stopping.is_over or booster.n_rounds >= booster.settings.n_rounds
    n_kept = stopping.n_to_keep if has_ended else len(rounds)
    return Run(booster, rounds[:n_kept], rounds[n_kept:])


def _early_stopping(booster: Booster) -> tuple[Callable[[Round], None], EarlyStopping]:
    """Return the function that takes note of each round, and the rule that it tells."""
    settings, validation = booster.settings, booster.validation
    to_beat = booster.stopping_score(booster.n_rounds) if booster.folds.earlier else -math.inf
    stopping = EarlyStopping(settings.patience, settings.tolerance, to_beat)
    floor = limit = None
    is_refitted = any(validation.splits[fold].is_trial for fold in validation.folds)
    if is_refitted and not booster.gradients.is_custom:
        floor = ShrinkageFloor(booster.constants_losses, validation.total_losses())
    # A memorised number stays in the target's range, but a memorised class grows ever surer.
    if booster.reported is not validation and not validation.data.targets.task.estimates_y:
        limit = MemorisingLimit()

    def note(round_: Round) -> None:
        rate, loss = round_.weight, round_.validation_loss
        stopping.note(
            round_.validation_score,
            loss,
            is_too_soon=bool(floor and floor.is_too_soon(rate, validation.total_losses())),
            is_too_late=bool(limit and limit.is_too_late(rate, loss)),
        )

    return note, stopping
