"""Whether a model's parts fit together. No model from a file reaches the core without this."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from woodlot.data.features import ORDER, Feature, Reading
from woodlot.data.limits import MAX_CLASSES, MAX_ROWS
from woodlot.data.schema import Schema
from woodlot.model.calibration import FLOORS, SLOPES, Calibration
from woodlot.model.ensemble import (
    ConformalIntervals,
    Dispersion,
    FoldModel,
    LaterIntervals,
    Library,
    Measure,
    Model,
    RowArgument,
)
from woodlot.model.summary import ColumnSummary
from woodlot.model.tree_checks import check_trees, is_finite, require, within
from woodlot.model.trend import TIME_KINDS, Trend

MEASURES_BY_ROUND: dict[str, tuple[Measure, ...]] = {
    "adaboost": ("errors",),
    "boosting": ("train_loss", "validation_loss"),
}
_OPTIONAL_BY_ROUND: tuple[Measure, ...] = (
    "validation_score",
    "candidate_train_loss",
    "candidate_validation_loss",
    "oob_scores",
    "oob_improvement",
)
_RANGES: tuple[tuple[Measure, list[float], list[float]], ...] = (
    ("threshold", [0], [1]),
    ("average_effect", [-1e300, 0], [1e300, 1e300]),
    ("stretch", [0.01], [100]),
    ("trees_per_half", [2], [MAX_ROWS]),
)
"""The measures of a fixed length, with the lowest and the highest value of each entry."""
_KNOWN_READINGS = frozenset(get_args(Reading))


def check_model(model: Model) -> None:
    """Raise `Damage`, unless every use of the model stays within its arrays."""
    form = model.family, model.combine, model.link
    require(form in model.task.forms, "its family, task and link do not go together")
    n_targets = _count_targets(model)
    require(model.link != "logistic" or n_targets == 2, "a logistic link needs two classes")
    require(len(model.prior) == n_targets, "its prior is not valid")
    _check_origin(model)

    require(len(model.fold_models) > 0, "it has no fold models")
    _check_fold_models(model.fold_models, model.schema, _count_outputs(model, n_targets))
    _check_family(model)
    if model.calibration:
        _check_calibration(model.calibration, model)
    _check_measures(model)
    _check_updates(model)
    _check_row_arguments(model)
    if model.trend:
        _check_trend(model.trend, model)
    if model.candidates:
        _check_candidates(model)
    if model.has_survival_curves:
        _check_baseline(model)
    is_valid = bool(model.dispersion) == model.task.has_dispersion
    require(is_valid, "its dispersion does not suit its task")
    if model.dispersion:
        _check_dispersion(model.dispersion, model)
    n_intervals = n_targets if model.task.estimates_y and not model.dispersion else 0
    require(
        len(model.intervals) in (0, n_intervals), "its prediction intervals do not suit its task"
    )
    for intervals in model.intervals:
        _check_intervals(intervals, model.schema)
    if model.later_intervals:
        _check_later_intervals(model.later_intervals, model)
    is_valid = all(_is_valid_summary(part, model.schema) for part in model.summary or ())
    require(is_valid, "the summary of its training rows is not valid")


def _is_valid_summary(summary: ColumnSummary, schema: Schema) -> bool:
    """Tell whether a summary's counts are possible, and its keys are those of its column."""
    keys, counts = summary.keys, summary.counts
    if not (
        0 <= summary.column < len(schema.columns)
        and 0 <= summary.n_missing <= summary.n_rows
        and 1 <= summary.n_rows <= MAX_ROWS
        and 0 <= summary.n_unusual <= summary.n_present
        and ((counts >= 0) & (counts <= summary.n_present)).all()
        and (keys[1:] >= keys[:-1]).all()
    ):
        return False
    column = schema.columns[summary.column]
    if column.is_read_as_numbers:
        return len(keys) >= 2 and int(counts.sum()) == summary.n_present
    n_keys = len(column.words) or column.n_codes
    return column.kind != "ignored" and bool(((keys >= 0) & (keys < n_keys)).all())


def _check_origin(model: Model) -> None:
    if model.imported_from is None:
        require(is_finite(model.prior), "its prior is not valid")
        require(1 <= model.n_rows <= MAX_ROWS, "its number of rows is not valid")
        return
    require(model.imported_from in get_args(Library), "it comes from an unknown library")
    require(
        model.n_rows == 0 and np.isnan(model.prior).all() and model.fingerprint is None,
        "it is imported, yet has facts of its training rows",
    )


def _count_targets(model: Model) -> int:
    """Return the number of classes, or else of the columns of y."""
    task = model.task
    if task.has_classes and not task.has_several_targets:
        return _count_classes(model.classes)
    n_classes = _count_classes(model.classes) if model.classes.size else 0
    require(n_classes == (2 if task.has_classes else 0), "its classes do not suit its task")
    n_targets = len(model.prior) if task.has_several_targets else 1
    names = model.target_columns
    is_valid = len(names) in (0, n_targets + ("event" in task.needs))
    require(
        n_targets and is_valid and all(type(n) is str for n in names), "its targets are not valid"
    )
    return n_targets


