"""Several candidates for boosting on the same folds, blended by their out-of-fold loss.

The blend is a weighted mean of the candidates' raw scores. So it is one ordinary model: their trees
one candidate after another, each with its weight multiplied by its candidate's.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from woodlot.algorithms.boosting import Booster, BoostingSettings, Folds
from woodlot.algorithms.rounds import Progress, Round
from woodlot.arrays import Floats
from woodlot.model.ensemble import Candidate, Model
from woodlot.tuning.greedy_selection import blend_weights
from woodlot.tuning.linear_start import LinearStart, fit_linear_start
from woodlot.tuning.run import CHECK_EVERY, Run, Runner, run
from woodlot.tuning.score_function import ScoreFunction, score_function

STANDARD, LINEAR = "standard", "linear model"
"""The names of the first candidate, and of the linear model that some others start from."""
LINEAR_START = "linear start"
"""The first words of the name of a candidate that starts from the linear model."""
_HOPELESS = 0.05
"""A candidate is abandoned when it seems sure to stay this share behind the best."""
_NEARLY_LINEAR = 0.1
_USELESS = 0.5


@dataclass(frozen=True)
class Alternative:
    """The settings of a later candidate, which differ from the first's in trees, rate and seed."""

    name: str
    settings: BoostingSettings
    has_linear_start: bool = False
    needs_outliers: bool = False
    """True if it is tried only where the target has outliers that are kept."""
    most_cost: float = np.inf
    """The most rows × raw scores × rounds of the first candidate at which this one is tried."""


@dataclass(frozen=True, eq=False)
class Finished:
    """A candidate whose training is over."""

    name: str
    rounds: Sequence[Round]
    scores: Sequence[Floats] = ()
    """Each fold model's raw scores for all rows. Without them, it can have no weight of its own."""

    @classmethod
    def of(cls, name: str, result: Run) -> Finished:
        if result.was_abandoned:
            return cls(name, result.rounds[-1:])
        booster = result.rewind()
        folds = range(len(booster.folds.matrices))
        return cls(name, result.rounds, [booster.backend.scores(fold) for fold in folds])

    @property
    def score(self) -> float:
        return self.rounds[-1].validation_score

    def record(self, weight: float, share: float, settings: BoostingSettings | None) -> Candidate:
        """Return what the model keeps about this candidate."""
        loss, n_rounds = self.rounds[-1].validation_loss, len(self.rounds) * bool(share)
        return Candidate(self.name, loss, weight, n_rounds, _varied(settings) if settings else {})


def blend(
    first: Booster, alternatives: Sequence[Alternative], progress: Progress
) -> tuple[Model, Run, int]:
    """Train the candidates and blend them.

    Return the model, a run of its rounds, and the number of rounds that the first candidate kept.
    """
    constants_loss = first.losses()[1]
    standard = run(first, progress, STANDARD)
    # Any other candidate that diverges just gets no weight.
    first.gradients.refuse_divergence(first.backend)
    candidates = [Finished.of(STANDARD, standard)]

    linear = None if progress.is_stopped else fit_linear_start(standard)
    if linear:
        # It gets no weight of its own. Averaging over the folds helps it less than it helps trees,
        # so its out-of-fold loss would win it too much.
        candidates.append(Finished(LINEAR, linear.rounds))
    worthwhile = _worth_trying(alternatives, standard, candidates)
    _try_in_turn(worthwhile, first.folds, linear, progress, candidates)

    weights = choose_weights(candidates, score_function(first.settings, first.folds))
    shares = tree_shares(alternatives, [candidate.name for candidate in candidates], weights)
    blended = standard if weights[0] == 1 else _join(first, candidates, shares)
    settings = {STANDARD: first.settings} | {a.name: a.settings for a in alternatives}
    records = tuple(
        candidate.record(weight, share, settings.get(candidate.name))
        for candidate, weight, share in zip(candidates, weights.tolist(), shares, strict=True)
    )
    model = replace(blended.model(), candidates=records)
    if linear:
        model = linear.with_gains_and_counts(model, constants_loss)
    return model, blended, len(standard.rounds)


def start_alternative(
    alternative: Alternative, folds: Folds, linear: LinearStart | None
) -> Booster:
    start = linear.rounds if linear and alternative.has_linear_start else ()
    return Booster(alternative.settings, folds).start_from(start)


