"""How a model's error changes as its rounds are added."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from woodlot.algorithms.forest import Forest
from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.evaluate.task_metrics import Evaluator
from woodlot.metrics.metric import GREATER_IS_BETTER, metric_label
from woodlot.metrics.standard import log_loss

Voters = NDArray[np.bool_]

SHARE_WRONG = "share of rows wrong"


@dataclass(frozen=True, eq=False)
class Stage:
    """The model as it stood after a round, on some rows."""

    round: int
    residuals: Floats
    """The residuals of the first output. They mean nothing for a ranker or a survival model."""
    measure: str
    loss: float
    answers: Floats

    @property
    def greater_is_better(self) -> bool:
        return self.measure in map(metric_label, GREATER_IS_BETTER)


def some_rounds(n_rounds: int, most: int) -> list[int]:
    """Choose rounds from 1 to the last: every early one, where most changes, and then fewer."""
    rounds = [1]
    while rounds[-1] < n_rounds:
        growth = (n_rounds / rounds[-1]) ** (1 / (most - len(rounds)))
        rounds.append(max(rounds[-1] + 1, round(rounds[-1] * growth)))
    return rounds


def out_of_bag_voters(forest: Forest, n_trees: int, rows: NDArray[np.int64]) -> Voters:
    """Return, by tree and row, whether the tree never drew the row."""
    bits = forest.bootstrap.out_of_bag(0, n_trees).reshape(n_trees, -1)
    return (bits[:, rows // 8] >> rows % 8 & 1).astype(np.bool_)


def starting_scores(predictor: Predictor, table: Table) -> Floats:
    """Return the raw scores before any tree: a constant, plus any trend and any offset."""
    model = predictor.model
    start = model.first_score if model.combine == "sum" else model.prior
    start = start + predictor.trend_scores(table)
    return start if table.offset is None else start + table.offset


def stages(
    model: Estimator, scored: ScoredRows, rounds: list[int], voters: Voters | None = None
) -> Iterator[Stage]:
    """Yield the model's state after each of these rounds, where round 0 is the start.

    With `voters`, each row is predicted only by the trees that are marked for it.
    """
    for number, scores in _scores(predictor_of(model), scored.table, rounds, voters):
        if not np.isnan(scores[:, 0]).all():
            yield stage_of(model, scored, number, scores)


def stage_of(model: Estimator, scored: ScoredRows, number: int, scores: Floats) -> Stage:
    """Return the stage that has these raw scores. Its loss leaves out rows that have none."""
    now = replace(scored, scores=scores, answers=predictor_of(model).link(scores))
    known = np.flatnonzero(~np.isnan(scores[:, 0]))
    residuals = (now.one_output(0) if now.outputs else now).residuals
    return Stage(number, residuals, *_loss(model, now, known), now.answers)


def _scores(
    predictor: Predictor, table: Table, rounds: list[int], voters: Voters | None
) -> Iterator[tuple[int, Floats]]:
    fitted = predictor.model
    if 0 in rounds:
        yield 0, starting_scores(predictor, table)
    if voters is None and fitted.combine != "median":
        staged = enumerate(predictor.staged_scores(table), 1)
        yield from ((number, scores) for number, scores in staged if number in rounds)
        return

    # Walking deep trees is most of the work, so it is done once for all the sizes of forest.
    trees = fitted.fold_models[0].trees
    reached = trees.value_row[predictor.leaves(table) + trees.first_leaf].T
    voters = np.ones(reached.shape, np.bool_) if voters is None else voters
    if fitted.combine == "median":
        values = np.ma.array(trees.values[reached, 0], mask=~voters)
        for number in filter(None, rounds):
            yield number, np.ma.median(values[:number], axis=0).filled(np.nan)[:, None]
        return
    sums = np.zeros((table.n_rows, fitted.n_outputs))
    for number, (value_rows, votes) in enumerate(zip(reached, voters, strict=True), 1):
        sums[votes] += trees.values[value_rows[votes]]
        if number in rounds:
            n_voters = voters[:number].sum(axis=0)[:, None]
            yield number, sums / np.where(n_voters > 0, n_voters, np.nan)


def _loss(model: Estimator, now: ScoredRows, rows: NDArray[np.intp]) -> tuple[str, float]:
    """Return the name of the measure that suits the family, and its value on these rows."""
    predictor, targets, answers = predictor_of(model), now.targets.take(rows), now.answers[rows]
    if not predictor.model.n_classes:
        evaluator = Evaluator(predictor, model.params_, targets, times=np.empty(0))
        name, value = next(iter(evaluator.metrics(answers).overall.items()))
        return metric_label(name), value
    if predictor.model.family != "boosting":
        return SHARE_WRONG, float(np.average(now.errors[rows], weights=targets.sample_weight))
    return metric_label("log_loss"), log_loss(targets.y, answers, targets.sample_weight)
