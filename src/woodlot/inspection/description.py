"""What a model is, and how it reads each column."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from woodlot.data.clock import DAY
from woodlot.data.column import Category, Column
from woodlot.estimators.base import Estimator, model_of
from woodlot.inspection.outputs import outputs_of
from woodlot.inspection.printing.abbreviation import percent, short, short_labels
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import (
    category_text,
    counted,
    function_name,
    listed,
    significant,
)
from woodlot.inspection.printing.strict_json import plain
from woodlot.model.ensemble import Model
from woodlot.tasks import TASKS

_MOST_LISTED = 4
_MOST_CLASSES_LISTED = 12
_ROW_ARGUMENTS = {
    "offset": "An offset, {}, is added to each row's raw score, and is needed to predict.",
    "time": "Its training rows had a time, {}, so that validation is on later rows.",
    "treatment": "Its training rows had a treatment, {}, which is not needed to predict.",
}


@dataclass(frozen=True)
class ColumnDescription:
    """A description of how a model reads one column.

    Attributes
    ----------
    name
        The column's name in training.
    kind
        One of "number", "boolean", "category", "text", "datetime", "time", "duration" or "ignored".
    categories
        The categories of a categorical column, the commonest first.
    zone
        A datetime's time zone in training, if it had one.
    n_missing
        The number of missing values in training, or None if the table was too large to count them.
    is_identifier
        Whether every training row had a value of its own.
    derived
        The further features that the model makes from the column.
    importance
        The column's share of the fall in impurity, the derived features included.
    words
        The vocabulary of a text column, the commonest first.
    """

    name: str
    kind: str
    categories: tuple[Category, ...]
    zone: str | None
    n_missing: int | None
    is_identifier: bool
    derived: tuple[str, ...]
    importance: float
    words: tuple[str, ...] = ()

    @property
    def note(self) -> str:
        """A sentence with what there is to know about the column besides its kind."""
        notes = []
        if self.kind == "ignored":
            notes.append("an identifier" if self.is_identifier else "only missing values")
        elif self.is_identifier:
            notes.append("different in every row: drop it if it is an identifier")
        if self.categories:
            count = counted(len(self.categories), "category", "categories")
            notes.append(f"{count}: {_some(self.categories, _MOST_LISTED)}")
        if self.words:
            notes.append(f"read as words, with a vocabulary of {counted(len(self.words), 'term')}")
        if self.zone:
            notes.append(f"zone {self.zone}")
        if self.derived:
            notes.append(f"also as {', '.join(self.derived)}")
        return "; ".join(notes)


@dataclass(frozen=True)
class CandidateDescription:
    """One of the candidates that a blend tried.

    Attributes
    ----------
    name
        A name that says how the candidate differs from the others.
    loss
        The out-of-fold loss, or NaN if it was not measured.
    weight
        The candidate's share of the blend, which is 0 if it was dropped.
    n_rounds
        The number of the model's rounds that belong to the candidate.
    settings
        The values of the parameters in which candidates may differ. They are empty for the linear
        model, and in a model file of format 2.
    """

    name: str
    loss: float
    weight: float
    n_rounds: int
    settings: dict[str, Any] = field(hash=False)


@dataclass(frozen=True)
class CalibrationDescription:
    """The correction that `calibrate` made to a classifier's probabilities.

    Attributes
    ----------
    n_rows
        The number of rows that it was learnt from.
    slope
        The factor on the log-odds. It is below 1 if the model was too sure of itself.
    intercepts
        What is then added to each raw score.
    floor
        For a forest or a tree, what is added to a share before its logarithm is taken. It is None
        for boosting and AdaBoost, whose trees' weights and start include the correction.
    """

    n_rows: int
    slope: float
    intercepts: tuple[float, ...]
    floor: float | None


@dataclass(frozen=True, repr=False)
class Description(Result):
    """A summary of a fitted model: its size, its settings and its columns.

    Attributes
    ----------
    estimator
        The name of the estimator's class.
    target
        The target's name, if it had one.
    classes
        A classifier's labels, or None for any other model.
    n_rows
        The number of training rows; None if the model was imported.
    n_fold_models, n_rounds
        The number of fold models that are averaged, and the number of rounds in each.
    n_trees, n_leaves
        The numbers of trees and leaves, over all fold models.
    has_intervals
        Whether `predict_interval` works without `calibrate`.
    later_date
        The column by which rows later than training get wider intervals, or None.
    params
        Every setting, with the value that training used.
    chosen
        The names of the settings that a preset chose.
    columns
        A description of how the model reads each column.
    row_arguments
        The arguments among "offset", "groups", "time" and "treatment" that `fit` was given, each
        with its column's name, or None for an array.
    trend
        The slope of the line in time, for each raw score, or None if the model has no trend. It is
        for each day if the time is a date or a duration, and otherwise for each unit.
    task
        "classification", "regression", "ranking", "survival", "multioutput", "multilabel",
        "quantiles", "distribution", "anomaly" or "effect".
    outputs
        The names of several targets, labels or quantiles, or None.
    candidates
        The candidates that a blend tried.
    imported_from
        The library that trained the model, if it was imported.
    n_updates
        How often a warm start or `refit_leaves` has fitted the model to other rows. `n_rows` and
        `params` are then those of the last time, and `candidates` those of the first fit.
    calibration
        The correction that `calibrate` made to a classifier's probabilities, or None.
    threshold
        The anomaly score above which an isolation forest flags a row, or None.
    treatments, average_effect
        A causal forest's `treatments_` and `average_effect_`, or None.
    """

    estimator: str
    target: str | None
    classes: tuple[Any, ...] | None
    n_rows: int | None
    n_fold_models: int
    n_rounds: int
    n_trees: int
    n_leaves: int
    has_intervals: bool
    later_date: str | None
    params: dict[str, Any]
    chosen: tuple[str, ...]
    columns: tuple[ColumnDescription, ...]
    row_arguments: dict[str, str | None]
    trend: tuple[float, ...] | None
    task: str
    outputs: tuple[str, ...] | None
    candidates: tuple[CandidateDescription, ...]
    imported_from: str | None
    n_updates: int
    calibration: CalibrationDescription | None
    threshold: float | None
    treatments: tuple[Category, ...] | None
    average_effect: tuple[float, ...] | None

    @property
    def summary(self) -> str:
        """The model's kind and size, in a sentence."""
        size = f"{counted(self.n_trees, 'tree')} with {counted(self.n_leaves, 'leaf', 'leaves')}"
        if self.n_fold_models > 1:
            size += f", in {self.n_fold_models} fold models of {counted(self.n_rounds, 'round')}"
        return f"{self.estimator}: {size}, {self._origin}."

    @property
    def _origin(self) -> str:
        updated = f"updated {'once' if self.n_updates == 1 else f'{self.n_updates:,} times'}"
        if self.n_rows is None:
            return f"imported from {self.imported_from}" + f" and {updated}" * bool(self.n_updates)
        rows = counted(self.n_rows, "row")
        return f"{updated}, last on {rows}" if self.n_updates else f"trained on {rows}"

    def to_dict(self) -> dict[str, Any]:
        """Return the description as plain values that strict JSON can hold."""
        return plain(self)

    def _blocks(self) -> Sequence[Block]:
        columns = [
            (c.name, c.kind, _count_or_dash(c.n_missing), f"{c.importance:.1%}", c.note)
            for c in self.columns
        ]
        text_of = (lambda _, value: str(value)) if self.imported_from else setting_text
        settings = [
            (
                name,
                self._by_candidate(name) or text_of(name, value)[:200],
                "the preset" if name in self.chosen else "",
            )
            for name, value in self.params.items()
        ]
        width = 3 if self.chosen else 2
        return [
            self.summary,
            self._aim(),
            *row_argument_sentences(self),
            *self._findings(),
            *self._later_rows(),
            *self._calibration(),
            *self._blend(),
            Grid(("column", "read as", "missing", "importance", "notes"), columns, "llrrl"),
            Grid(("setting", "value", "chosen by")[:width], [s[:width] for s in settings], "lll"),
        ]

    def _by_candidate(self, name: str) -> str:
        """List a setting's values in the candidates that have weight, unless `params` has it."""
        candidates = () if self.n_updates else self.candidates
        used = [c.settings[name] for c in candidates if c.weight and name in c.settings]
        values = list(dict.fromkeys(used))
        return "" if values == [self.params[name]] else " and ".join(map(str, values))

    def _findings(self) -> list[Block]:
        if self.threshold is not None:
            return [f"It flags a row whose anomaly score is above {self.threshold:.3f}."]
        if not (self.treatments and self.average_effect):
            return []
        control, treated = (short(str(value)) for value in self.treatments)
        estimate, error = map(significant, self.average_effect)
        return [
            f"The average effect of {treated} against {control} is {estimate}, with a standard "
            f"error of {error}."
        ]

    def _later_rows(self) -> list[Block]:
        if self.later_date is None:
            return []
        return [
            f"A row whose {short(self.later_date)} is later than training gets a wider interval."
        ]

    def _calibration(self) -> list[Block]:
        if (calibration := self.calibration) is None:
            return []
        intercepts = listed(map(significant, calibration.intercepts), _MOST_LISTED)
        noun = "intercept" if len(calibration.intercepts) == 1 else "intercepts"
        return [
            f"Its probabilities are calibrated on {counted(calibration.n_rows, 'row')}, with a "
            f"slope of {significant(calibration.slope)} and the {noun} {intercepts}."
        ]

    def _blend(self) -> list[Block]:
        lines = [
            (c.name, significant(c.loss), _weight_of(c), f"{c.n_rounds:,}") for c in self.candidates
        ]
        return [Grid(("candidate", "out-of-fold loss", "weight", "rounds"), lines)] if lines else []

    def _aim(self) -> str:
        intervals = f"{'with' if self.has_intervals else 'without'} intervals"
        names = _some(self.outputs or self.classes or (), _MOST_CLASSES_LISTED)
        wording = TASKS[self.task].wording
        target = self.target or wording.unnamed_target
        return wording.aim.format(target=target, names=names, intervals=intervals)


