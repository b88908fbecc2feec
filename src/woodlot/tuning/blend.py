"""Several candidates for boosting on the same folds, blended by their out-of-fold loss.

The blend is a weighted mean of the candidates' raw scores. So it is one ordinary model: their trees
one candidate after another, each with its weight multiplied by its candidate's.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice

import numpy as np

from woodlot.algorithms.boosting import Booster, BoostingSettings, Folds
from woodlot.algorithms.rounds import Progress, Round
from woodlot.arrays import Floats
from woodlot.model.ensemble import Candidate, Measure, Model
from woodlot.tuning.greedy_selection import blend_weights
from woodlot.tuning.linear_start import LinearStart, fit_linear_start
from woodlot.tuning.refit import final_rounds
from woodlot.tuning.run import CHECK_EVERY, Run, Runner, run
from woodlot.tuning.score_function import ScoreFunction, score_function
from woodlot.tuning.stopping import worth_of_doubling

STANDARD, LINEAR = "standard", "linear model"
"""The names of the first candidate, and of the linear model that some others start from."""
LINEAR_START = "linear start"
"""The first words of the name of a candidate that starts from the linear model."""
_HOPELESS = 0.05
"""A candidate is abandoned when it seems sure to stay this share behind the best."""
_NEARLY_LINEAR = 0.1
_USELESS = 0.5
_LITTLE_NOISE = 0.25
"""A target has little noise if the first candidate leaves under this share of the first loss."""


@dataclass(frozen=True)
class Alternative:
    """The settings of a later candidate, which differ from the first's in trees, rate and seed."""

    name: str
    settings: BoostingSettings
    has_linear_start: bool = False
    needs_outliers: bool = False
    """True if it is tried only where the target has outliers that are kept."""
    needs_deciding_column: bool = False
    """True if it is tried only where one column decides the target, and has only that column."""
    most_cost: float = np.inf
    """The most rows × raw scores × rounds of the first candidate at which this one is tried."""
    most_cost_with_little_noise: float = 0.0
    """A higher limit, for where the first candidate finds little noise."""

    def start(self, linear: LinearStart | None) -> Sequence[Round]:
        """Return the rounds that this candidate goes on from."""
        return linear.rounds if linear and self.has_linear_start else ()


@dataclass(frozen=True, eq=False)
class Finished:
    """A candidate whose training is over."""

    name: str
    rounds: Sequence[Round]
    scores: Sequence[Floats] = ()
    """Each fold model's raw scores for all rows. Without them, it can have no weight of its own."""
    size: int = 1
    """The most leaves that its rounds may have, or their number if the leaves have no limit."""

    @classmethod
    def of(cls, name: str, result: Run) -> Finished:
        if result.was_abandoned:
            return cls(name, result.rounds[-1:])
        booster = result.rewind()
        folds = range(len(booster.folds.matrices))
        size = len(result.rounds) * (booster.settings.tree.max_leaves or 1)
        return cls(name, result.rounds, [booster.backend.scores(fold) for fold in folds], size)

    @property
    def score(self) -> float:
        return self.rounds[-1].validation_score

    def record(self, weight: float, share: float, settings: BoostingSettings | None) -> Candidate:
        """Return what the model keeps about this candidate."""
        loss, n_rounds = self.rounds[-1].validation_loss, len(self.rounds) * bool(share)
        return Candidate(self.name, loss, weight, n_rounds, _varied(settings) if settings else {})


def blend(
    first: Booster, alternatives: Sequence[Alternative], progress: Progress, stage: str = ""
) -> tuple[Model, Run, int]:
    """Train the candidates and blend them.

    Return the model, a run of its rounds, and the number of rounds that the first candidate kept.
    The runs' names begin with `stage`, which tells apart two blends in one fit.
    """
    constants_loss = first.losses()[1]
    standard = run(first, progress, stage + STANDARD)
    # Any other candidate that diverges just gets no weight.
    first.gradients.refuse_divergence(first.backend)
    candidates = [Finished.of(STANDARD, standard)]

    linear = None if progress.is_stopped else fit_linear_start(standard)
    if linear:
        # It gets no weight of its own. Averaging over the folds helps it less than it helps trees,
        # so its out-of-fold loss would win it too much.
        candidates.append(Finished(LINEAR, linear.rounds))
    # A candidate that is still learning in its last round has not met the noise yet either.
    has_little_noise = (
        standard.rounds[-1].validation_loss < _LITTLE_NOISE * constants_loss
        or first.n_rounds >= first.settings.n_rounds
    )
    worthwhile = _worth_trying(alternatives, standard, candidates, has_little_noise)
    _try_in_turn(worthwhile, first.folds, linear, progress, candidates, stage)

    weights = choose_weights(
        candidates, score_function(first.settings, first.folds), first.settings.price_of_size
    )
    shares = tree_shares(alternatives, [candidate.name for candidate in candidates], weights)
    blended = standard if weights[0] == 1 else _join(first, candidates, shares)
    settings = {STANDARD: first.settings} | {a.name: a.settings for a in alternatives}
    records = tuple(
        candidate.record(weight, share, settings.get(candidate.name))
        for candidate, weight, share in zip(candidates, weights.tolist(), shares, strict=True)
    )
    final = _final_rounds(first, alternatives, candidates, shares, linear)
    model = replace(blended.with_trees_of(final).model(), candidates=records)
    if blended is not standard:
        model = _with_candidates_losses(model, list(compress(candidates, shares)))
    if linear:
        model = linear.with_gains_and_counts(model, constants_loss)
    return model, blended, len(standard.rounds)


