"""A fitted model: its trees, and how their answers become a prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.data.column_names import names_an_identifier
from woodlot.data.features import Feature, are_categories
from woodlot.data.schema import Schema
from woodlot.data.targets.treatments import Treatments
from woodlot.metrics import distributions
from woodlot.model.calibration import Calibration
from woodlot.model.summary import ColumnSummary
from woodlot.model.trees import Trees
from woodlot.model.trend import Trend
from woodlot.tasks import Task

Family = Literal["tree", "forest", "adaboost", "boosting"]
Combine = Literal["sum", "mean", "median", "weighted_median"]
Link = Literal["identity", "exp", "logistic", "softmax", "softmax_of_twice", "sigmoid", "sorted"]
Library = Literal["LightGBM", "XGBoost", "scikit-learn"]
Measure = Literal[
    "train_loss",
    "validation_loss",
    "validation_score",
    "candidate_train_loss",
    "candidate_validation_loss",
    "first_score",
    "quantiles",
    "event_times",
    "baseline_hazard",
    "errors",
    "out_of_bag",
    "out_of_bag_score",
    "oob_scores",
    "oob_improvement",
    "threshold",
    "average_effect",
    "stretch",
    "trees_per_half",
]
RowArgument = Literal["offset", "groups", "time", "treatment"]
"""An argument of `fit` that is a column's name, or one value for each row."""


def baseline_hazard_at(measures: Mapping[Measure, Floats], times: Floats) -> Floats:
    """Return a survival model's cumulative hazard at these times, for a raw score of 0."""
    passed = measures["event_times"].searchsorted(times, "right")
    return np.r_[0.0, measures["baseline_hazard"]][passed]


@dataclass(frozen=True, eq=False)
class FoldModel:
    """One ensemble. Boosting may have one for each fold, with its own target encoding."""

    features: Sequence[Feature]
    trees: Trees
    base: Floats
    """The value of each raw score before any tree is added."""

    @property
    def is_category(self) -> NDArray[np.bool_]:
        return are_categories(self.features)

    def gain_by_feature(self, by_tree: Floats) -> NDArray[Any]:
        """Share out an amount for each tree among the features, in proportion to their gain."""
        by_split = np.repeat(by_tree, np.diff(self.trees.split_start)) * self.trees.gain_share
        return np.bincount(self.trees.feature, by_split, len(self.features))


@dataclass(frozen=True, eq=False)
class ConformalIntervals:
    """A regressor's errors on rows that it has not seen.

    A row's spread is `spreads` interpolated at its prediction, times e to the fold models' mean
    score.
    """

    knots: Floats
    spreads: Floats
    fold_models: tuple[FoldModel, ...]
    errors: Floats
    """Each unseen row's target minus its prediction, as a multiple of its spread, ascending."""
    weights: Floats | None = None
    """The weights of the unseen rows, or None if they are all equal."""
    has_signs: bool = True
    """False in an older model file, whose errors are only sizes, and so serve both sides alike."""
    zero_shares: Floats | None = None
    """At each knot, the share of the targets that are 0. None if the target may be negative."""
    drift: float = 0.0
    """The mean of `errors`, if they come from windows in time. It may not go on in later rows."""


@dataclass(frozen=True, eq=False)
class LaterIntervals:
    """A regressor's errors on rows that are later than those that it learnt from.

    Beyond the horizon, a row's interval widens by its distance ahead to the power `growth`.
    """

    column: int
    after: float
    """The intervals serve rows whose value in `column` is past this. A date is in microseconds."""
    horizon: float
    """How far ahead of training the rows of these errors were, on average."""
    growth: float
    intervals: tuple[ConformalIntervals, ...]
    """The intervals of each target."""