def describe(model: Estimator) -> Description:
    """Say what a model is, which settings it has, and how it reads each column.

    Parameters
    ----------
    model
        A fitted Woodlot estimator.
    """
    fitted = model_of(model)
    derived = defaultdict(list)
    for feature in fitted.fold_models[0].features:
        if feature.is_derived and fitted.schema.columns[feature.column].kind != "ignored":
            derived[feature.column].append(feature.label or feature.reading.replace("_", " "))
    gains = fitted.gain_by_column().tolist()
    effect = fitted.measures.get("average_effect")
    given = model.get_params(deep=False)
    chosen = (k for k, v in given.items() if _is_auto(v) and not _is_auto(model.params_.get(k)))
    return Description(
        estimator=type(model).__name__,
        target=fitted.target_name,
        classes=_labels(fitted.classes) if len(fitted.classes) else None,
        n_rows=None if fitted.imported_from else fitted.n_rows,
        n_fold_models=len(fitted.fold_models),
        n_rounds=fitted.n_rounds,
        n_trees=sum(len(fold_model.trees) for fold_model in fitted.fold_models),
        n_leaves=sum(len(fold_model.trees.cover) for fold_model in fitted.fold_models),
        has_intervals=fitted.has_intervals or bool(fitted.treatments),
        later_date=fitted.schema.names[later.column] if (later := fitted.later_intervals) else None,
        params=dict(model.params_),
        chosen=() if fitted.imported_from else tuple(chosen),
        columns=tuple(
            _column(c, derived[j], gains[j]) for j, c in enumerate(fitted.schema.columns)
        ),
        row_arguments={str(name): column for name, column in fitted.row_arguments.items()},
        trend=_slopes(fitted),
        task=fitted.task.name,
        outputs=outputs_of(fitted),
        candidates=tuple(
            CandidateDescription(c.name, c.loss, c.weight, c.n_rounds, dict(c.settings))
            for c in fitted.candidates
        ),
        imported_from=fitted.imported_from,
        n_updates=len(fitted.updated_at),
        calibration=describe_calibration(fitted),
        threshold=fitted.anomaly_threshold,
        treatments=fitted.treatments or None,
        average_effect=None if effect is None else tuple(effect.tolist()),
    )


