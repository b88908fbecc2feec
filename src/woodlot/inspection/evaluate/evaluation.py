"""How good a model is on some rows, beside a constant prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.training_rows import are_training_rows
from woodlot.data.table import Table
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.dataset.targets import Targets
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import class_position, read_truth
from woodlot.inspection.evaluate.effects import (
    EffectBand,
    Qini,
    bands_grid,
    effect_bands,
    qini_verdict,
)
from woodlot.inspection.evaluate.group_figures import Group, evaluate_groups
from woodlot.inspection.evaluate.group_labels import Grouping, read_grouping
from woodlot.inspection.evaluate.group_tables import group_blocks, group_frame
from woodlot.inspection.evaluate.task_metrics import Evaluator
from woodlot.inspection.evaluate.thresholds import check_threshold, refuse_pos_label
from woodlot.inspection.printing.abbreviation import short, short_labels
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted, significant
from woodlot.inspection.printing.strict_json import plain
from woodlot.metrics.metric import GREATER_IS_BETTER, metric_label
from woodlot.model.ensemble import Model
from woodlot.tasks import TASKS

if TYPE_CHECKING:
    import polars

_MOST_PARTS = 30


@dataclass(frozen=True)
class Part:
    """The figures of one class, target, label, quantile or time.

    Attributes
    ----------
    metrics, baseline
        The model's and the baseline's metrics by name, as in `Evaluation`.
    """

    metrics: dict[str, float]
    baseline: dict[str, float]


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """A model's metrics, and a constant prediction's on the same rows.

    Attributes
    ----------
    n_rows
        The number of rows of positive weight.
    metrics
        The metrics by name, with the model's loss first. One that these rows cannot define is NaN.
        For several targets, labels or quantiles, each is their plain mean.
    baseline
        The same metrics for the constant.
    constant
        The commonest class in training, or the number with the least loss there. For several
        targets, labels or quantiles, a number for each. For effects, training's average effect.
        None for ranking, survival and anomalies.
    like_training
        Whether the rows have the training rows' number and mean target, or for effects their
        columns' values, and so may be those. It is False for anomalies, whose training has no y.
    has_offset
        Whether the model has an offset. The baseline is then that plus a constant raw score.
    task
        "classification", "regression", "ranking", "survival", "multioutput", "multilabel",
        "quantiles", "distribution", "anomaly" or "effect".
    breakdown
        A `Part` for each class, target, label or quantile, or each time of the Brier score.
    pos_label
        The class whose precision, recall, F1 and average precision `metrics` has; or None, where
        they are plain means over the classes. For anomalies, the label that was taken for them.
    threshold
        The probability or anomaly score from which a row was flagged, if one was given.
    is_imported
        Whether the model came from another library. The constant is then that of these rows.
    by
        The name of the column that the rows were grouped by, "group" if it had none, or None.
    by_group
        A `Group` of figures for each value or range of that column, by its name as text.
    standard_errors
        For effects, the standard error of each metric, by name.
    qini_curve
        For effects, the `Qini` curve, which has `to_frame()`. Otherwise None.
    by_prediction
        For effects, an `EffectBand` for each fifth of the rows by predicted effect, the lowest
        first. From 5,000 rows, they are tenths.
    """

    n_rows: int
    metrics: dict[str, float]
    baseline: dict[str, float]
    constant: Any
    like_training: bool = False
    has_offset: bool = False
    task: str = "regression"
    breakdown: dict[str, Part] = field(default_factory=dict)
    pos_label: Any = None
    threshold: float | None = None
    is_imported: bool = False
    by: str | None = None
    by_group: dict[str, Group] = field(default_factory=dict)
    standard_errors: dict[str, float] = field(default_factory=dict)
    qini_curve: Qini | None = None
    by_prediction: tuple[EffectBand, ...] = ()

    @property
    def loss(self) -> str:
        """The name of the model's main metric."""
        return next(iter(self.metrics))

    @property
    def greater_is_better(self) -> bool:
        """Whether more of the main metric is better, as for NDCG, concordance and R²."""
        return self.loss in GREATER_IS_BETTER

    @property
    def breakdown_by(self) -> str | None:
        """What each part of `breakdown` is: "class", "target", "label", "quantile" or "time"."""
        return TASKS[self.task].wording.part

    @property
    def baseline_note(self) -> str:
        """What the baseline predicts, in a sentence."""
        task, constant = TASKS[self.task], self.constant
        if self.has_offset:
            return task.wording.offset_baseline
        if self.is_imported and constant is not None:
            return "The model was imported, so the baseline is the best constant for these rows."
        if isinstance(constant, float) and not task.has_classes:
            constant = significant(constant)
        return task.wording.baseline.format(constant=constant, part=self.breakdown_by)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values that strict JSON can hold, with None for NaN."""
        return {"loss": self.loss, **plain(self)}

    def to_frame(self) -> polars.DataFrame:
        """Return a table of each metric, with the model's and the baseline's value.

        Effects also have the column `standard_error`.

        With `by`, it has a row for each group instead. Its columns are then `group`, `n_rows`, and
        each figure with the ends of its interval, as in `recall`, `recall_low` and `recall_high`.
        """
        import polars

        if self.by_group:
            return group_frame(self.by_group)
        rows = [(name, value, self.baseline[name]) for name, value in self.metrics.items()]
        frame = polars.DataFrame(rows, ["metric", "model", "baseline"], orient="row")
        if self.standard_errors:
            return frame.with_columns(standard_error=polars.Series(self.standard_errors.values()))
        return frame

    def _blocks(self) -> Sequence[Block]:
        blocks = [f"Scored on {counted(self.n_rows, 'row')}.", *self._figures()]
        if self.breakdown:
            blocks += self._parts()
        if self.by_prediction:
            blocks += ["By predicted effect, the lowest first:", bands_grid(self.by_prediction)]
        if self.by is not None:
            blocks += group_blocks(self.by, self.by_group, self._about_calibration())
        if self.like_training:
            blocks.append(
                "These look like the training rows. If so, the figures flatter the model."
            )
        return blocks

    def _about_calibration(self) -> str:
        task, figures = TASKS[self.task], next(iter(self.by_group.values())).calibration
        if any(name.startswith("share_below") for name in figures):
            return "Calibration: the share of the targets that are at or below the quantile."
        if self.pos_label is not None:
            label = short(str(self.pos_label))
            compared = f"the mean probability of {label}, and the share of rows that are {label}"
        elif task.has_classes:
            what = "each label" if task.has_several_targets else "the predicted class"
            compared = f"the mean probability of {what}, and how often that is true"
        elif task.estimates_y:
            compared = "the mean prediction, and the mean target"
        else:
            compared = "the events that a row should have while it is followed, and those it has"
        return f"Calibration: {compared}. The gap is the second less the first."

    def _figures(self) -> list[Block]:
        values = {"model": self.metrics, "standard error": self.standard_errors}
        columns = {"metric": list(map(metric_label, self.metrics))} | {
            title: [significant(figures[name]) for name in self.metrics]
            for title, figures in (values | {"baseline": self.baseline}).items()
            if figures
        }
        task, notes = TASKS[self.task], [self.baseline_note]
        loss, baseline = self.metrics[self.loss], self.baseline[self.loss]
        if task.estimates_effect:
            # On its training rows, a forest seems to find differences even in noise.
            if not self.like_training:
                notes.append(qini_verdict(loss, self.standard_errors[self.loss]))
        elif loss <= baseline if self.greater_is_better else loss >= baseline:
            notes.append(f"The model's {metric_label(self.loss)} is no better.")
        if task.flags_rows:
            notes.append(f"The rows labelled {short(str(self.pos_label))} count as anomalies.")
        elif self.pos_label is not None:
            notes.append(f"Precision, recall and F1 are those of {short(str(self.pos_label))}.")
        elif self.breakdown:
            notes.append(task.wording.mean_of_parts.format(part=self.breakdown_by))
        if self.threshold is not None:
            measure = "a score" if task.flags_rows else "a probability"
            notes.append(f"A row is flagged from {measure} of {self.threshold:g}.")
        return [Grid.of_columns(columns), " ".join(notes)]

    def _parts(self) -> list[Block]:
        parts = list(self.breakdown.values())[:_MOST_PARTS]
        names = [name for name in parts[0].metrics if name != "balanced_accuracy"]
        titles = list(map(TASKS[self.task].part_title, self.breakdown))[:_MOST_PARTS]
        columns = {str(self.breakdown_by): short_labels(titles, 40)}
        for name in names:
            columns[metric_label(name)] = [significant(part.metrics[name]) for part in parts]
            # The baseline predicts one class only, so its precision by class says nothing.
            if name == names[0] != "precision":
                columns["baseline"] = [significant(part.baseline[name]) for part in parts]
        grid = Grid(list(columns), list(zip(*columns.values(), strict=True)))
        n_more = len(self.breakdown) - len(parts)
        return [grid, f"And {n_more:,} more."] if n_more else [grid]


def evaluate(
    model: Estimator,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    groups: Any = None,
    treatment: Any = None,
    threshold: float | None = None,
    pos_label: Any = None,
    times: Any = None,
    by: Any = None,
) -> Evaluation:
    """Score a model beside the best constant prediction for its training rows.

    A classifier gets log loss, accuracy, balanced accuracy, ROC AUC, precision, recall, F1 and
    average precision. A regressor gets RMSE, MAE and R², after its own loss if it has another. A
    ranker gets NDCG@10 and MAP, and a survival model the concordance index and the Brier score. A
    model of a distribution gets the log score and CRPS, before the errors of its mean. An
    isolation forest gets ROC AUC, average precision, precision and recall. A causal forest gets the
    Qini coefficient and the average effect, for which a second forest is fitted to these rows.

    Parameters
    ----------
    model
        A fitted Woodlot estimator.
    X, y
        Rows that the model was not trained on, and their true targets. For anomalies, y has two
        labels, and the anomalies' is True, 1 beside 0, -1 beside 1, or else the rarer.
    sample_weight
        The rows' weights. Only their ratios matter.
    offset
        For a model that was fitted with one. By default, the column that `fit` was given.
    groups
        Likewise, a ranker's queries, or the groups of a causal forest's rows.
    treatment
        Likewise, a causal forest's treatment.
    threshold
        For two classes, or several labels: the probability from which a row counts as
        `pos_label`. By default, each row gets its likeliest class. For anomalies, the anomaly score
        from which a row is flagged, in place of the model's.
    pos_label
        The class whose precision, recall, F1 and average precision are wanted. By default the
        second of two, and with more, a plain mean over the classes.
    times
        For survival, when to take the Brier score. By default, at the deciles of the events' times.
    by
        The name of a column of X, which need not be a feature, or a value for each row. The result
        then also has each group's metrics, share flagged and calibration, with 95 % confidence
        intervals. Numbers or dates with more than 20 values are cut into five ranges.
    """
    predictor = predictor_of(model)
    given = FitArguments(X, y, sample_weight, offset, groups, treatment=treatment)
    rows, table, targets = read_truth(model, given)
    grouping = None if by is None else read_grouping(predictor.model, X, by, rows, table)
    scores = predictor.scores(table)
    dispersions = predictor.dispersions(table, scores)
    result = evaluate_scores(
        model, scores, targets, dispersions, threshold, pos_label, times, grouping
    )
    return replace(result, like_training=is_like_training(predictor.model, table, targets))


def evaluate_scores(
    estimator: Estimator,
    scores: Floats,
    targets: Targets,
    dispersions: Floats | None,
    threshold: float | None = None,
    pos_label: Any = None,
    times: Any = None,
    grouping: Grouping | None = None,
) -> Evaluation:
    """Evaluate raw scores, which must include any offset of the targets."""
    predictor = predictor_of(estimator)
    model = predictor.model
    positive, at = _positive_class(model, threshold, pos_label), _read_times(model, targets, times)
    evaluator = Evaluator(
        predictor, estimator.params_, targets, threshold, positive, at, dispersions
    )
    predictions = predictor.link(scores)
    figures, baseline = evaluator.metrics(predictions), evaluator.baseline_metrics()
    label = None if positive is None else model.classes[positive]
    result = Evaluation(
        len(targets),
        figures.overall,
        baseline.overall,
        model.task.baseline_answer(evaluator.constant, model.classes),
        has_offset=targets.offset is not None,
        task=model.task.name,
        breakdown={name: Part(part, baseline.parts[name]) for name, part in figures.parts.items()},
        pos_label=targets.classes[1] if model.task.flags_rows else label,
        threshold=threshold,
        is_imported=bool(model.imported_from),
        by=grouping.title if grouping else None,
        by_group=evaluate_groups(evaluator, predictions, grouping) if grouping else {},
        standard_errors=model.task.standard_errors(evaluator.truth, predictions),
    )
    if not model.task.estimates_effect:
        return result
    rows = evaluator.truth, predictions[:, 0]
    return replace(result, qini_curve=Qini.of(*rows), by_prediction=effect_bands(*rows))


def evaluate_out_of_sample(estimator: Estimator, rows: OutOfSample) -> Evaluation:
    return evaluate_scores(estimator, rows.scores, rows.targets, rows.dispersions)


def _positive_class(model: Model, threshold: Any, pos_label: Any) -> int | None:
    if threshold is not None:
        check_threshold(model, threshold)
    if not model.n_classes:
        refuse_pos_label(model, pos_label)
        return None
    if pos_label is None:
        return 1 if len(model.classes) == 2 else None
    return class_position(model.classes, pos_label)


def _read_times(model: Model, targets: Targets, times: Any) -> Floats | None:
    if times is None:
        return None
    if not model.has_survival_curves:
        raise ValueError(f"times is for survival, but this model's task is {model.task}.")
    at, last = np.ravel(times), targets.y.max()
    if at.dtype.kind not in "fiu" or not len(at) or not np.all((at >= 0) & (at < last)):
        raise ValueError(
            f"times must be numbers from 0 to below y's last, {last:g}, not {times!r:.80}."
        )
    return np.unique(at).astype(np.float64)


def is_like_training(model: Model, table: Table, targets: Targets) -> bool:
    """Tell whether these rows look like those of training, by their targets' count and prior."""
    if model.task.estimates_effect:
        # The doubly robust scores are made afresh, so only the columns can show it.
        return are_training_rows(model, table)
    if len(targets) != model.n_rows or not model.task.learns_from_y:
        return False
    weights = targets.sample_weight
    shares = np.ones(len(targets)) if weights is None else weights / weights.max()
    return np.allclose(model.task.prior(targets, shares), model.prior, rtol=1e-6, atol=0)
