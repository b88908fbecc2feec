"""How much a model relies on each of the user's columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.reading.alignment import check_aligned
from woodlot.data.table import Table
from woodlot.data.targets.weights import read_weights
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.finishing.oob_score import flexible_metric
from woodlot.inspection.arguments import (
    check_count,
    columns_in_use,
    copy_columns,
    read_truth,
    some_queries,
    some_rows,
    with_columns,
)
from woodlot.inspection.evaluate.evaluation import is_like_training
from woodlot.inspection.evaluate.learning_curve import Voters
from woodlot.inspection.evaluate.task_metrics import Evaluator
from woodlot.inspection.explain.column_trees import ColumnTrees
from woodlot.inspection.explain.out_of_bag import OutOfBagTrees, find_voters
from woodlot.inspection.explain.shapley import check_is_sum, scale_of
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import figure
from woodlot.tasks.truth import Truth

_MOST_LINES = 30
_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False, repr=False)
class Importance(Result):
    """The importance of each column. It prints with the most important first.

    Attributes
    ----------
    method
        The method that was used: "permutation", "gain" or "shap".
    measure
        The meaning of the values, in words.
    feature_names
        The columns, in the order of training.
    values
        The importance of each column, in the order of `feature_names`.
    spread
        The standard deviation over the repeats of a permutation, or None for the other methods.
    out_of_bag
        Whether the rows were a forest's training rows, each scored by the trees that never drew it.
    like_training
        Whether the shuffled rows look like training rows, and were scored by trees that saw them.
        A column that the model only memorised then looks important.
    """

    method: str
    measure: str
    feature_names: list[str]
    values: Floats
    spread: Floats | None = None
    out_of_bag: bool = False
    like_training: bool = False

    def _blocks(self) -> Sequence[Block]:
        order = np.argsort(-self.values, kind="stable")
        figures = [self.values] if self.spread is None else [self.values, self.spread]
        rows = np.column_stack(figures)
        lines = [[self.feature_names[j], *map(figure, rows[j])] for j in order[:_MOST_LINES]]
        grid = Grid(["column", "importance", "spread"][: 1 + len(figures)], lines)
        n_more = len(order) - len(lines)
        blocks: list[Block] = [f"Importance: {self.measure}.", grid]
        if n_more:
            blocks.append(f"And {n_more:,} more.")
        if self.like_training:
            blocks.append(
                "These look like the training rows. If so, a column that the model only memorised "
                "looks important too."
            )
        return blocks


def importance(
    model: Estimator,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    method: str = "permutation",
    scoring: Any = None,
    n_repeats: int = 5,
    max_rows: int | None = 10_000,
    random_state: int | None = 0,
    offset: Any = None,
    groups: Any = None,
    treatment: Any = None,
) -> Importance:
    """Measure how much a model relies on each column, with the features derived from it.

    Parameters
    ----------
    model
        A fitted estimator.
    X, y
        Rows and their targets, at best ones that the model was not trained on. Given its
        training table, a forest with a bootstrap is scored out of bag. "shap" needs only `X`, and
        "gain" neither.
    sample_weight
        The rows' weights. Only their ratios matter.
    method
        "permutation" is how much worse the model does with the column shuffled. "gain" is the
        column's share of the fall in impurity in training. "shap" is the mean size of its SHAP
        values, averaged over the classes or outputs; several targets count alike.
    scoring
        The score of a permutation: a scorer, its name, or a metric where more is better. By default
        it is the Brier score, the root mean squared error, several targets' mean R², the pinball
        loss, NDCG@10, the concordance index, ROC AUC for anomalies, or the Qini coefficient. The
        last five take no other.
    n_repeats
        The number of times that each column is shuffled.
    max_rows
        The most rows to use. A longer table is sampled, unless this is None.
    random_state
        The seed of the shuffles.
    offset
        The offsets, if the model was fitted with them: a column's name, or a value for each row.
        The default is the column that `fit` was given. It is not shuffled, and has no importance.
    groups
        For a permutation: a ranker's queries, or a causal forest's groups. The default is the
        column from `fit`.
    treatment
        For a permutation of a causal forest. The default is the column from `fit`.
    """
    predictor = predictor_of(model)
    fitted = predictor.model
    names = list(fitted.schema.names)
    if method not in ("permutation", "gain", "shap"):
        raise ValueError(f"method must be 'permutation', 'gain' or 'shap', not {method!r:.60}.")
    if scoring is not None and method != "permutation":
        raise ValueError(f"scoring has no effect on method={method!r}. It is for 'permutation'.")
    if method == "gain":
        if sample_weight is not None:
            raise ValueError("sample_weight has no effect on method='gain', which has training's.")
        return Importance(method, "share of the fall in impurity", names, fitted.gain_by_column())
    if X is None or (y is None and method == "permutation"):
        needs = "X" if method == "shap" else "X and y"
        raise ValueError(
            f"method={method!r} needs {needs}. "
            "Only method='gain' needs no rows, and 'shap' needs no y."
        )

    if method == "shap":
        return _shap_importance(predictor, X, sample_weight, offset, max_rows)

    check_count("n_repeats", n_repeats)
    if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be a scorer, its name or a metric, not {scoring!r:.60}.")
    task, change = fitted.task, fitted.task.wording.importance
    if scoring is not None and not (task.has_classes or task.estimates_y):
        raise ValueError(f"scoring is not for {task}, where importance is the {change}.")
    given = FitArguments(X, y, sample_weight, offset, groups, treatment=treatment)
    kept, table, targets = read_truth(model, given)
    rows = some_queries(table, targets, max_rows)
    voters = find_voters(model, FitArguments(X, y, sample_weight), kept, rows)
    known = np.arange(len(rows)) if voters is None else np.flatnonzero(voters.any(axis=0))
    truth = Evaluator(predictor, model.params_, targets.take(rows[known])).truth
    loss = _loss(predictor, truth, scoring)
    weights = np.ones(len(targets)) if targets.sample_weight is None else targets.sample_weight
    generator = np.random.default_rng(random_state)
    orders = [_shuffle(generator, weights[rows]) for _ in range(n_repeats)]
    rises = _rises(predictor, table.take(rows), voters, lambda scores: loss(scores[known]), orders)
    if scoring is not None:
        change = f"fall in {scoring if isinstance(scoring, str) else 'the score'}"
    measure = f"{change} when the column is shuffled" + ", out of bag" * (voters is not None)
    return Importance(
        method,
        measure,
        names,
        rises.mean(axis=1),
        rises.std(axis=1),
        out_of_bag=voters is not None,
        like_training=voters is None and is_like_training(fitted, table, targets),
    )


def _shuffle(generator: np.random.Generator, weights: Floats) -> NDArray[np.int64]:
    """Return the row whose value each row takes. A heavy row stands for many, so it gives more."""
    if not np.ptp(weights):
        return generator.permutation(len(weights))
    shares = weights / weights.max()
    return generator.choice(len(weights), len(weights), p=shares / shares.sum())


def _shap_importance(
    predictor: Predictor, X: Any, sample_weight: Any, offset: Any, max_rows: int | None
) -> Importance:
    model, table = predictor.model, predictor.encode(X, offset)
    check_is_sum(model)
    weights = read_weights(sample_weight, table.n_rows)
    check_aligned({"X": X, "sample_weight": sample_weight})
    weights = np.ones(table.n_rows) if weights is None else weights / weights.max()
    kept = np.flatnonzero(weights)
    rows = kept[some_rows(table.take(kept), max_rows)]

    sizes = np.zeros((len(model.schema.columns), model.n_outputs))
    step = max(64, _CELLS_AT_ONCE // sizes.size)
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        sizes += np.tensordot(weights[block], np.abs(predictor.shap_values(table.take(block))), 1)
    sizes = model.task.in_common_unit(sizes / weights[rows].sum())
    measure = model.task.wording.shap_importance.format(scale=scale_of(model))
    return Importance("shap", measure, list(model.schema.names), sizes.mean(axis=1))


def _loss(predictor: Predictor, truth: Truth, scoring: Any) -> Callable[[Floats], float]:
    """Return a function from raw scores to a loss, for which lower is better."""
    if scoring is None:
        return lambda scores: predictor.model.task.importance_loss(truth, predictor.link(scores))
    metric = flexible_metric(scoring, "scoring", predictor.model)
    return lambda scores: -metric.compute(truth.y, scores, truth.weights)


def _rises(
    predictor: Predictor,
    table: Table,
    voters: Voters | None,
    loss: Callable[[Floats], float],
    orders: list[NDArray[np.int64]],
) -> Floats:
    """Return how much the loss rises, by column and by shuffle. Any `voters` score each row."""
    used = columns_in_use(predictor.model)
    columns = copy_columns(predictor.model, table, used)
    if voters is None:
        column_trees = ColumnTrees(predictor)
        scores = predictor.scores(with_columns(table, columns))
    else:
        column_trees = OutOfBagTrees(predictor, voters)
        scores = predictor.scores_among(with_columns(table, columns), voters)
    unshuffled, rises = loss(scores), np.zeros((len(columns), len(orders)))
    for j in used:
        rescore = column_trees.rescorer(j, columns, table, scores)
        rises[j] = [loss(rescore(columns[j].take(order))) - unshuffled for order in orders]
    return rises