def describe_calibration(model: Model) -> CalibrationDescription | None:
    if (found := model.calibration) is None:
        return None
    intercepts = tuple(found.intercepts.tolist())
    return CalibrationDescription(found.n_rows, found.slope, intercepts, found.floor)


def _weight_of(candidate: CandidateDescription) -> str:
    is_start = candidate.n_rounds and not candidate.weight
    return "as a start" if is_start else percent(candidate.weight)


def _slopes(model: Model) -> tuple[float, ...] | None:
    if model.trend is None:
        return None
    is_number = model.schema.columns[model.trend.column].kind == "number"
    return tuple((model.trend.slopes * (1.0 if is_number else DAY)).tolist())


def row_argument_sentences(description: Description) -> list[str]:
    """Say what the model does with an offset, groups and a time."""
    templates = _ROW_ARGUMENTS | {"groups": TASKS[description.task].wording.in_groups}
    sentences = [
        templates[name].format(
            "given as an array" if column is None else f"from the column {short(column)}"
        )
        for name, column in description.row_arguments.items()
    ]
    if description.trend:
        time = next(c for c in description.columns if c.name == description.row_arguments["time"])
        sentences.append(
            f"It has a trend, which goes on beyond the training rows: the raw score changes by "
            f"{listed(map(significant, description.trend), _MOST_LISTED)} for each "
            f"{'unit' if time.kind == 'number' else 'day'} of {short(time.name)}."
        )
    return sentences


def has_custom_loss(params: Mapping[str, Any]) -> bool:
    """Tell whether the loss was a function. A model file holds no code, and says "custom"."""
    return callable(params.get("loss")) or params.get("loss") == "custom"


def setting_text(name: str, value: Any) -> str:
    if callable(value):
        return f"{function_name(value)} (a function)"
    if name in ("loss", "scoring") and value == "custom":
        return "custom (a function, which is not saved)"
    return str(value)


def _column(c: Column, derived: list[str], gain: float) -> ColumnDescription:
    facts = c.name, c.kind, c.categories, c.zone, c.n_missing, c.is_identifier
    return ColumnDescription(*facts, tuple(derived), gain, c.words)


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _labels(classes: Any) -> tuple[Any, ...]:
    # As Python values, dates in nanoseconds would be bare integers.
    return tuple(classes if classes.dtype.kind in "Mm" else classes.tolist())


def _count_or_dash(n: int | None) -> str:
    return "-" if n is None else f"{n:,}"


def _some(values: Sequence[Any], most: int) -> str:
    shown = short_labels([category_text(value) for value in values[:most]], 30)
    return listed(shown + [""] * (len(values) - len(shown)), most)