def choose_weights(candidates: Sequence[Finished], score_of: ScoreFunction) -> Floats:
    """Return the weights with which the mean of the candidates' raw scores does best."""
    best = _best_score(candidates)
    is_useful = [bool(c.scores) and _is_within(_USELESS, c.score, best) for c in candidates]
    useful = [c for c, is_in in zip(candidates, is_useful, strict=True) if is_in]

    def score_of_mean(weights: Floats) -> float:
        pairs = zip(weights, useful, strict=True)
        return score_of([(weight, candidate.scores) for weight, candidate in pairs if weight])

    weights = np.zeros(len(candidates))
    weights[is_useful] = blend_weights([c.score for c in useful], score_of_mean)
    return weights


def tree_shares(
    alternatives: Sequence[Alternative], names: Sequence[str], weights: Iterable[float]
) -> list[float]:
    """Return each candidate's factor on its trees. The linear model serves all that use it."""
    shares = dict(zip(names, weights, strict=True))
    if LINEAR in shares:
        shares[LINEAR] += sum(shares.get(a.name, 0.0) for a in alternatives if a.has_linear_start)
    return list(shares.values())


def _varied(settings: BoostingSettings) -> dict[str, float | str | None]:
    """Return the parameters in which candidates may differ, under their public names."""
    return {
        "learning_rate": round(settings.rate, 12),
        "max_leaf_nodes": settings.tree.max_leaves,
        "max_features": settings.tree.max_features,
        "l2_regularization": round(settings.tree.l2, 12),
        "min_samples_leaf": settings.tree.min_rows_leaf,
    }


def _join(first: Booster, candidates: Sequence[Finished], shares: Sequence[float]) -> Run:
    """Add up the candidates' rounds again, to measure the blend's own losses after each."""
    booster = Booster(first.settings, first.folds)
    rounds = booster.repeat(
        (round_.trees, round_.weight * share)
        for candidate, share in zip(candidates, shares, strict=True)
        if share
        for round_ in candidate.rounds
    )
    return Run(booster, rounds)


def _worth_trying(
    alternatives: Sequence[Alternative], standard: Run, tried: Sequence[Finished]
) -> list[Alternative]:
    """Choose among the alternatives, once the first candidate and any linear model are `tried`."""
    folds, has_linear = standard.booster.folds, tried[-1].name == LINEAR
    cost = folds.data.n_training * len(folds.base) * len(standard.rounds)
    possible = [
        alternative
        for alternative in alternatives
        if (has_linear or not alternative.has_linear_start)
        and (folds.has_outliers or not alternative.needs_outliers)
    ]
    # One is tried at any cost, if the linear model alone comes near the first candidate.
    n_free = int(has_linear and _is_within(_NEARLY_LINEAR, tried[1].score, tried[0].score))
    return possible[:n_free] + [a for a in possible[n_free:] if cost <= a.most_cost]


def _try_in_turn(
    alternatives: Sequence[Alternative],
    folds: Folds,
    linear: LinearStart | None,
    progress: Progress,
    candidates: list[Finished],
) -> None:
    """Add each alternative to the candidates. Threads to spare work ahead on the next ones."""
    n_at_once = 1 if progress.may_stop else math.ceil(folds.data.n_threads / len(folds.matrices))
    waiting = (Runner(start_alternative(a, folds, linear), a.name) for a in alternatives)
    started: list[Runner] = []
    for alternative in alternatives:
        if progress.is_stopped:
            return
        started += islice(waiting, n_at_once - len(started))
        name, is_hopeless = alternative.name, partial(_is_hopeless, _best_score(candidates))
        result = started.pop(0).run(progress, is_hopeless, started)
        candidates.append(Finished.of(name, result))
        del result  # Its rows' state is freed before the next candidate's is made.


def _best_score(candidates: Sequence[Finished]) -> float:
    return max(candidate.score for candidate in candidates if candidate.scores)


def _is_hopeless(best: float, rounds: Sequence[Round]) -> bool:
    """Tell whether a run would stay far behind, even at its latest pace for many more rounds."""
    before, now = (rounds[i].validation_score for i in (-CHECK_EVERY, -1))
    hoped = now + max(0.0, now - before) / CHECK_EVERY * max(200, 2 * len(rounds))
    return not _is_within(_HOPELESS, hoped, best)


def _is_within(share: float, score: float, best: float) -> bool:
    return score >= best - share * abs(best)