@dataclass(frozen=True, eq=False)
class Dispersion:
    """The second parameter of a distribution, whose mean is the model's prediction.

    A row's dispersion is `least`, plus e to the sum of the curve and the fold models' mean score.
    """

    family: distributions.Family
    least: float
    knots: Floats
    values: Floats
    fold_models: tuple[FoldModel, ...]
    baseline: float
    """The best single dispersion around the baseline's mean, on the rows of the fit."""

    def curve(self, mean_scores: Floats) -> Floats:
        """Return the broken line through the knots and values, at the raw scores of the mean."""
        return np.interp(mean_scores[:, 0], self.knots, self.values)

    @property
    def slopes(self) -> Floats:
        """The curve's slope between each knot and the next."""
        return np.diff(self.values) / np.diff(self.knots)

    def shifted(self, shift: float) -> "Dispersion":
        return replace(self, values=self.values + shift)


@dataclass(frozen=True)
class Candidate:
    """One of the models that a blend tried.

    Attributes
    ----------
    name
        The candidate's name.
    loss
        Its out-of-fold loss, or NaN if that was not measured.
    weight
        Its share of the blend.
    n_rounds
        How many of the model's rounds are its own; 0 if it was dropped.
    settings
        Its values for the parameters in which candidates may differ. The linear model has none.
    """

    name: str
    loss: float
    weight: float
    n_rounds: int
    settings: Mapping[str, float | str | None]


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A fitted model of any family and task.

    Each fold model's trees combine into raw scores. The mean over the fold models, plus any trend
    and any offset, goes through the link and becomes the prediction.
    """

    task: Task
    family: Family
    schema: Schema
    fold_models: tuple[FoldModel, ...]
    combine: Combine
    link: Link
    """The logistic link turns one score, the second class's log-odds, into two probabilities.

    The sigmoid turns each of several labels' scores into its probability of the second class.
    """
    trees_per_round: int = 1
    trend: Trend | None = None
    calibration: Calibration | None = None
    """The correction of a classifier's probabilities, if `calibrate` has made one."""

    classes: NDArray[Any]
    """The classes, or an empty array if y holds numbers. Several labels share two classes."""
    target_name: str | None
    target_columns: tuple[str, ...] = ()
    """The names of the columns of a y that has several, if they have names."""
    treatments: Treatments = ()
    """A causal forest's two values of the treatment: the control's, and then the treated rows'."""
    row_arguments: Mapping[RowArgument, str | None] = field(default_factory=dict)
    """The row arguments of training, each with its column's name, or None if it was an array."""
    n_rows: int
    prior: Floats
    """The best constant for the training rows: the classes' shares, or each target's mean."""
    fingerprint: int | None
    """A hash of the training data; None if the trees were not all grown on the same."""

    measures: Mapping[Measure, Floats] = field(default_factory=dict)
    intervals: tuple[ConformalIntervals, ...] = ()
    """The prediction intervals of each target, if the model has any."""
    later_intervals: LaterIntervals | None = None
    """The intervals for later rows, if `time` named a column or random folds rewarded a date."""
    dispersion: Dispersion | None = None
    """The second parameter, if the model predicts a distribution. Its intervals come from that."""
    updated_at: tuple[int, ...] = ()
    """The number of rounds that the model had at each update, which is a fit to other rows.

    `n_rows` and the prior are those of the last update, unless the model was imported.
    """
    summary: tuple[ColumnSummary, ...] | None = None
    """The columns of the latest training rows. None if the model is imported or older than that."""
    candidates: tuple[Candidate, ...] = ()
    """The candidates of a blend. The model begins with their rounds, one after another."""
    imported_from: Library | None = None
    """The library that trained the model, if it was not Woodlot.

    Nothing is then known of the training rows: `n_rows` is 0, the prior is NaN, the base is not a
    baseline, and there are no losses by round and no deviations.
    """
    reads_as_source: bool = False
    """Whether a table is named and rounded as in the library that trained the model."""

    @property
    def n_outputs(self) -> int:
        return len(self.fold_models[0].base)

    @cached_property
    def n_rounds(self) -> int:
        return len(self.fold_models[0].trees) // self.trees_per_round

    def thresholds_by_column(self, n_splits: int = 200_000) -> dict[str, Floats]:
        """Return each numeric column's distinct finite thresholds, among the first splits."""
        features, trees = self.fold_models[0].features, self.fold_models[0].trees
        splits = np.flatnonzero(np.isfinite(trees.threshold[:n_splits]))
        splits = splits[np.argsort(trees.feature[splits])]
        used, starts = np.unique(trees.feature[splits], return_index=True)
        return {
            self.schema.names[features[j].column]: np.unique(thresholds)
            for j, thresholds in zip(
                used, np.split(trees.threshold[splits], starts)[1:], strict=True
            )
            if features[j].reading == "number"
        }

    @cached_property
    def has_several_outputs(self) -> bool:
        """Whether each raw score is a prediction of its own."""
        return self.task.has_several_outputs

    @property
    def output_names(self) -> tuple[str, ...]:
        """The names of several targets, labels or quantiles."""
        return self.task.output_names(self.n_outputs, self.target_columns, self.measures)

    @property
    def n_targets(self) -> int:
        """The number of targets in y. Survival's event and time are one."""
        return self.n_outputs if self.task.has_several_targets else 1

    @property
    def n_classes(self) -> int:
        """The number of classes of which each row has exactly one. It is 0 for most tasks."""
        return len(self.task.exclusive_classes(self.classes))

    @property
    def exported_fold_models(self) -> tuple[FoldModel, ...]:
        """The fold models of the raw scores, and then any of the dispersion."""
        return self.fold_models + (self.dispersion.fold_models if self.dispersion else ())

    @property
    def has_intervals(self) -> bool:
        return bool(self.intervals or self.dispersion)

    @property
    def has_survival_curves(self) -> bool:
        return "baseline_hazard" in self.task.measures

    @property
    def anomaly_threshold(self) -> float | None:
        """The anomaly score above which a row is flagged, or None for any other task."""
        return float(self.measures["threshold"][0]) if self.task.flags_rows else None

    @property
    def prediction_name(self) -> str:
        """The name of a lone prediction in a table of results or in an export."""
        if self.task.flags_rows:
            return "anomaly_score"
        return "effect" if self.task.estimates_effect else "prediction"

    @property
    def first_score(self) -> Floats:
        """The raw scores at the start of training. The base differs if it was corrected later."""
        base = self.calibration.trained_bases[0] if self.calibration else self.fold_models[0].base
        return self.measures.get("first_score", base)

    @cached_property
    def calibration_of_shares(self) -> Calibration | None:
        """The calibration, if it is a step of the link and not a part of the trees' weights."""
        return self.calibration if self.link == "identity" else None

    @cached_property
    def has_offset(self) -> bool:
        return "offset" in self.row_arguments

    @property
    def offset_width(self) -> int:
        """The number of offsets that each row has. Several quantiles share one."""
        return self.task.offset_width(self.n_outputs)

    @property
    def offset_column(self) -> str | None:
        """The name of the offset's column. It is not a feature, so the schema does not have it."""
        return self.row_arguments.get("offset")

    def moves_on(self, column: int) -> bool:
        """Tell whether new rows should have new values in a column: a date, the time or an ID."""
        described = self.schema.columns[column]
        is_counter = described.is_identifier and names_an_identifier(described.name)
        is_time = described.name == self.row_arguments.get("time")
        return described.kind == "datetime" or is_time or is_counter

    def gain_by_column(self) -> Floats:
        """Return each column's share of the gain, with that of the features derived from it."""
        gains = np.zeros(len(self.schema.columns))
        for fold_model in self.fold_models:
            trees = fold_model.trees
            # Only boosting's trees have gains on one scale; the others count as they vote.
            by_tree = trees.gain if self.family == "boosting" else trees.weight
            if len(self.candidates) > 1:
                by_tree = by_tree * trees.weight
            if self.combine == "weighted_median" and not by_tree.any():
                by_tree = np.ones_like(by_tree)  # A lone tree with no say still decides.
            by_feature = fold_model.gain_by_feature(by_tree)
            used = np.flatnonzero(by_feature)
            columns = np.array([fold_model.features[j].column for j in used.tolist()], np.intp)
            np.add.at(gains, columns, by_feature[used])
        gains /= gains.sum() or 1.0
        if self.trend:
            gains *= 1 - self.trend.gain_share
            gains[self.trend.column] += self.trend.gain_share
        return gains