def start_alternative(
    alternative: Alternative, folds: Folds, linear: LinearStart | None
) -> Booster:
    settings = alternative.settings
    if alternative.needs_deciding_column and folds.deciding_column is not None:
        alone = (frozenset([folds.deciding_column]),)
        settings = replace(settings, tree=replace(settings.tree, interactions=alone))
    return Booster(settings, folds).start_from(alternative.start(linear))


def choose_weights(
    candidates: Sequence[Finished], score_of: ScoreFunction, price_of_size: float
) -> Floats:
    """Return the weights with which the mean of the candidates' raw scores does best."""
    best = _best_score(candidates)
    is_useful = [bool(c.scores) and _is_within(_USELESS, c.score, best) for c in candidates]
    useful = [c for c, is_in in zip(candidates, is_useful, strict=True) if is_in]
    worth = worth_of_doubling(price_of_size, best, candidates[0].rounds[0].validation_score)
    least_size = min(candidate.size for candidate in useful)

    def cost(kept: Iterable[Finished]) -> float:
        return worth * math.log2(sum(candidate.size for candidate in kept) / least_size)

    def score_of_mean(weights: Floats) -> float:
        pairs = zip(weights, useful, strict=True)
        score = score_of([(weight, candidate.scores) for weight, candidate in pairs if weight])
        return score - cost(compress(useful, weights))

    weights = np.zeros(len(candidates))
    weights[is_useful] = blend_weights([c.score - cost([c]) for c in useful], score_of_mean)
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
        "n_iter_no_change": settings.patience,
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


def _with_candidates_losses(model: Model, kept: Sequence[Finished]) -> Model:
    """Add the losses that each round had in its own candidate, for the learning curves."""
    rounds = [round_ for candidate in kept for round_ in candidate.rounds]
    losses: dict[Measure, Floats] = {
        "candidate_train_loss": np.array([round_.train_loss for round_ in rounds]),
        "candidate_validation_loss": np.array([round_.validation_loss for round_ in rounds]),
    }
    return replace(model, measures={**model.measures, **losses})


def _final_rounds(
    first: Booster,
    alternatives: Sequence[Alternative],
    candidates: Sequence[Finished],
    shares: Sequence[float],
    linear: LinearStart | None,
) -> Iterator[Round]:
    """Yield the rounds of the candidates that have a share, with any leaves refitted."""
    by_name = {a.name: a for a in (Alternative(STANDARD, first.settings), *alternatives)}
    for candidate in compress(candidates, shares):
        if alternative := by_name.get(candidate.name):
            start = alternative.start(linear)
            yield from final_rounds(alternative.settings, first.folds, candidate.rounds, start)
        else:
            yield from candidate.rounds


def _worth_trying(
    alternatives: Sequence[Alternative],
    standard: Run,
    tried: Sequence[Finished],
    has_little_noise: bool,
) -> list[Alternative]:
    """Choose among the alternatives, once the first candidate and any linear model are `tried`."""
    folds, has_linear = standard.booster.folds, tried[-1].name == LINEAR
    cost = folds.data.n_training * len(folds.base) * len(standard.rounds)
    possible = [
        alternative
        for alternative in alternatives
        if (has_linear or not alternative.has_linear_start)
        and (folds.has_outliers or not alternative.needs_outliers)
        and (folds.deciding_column is not None or not alternative.needs_deciding_column)
    ]
    # One is tried at any cost, if the linear model alone comes near the first candidate.
    n_free = int(has_linear and _is_within(_NEARLY_LINEAR, tried[1].score, tried[0].score))
    return possible[:n_free] + [
        a
        for a in possible[n_free:]
        if cost <= max(a.most_cost, has_little_noise * a.most_cost_with_little_noise)
    ]


def _try_in_turn(
    alternatives: Sequence[Alternative],
    folds: Folds,
    linear: LinearStart | None,
    progress: Progress,
    candidates: list[Finished],
    stage: str,
) -> None:
    """Add each alternative to the candidates. Threads to spare work ahead on the next ones."""
    n_at_once = 1 if progress.may_stop else math.ceil(folds.data.n_threads / len(folds.matrices))
    # A linear start may leave almost no loss, and any gain would be large beside that.
    yardstick = candidates[0].rounds[0].validation_score
    waiting = (
        Runner(start_alternative(a, folds, linear), stage + a.name, yardstick) for a in alternatives
    )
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