def _count_outputs(model: Model, n_targets: int) -> int:
    if "quantiles" not in model.task.measures:
        return 1 if model.link == "logistic" else n_targets
    quantiles = model.measures.get("quantiles", np.empty(0))
    require(len(quantiles) and within(quantiles, 0, 1), "its quantiles are not valid")
    return len(quantiles)


def _check_baseline(model: Model) -> None:
    times, hazard = (
        model.measures.get(name, np.empty(0)) for name in ("event_times", "baseline_hazard")
    )
    require(
        len(times) == len(hazard) > 0
        and all(
            is_finite(array, 0) and np.all(array[:-1] <= array[1:]) for array in (times, hazard)
        ),
        "its baseline hazard is not valid",
    )


def _count_classes(classes: NDArray[Any]) -> int:
    require(classes.ndim == 1 and 1 <= len(classes) <= MAX_CLASSES, "its classes are not a list")
    try:
        distinct = set(classes.tolist()) - {None}
    except TypeError:
        distinct = set()
    require(len(distinct) == len(classes), "its classes are not all different labels")
    return len(classes)


def _check_fold_models(fold_models: Sequence[FoldModel], schema: Schema, n_outputs: int) -> None:
    for fold_model in fold_models:
        require(
            len(fold_model.base) == n_outputs and is_finite(fold_model.base), "a base is not valid"
        )
        require(
            len(fold_model.trees) == len(fold_models[0].trees), "its fold models differ in length"
        )
        require(len(fold_model.features) > 0, "a fold model has no features")
        if unsuited := [j for j, f in enumerate(fold_model.features) if not _suits(f, schema)]:
            require(False, f"feature {unsuited[0]} does not suit its column")
        n_codes = [schema.columns[f.column].n_codes for f in fold_model.features]
        check_trees(fold_model.trees, np.where(fold_model.is_category, n_codes, 0), n_outputs)


def _suits(feature: Feature, schema: Schema) -> bool:
    if not (0 <= feature.column < len(schema.columns) and feature.reading in _KNOWN_READINGS):
        return False
    column, lookup = schema.columns[feature.column], feature.lookup
    if feature.reading == "lookup" and column.kind != "text":
        return (
            lookup is not None
            and len(lookup) == column.n_codes + 1
            and is_finite(lookup[int(feature.label == ORDER) :])
        )
    if feature.reading == "word_sum":
        return lookup is not None and len(lookup) == len(column.words) + 1 > 1 and is_finite(lookup)
    if lookup is not None:
        return False
    if feature.reading == "word":
        return 0 <= feature.word < len(column.words)
    if feature.reading == "number":
        return column.kind not in ("category", "text", "ignored")
    return column.kind == ("category" if feature.reading == "category" else "datetime")


def _check_family(model: Model) -> None:
    step, family = model.trees_per_round, model.family
    require(len(model.fold_models) == 1 or family == "boosting", "only boosting has folds")
    require(step in (1, model.n_outputs if family == "boosting" else 1), "a round is not whole")
    for trees in (fold_model.trees for fold_model in model.fold_models):
        require(len(trees) % step == 0, "a round is not whole")
        require(len(trees) == 1 or family != "tree", "a single tree has several")
        require(
            trees.values.shape[1] * step == model.n_outputs
            and np.array_equal(trees.output, np.arange(len(trees)) % step),
            "a round's trees do not give each score once",
        )
        is_one_number = model.task.estimates_y and not model.has_several_outputs
        has_deviations = family == "forest" and is_one_number and not model.imported_from
        require(bool(len(trees.deviation)) == has_deviations, "its deviations do not suit it")


def _check_row_arguments(model: Model) -> None:
    for argument, column in model.row_arguments.items():
        require(argument in get_args(RowArgument), f"fit has no argument {argument!r:.60}")
        require(column is None or isinstance(column, str), f"its {argument} column has no name")
    require(model.family == "boosting" or not model.has_offset, "only boosting has an offset")
    treatments, is_causal = model.treatments, "treatment" in model.task.needs
    require(
        ("treatment" in model.row_arguments) == is_causal
        and all(type(value) in (str, int, float, bool) for value in treatments)
        and len(set(treatments)) == len(treatments) == 2 * is_causal,
        "its treatment does not suit its task",
    )


def _check_trend(trend: Trend, model: Model) -> None:
    columns, lines = model.schema.columns, (trend.levels, trend.slopes)
    require(
        model.family == "boosting"
        and 0 <= trend.column < len(columns)
        and columns[trend.column].kind in TIME_KINDS
        and columns[trend.column].name == model.row_arguments.get("time")
        and np.isfinite(trend.origin)
        and 0 <= trend.gain_share <= 1
        and all(len(array) == model.n_outputs and is_finite(array) for array in lines),
        "its trend is not valid",
    )


