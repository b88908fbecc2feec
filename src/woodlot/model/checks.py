"""Whether a model's parts fit together. No model from a file reaches the core without this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from woodlot.data.features import Feature, Reading
from woodlot.data.limits import MAX_CLASSES, MAX_ROWS
from woodlot.data.schema import Schema
from woodlot.model.bins import MAX_BINS, Bins
from woodlot.model.ensemble import Calibration, Measure, Member, Model
from woodlot.model.tree_checks import check_trees, is_finite, require, within

# Family, whether it classifies, how its trees combine, and its link.
_FORMS = {
    ("tree", True, "mean", "identity"),
    ("tree", False, "mean", "identity"),
    ("forest", True, "mean", "identity"),
    ("forest", False, "mean", "identity"),
    ("forest", False, "median", "identity"),
    ("adaboost", True, "sum", "softmax_of_twice"),
    ("adaboost", False, "weighted_median", "identity"),
    ("boosting", True, "sum", "logistic"),
    ("boosting", True, "sum", "softmax"),
    ("boosting", False, "sum", "identity"),
    ("boosting", False, "sum", "exp"),
}
_BY_ROUND: dict[str, tuple[Measure, ...]] = {
    "adaboost": ("errors",),
    "boosting": ("train_loss", "validation_loss"),
}
_KNOWN_READINGS = frozenset(get_args(Reading))


def check_model(model: Model) -> None:
    """Raises `Damage`, unless every use of the model stays within its arrays."""
    form = model.family, model.classes is not None, model.combine, model.link
    require(form in _FORMS, "its family, classes and link do not go together")
    n_targets = 1 if model.classes is None else _count_classes(model.classes)
    require(model.link != "logistic" or n_targets == 2, "a logistic link needs two classes")
    require(len(model.prior) == n_targets and is_finite(model.prior), "its prior is not valid")
    require(1 <= model.n_rows <= MAX_ROWS, "its number of rows is not valid")

    require(len(model.members) > 0, "it has no members")
    _check_members(model.members, model.schema, 1 if model.link == "logistic" else n_targets)
    _check_family(model)
    _check_measures(model)
    if model.calibration is not None:
        require(model.classes is None, "a classifier has a calibration")
        _check_calibration(model.calibration, model.schema)
    if model.bins is not None:
        require(len(model.bins) == len(model.members[0].features), "a feature has no bins")
        require(all(map(_are_valid, model.bins)), "a feature's bins are not valid")


def _count_classes(classes: NDArray[Any]) -> int:
    require(classes.ndim == 1 and 1 <= len(classes) <= MAX_CLASSES, "its classes are not a list")
    try:
        distinct = set(classes.tolist()) - {None}
    except TypeError:
        distinct = set()
    require(len(distinct) == len(classes), "its classes are not all different labels")
    return len(classes)


def _check_members(members: Sequence[Member], schema: Schema, n_outputs: int) -> None:
    for member in members:
        require(len(member.base) == n_outputs and is_finite(member.base), "a base is not valid")
        require(len(member.trees) == len(members[0].trees), "its members differ in length")
        require(len(member.features) > 0, "a member has no features")
        if unsuited := [j for j, f in enumerate(member.features) if not _suits(f, schema)]:
            require(False, f"feature {unsuited[0]} does not suit its column")
        n_codes = [schema.columns[f.column].n_codes for f in member.features]
        check_trees(member.trees, np.where(member.is_category, n_codes, 0), n_outputs)


def _suits(feature: Feature, schema: Schema) -> bool:
    if not (0 <= feature.column < len(schema.columns) and feature.reading in _KNOWN_READINGS):
        return False
    column, lookup = schema.columns[feature.column], feature.lookup
    if feature.reading == "lookup":
        return lookup is not None and len(lookup) == column.n_codes + 1 and is_finite(lookup)
    if lookup is not None:
        return False
    if feature.reading == "number":
        return column.kind not in ("category", "ignored")
    return column.kind == ("category" if feature.reading == "level" else "datetime")


def _check_family(model: Model) -> None:
    step, family = model.trees_per_round, model.family
    require(len(model.members) == 1 or family == "boosting", "only boosting has several members")
    require(step in (1, model.n_outputs if family == "boosting" else 1), "a round is not whole")
    for trees in (member.trees for member in model.members):
        require(len(trees) % step == 0, "a round is not whole")
        require(len(trees) == 1 or family != "tree", "a single tree has several")
        require(
            trees.values.shape[1] * step == model.n_outputs
            and np.array_equal(trees.output, np.arange(len(trees)) % step),
            "a round's trees do not give each score once",
        )
        has_deviations = family == "forest" and model.classes is None
        require(bool(len(trees.deviation)) == has_deviations, "its deviations do not suit it")


def _check_measures(model: Model) -> None:
    measures = model.measures
    require(measures.keys() <= set(get_args(Measure)), "it has an unknown measure")
    for name in _BY_ROUND.get(model.family, ()):
        is_valid = name in measures and len(measures[name]) in (0, model.n_rounds)
        require(is_valid, f"its {name} is not one for each round")
    if "out_of_bag" in measures:
        require(measures["out_of_bag"].shape[1] == model.n_outputs, "its out_of_bag is not valid")
    if "out_of_bag_score" in measures:
        require(len(measures["out_of_bag_score"]) == 1, "its out_of_bag_score is not one number")


def _check_calibration(calibration: Calibration, schema: Schema) -> None:
    knots, spreads, misses = calibration.knots, calibration.spreads, calibration.misses
    require(
        len(knots) == len(spreads) > 0
        and is_finite(knots)
        and is_finite(spreads, 0)
        and len(misses) > 0
        and is_finite(misses, 0)
        and np.all(knots[:-1] <= knots[1:])
        and np.all(misses[:-1] <= misses[1:]),
        "its calibration is not valid",
    )
    _check_members(calibration.members, schema, 1)


def _are_valid(bins: Bins) -> bool:
    bounds = bins.bounds
    fits = len(bounds) + (not bins.exact) <= MAX_BINS
    return fits and within(bounds, -np.inf, np.inf) and bool(np.all(bounds[:-1] < bounds[1:]))