def _check_calibration(calibration: Calibration, model: Model) -> None:
    floor, n_fold_models = calibration.floor, len(model.fold_models)
    weights, bases = calibration.trained_weights, calibration.trained_bases
    require(
        model.task.has_classes
        and 1 <= calibration.n_rows <= MAX_ROWS
        and SLOPES[0] <= calibration.slope <= SLOPES[1]
        and (floor is not None) == (model.link == "identity")
        and (floor is None or FLOORS[0] <= floor <= FLOORS[1])
        and len(calibration.intercepts) == model.n_outputs
        and weights.shape == (n_fold_models, len(model.fold_models[0].trees))
        and bases.shape == (n_fold_models, model.n_outputs)
        and all((is_finite(calibration.intercepts), is_finite(weights, 0), is_finite(bases))),
        "the calibration of its probabilities is not valid",
    )


def _check_updates(model: Model) -> None:
    counts = [1, *model.updated_at, model.n_rounds]
    are_whole = all(type(count) is int for count in counts)
    require(are_whole and counts == sorted(counts), "its updates are not valid")


def _check_candidates(model: Model) -> None:
    require(model.family == "boosting", "only boosting blends candidates")
    for candidate in model.candidates:
        is_valid = candidate.n_rounds >= 0 and 0 <= candidate.weight < np.inf
        require(is_valid, f"its candidate {candidate.name!r:.60} is not valid")
    n_rounds = sum(candidate.n_rounds for candidate in model.candidates)
    n_before_updates = (*model.updated_at, model.n_rounds)[0]
    require(n_rounds == n_before_updates, "its candidates do not share out its rounds")


def _check_measures(model: Model) -> None:
    measures = model.measures
    require(measures.keys() <= set(get_args(Measure)), "it has an unknown measure")
    for name in MEASURES_BY_ROUND.get(model.family, ()):
        is_valid = name in measures and len(measures[name]) in (0, model.n_rounds)
        require(is_valid, f"its {name} is not one for each round")
    for name in _OPTIONAL_BY_ROUND:
        is_valid = len(measures.get(name, ())) in (0, model.n_rounds)
        require(is_valid, f"its {name} is not one for each round")
    is_valid = len(model.first_score) == model.n_outputs and is_finite(model.first_score)
    require(is_valid, "its first score is not valid")
    for name, lowest, highest in _RANGES:
        if name in model.task.measures:
            values = measures.get(name, np.empty(0))
            require(len(values) == len(lowest), f"its {name} is not valid")
            require((lowest <= values) & (values <= highest), f"its {name} is not valid")
    if "out_of_bag" in measures:
        require(measures["out_of_bag"].shape[1] == model.n_outputs, "its out_of_bag is not valid")
    if "out_of_bag_score" in measures:
        require(len(measures["out_of_bag_score"]) == 1, "its out_of_bag_score is not one number")


def _check_dispersion(dispersion: Dispersion, model: Model) -> None:
    knots, values = dispersion.knots, dispersion.values
    require(
        dispersion.family.link == model.link
        and 0 < dispersion.least < np.inf
        and 0 < dispersion.baseline < np.inf
        and len(knots) == len(values) > 0
        and is_finite(knots)
        and is_finite(values)
        and np.all(knots[:-1] < knots[1:]),
        "its dispersion is not valid",
    )
    _check_fold_models(dispersion.fold_models, model.schema, 1)


def _check_later_intervals(later: LaterIntervals, model: Model) -> None:
    columns = model.schema.columns
    require(
        0 <= later.column < len(columns)
        and columns[later.column].kind not in ("category", "text", "ignored")
        and np.isfinite(later.after)
        and 0 < later.horizon < np.inf
        and 0 <= later.growth <= 1
        and len(later.intervals) == len(model.intervals) > 0,
        "its intervals for later rows are not valid",
    )
    for intervals in later.intervals:
        _check_intervals(intervals, model.schema)


def _check_intervals(intervals: ConformalIntervals, schema: Schema) -> None:
    knots, spreads, errors = intervals.knots, intervals.spreads, intervals.errors
    require(
        len(knots) == len(spreads) > 0
        and is_finite(knots)
        and is_finite(spreads, 0)
        and len(errors) > 0
        and np.isfinite(intervals.drift)
        and (is_finite(errors) if intervals.has_signs else is_finite(errors, 0))
        and np.all(knots[:-1] <= knots[1:])
        and np.all(errors[:-1] <= errors[1:]),
        "its prediction intervals are not valid",
    )
    if (weights := intervals.weights) is not None:
        is_valid = len(weights) == len(errors) and within(weights, 0, 1) and weights.any()
        require(is_valid, "its prediction intervals' weights are not valid")
    if (shares := intervals.zero_shares) is not None:
        are_shares = len(shares) == len(knots) and within(shares, 0, 1)
        require(are_shares, "its prediction intervals' shares of zeros are not valid")
    _check_fold_models(intervals.fold_models, schema, 1)
