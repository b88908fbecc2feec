"""Changes to a fitted model that keep its splits: more features or trees, and other values."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from woodlot.arrays import Floats
from woodlot.data.features import CONSTANT, ORDER, Feature
from woodlot.data.lazy_tuple import special_items
from woodlot.data.schema import Schema
from woodlot.model.calibration import Calibration
from woodlot.model.ensemble import FoldModel, Model
from woodlot.model.trees import Trees


def open_columns(model: Model) -> frozenset[int]:
    """Return the categorical columns that can take new categories.

    The model's trees must send such a category the way of a missing value, as they did while it
    was unknown. That rules out a column that is split by its order, or that has a spare code.
    """
    features = special_items(model.fold_models[0].features)
    ranked = {feature.column for _, feature in features if feature.label == ORDER}
    return frozenset(
        j
        for j, column in special_items(model.schema.columns)
        if column.kind == "category" and not column.last_takes_unseen and j not in ranked
    )


def with_schema(model: Model, schema: Schema) -> Model:
    """Return the model with a schema that has more categories, which it takes for missing."""
    if schema is model.schema:
        return model

    def lengthened(feature: Feature) -> Feature:
        if feature.reading != "lookup" or feature.lookup is None:
            return feature
        n_new = schema.columns[feature.column].n_codes + 1 - len(feature.lookup)
        return replace(feature, lookup=np.r_[feature.lookup, np.full(n_new, feature.lookup[0])])

    fold_models = (
        replace(fold, features=tuple(map(lengthened, fold.features))) for fold in model.fold_models
    )
    return replace(model, schema=schema, fold_models=tuple(fold_models))


def lacking_features(model: Model, wanted: Sequence[Feature]) -> tuple[Feature, ...]:
    """Return the wanted features that the model's earlier rows could not give it.

    They are those of a column that was empty, and the parts of a date whose span was too short.
    """
    columns = dict(special_items(model.schema.columns))
    changeable = {j for j, column in columns.items() if column.kind in ("ignored", "datetime")}
    if model.imported_from or not changeable:
        return ()
    known = {(feature.column, feature.reading) for feature in model.fold_models[0].features}
    return tuple(
        feature
        for feature in wanted
        if feature.column in changeable
        and (
            columns[feature.column].kind == "ignored"
            or (feature.column, feature.reading) not in known
        )
        and feature.label != CONSTANT
    )


def with_features(model: Model, added: Sequence[Feature]) -> Model:
    """Give each fold model more features. They replace the stand-in of a model that had none."""
    fold_models = (
        replace(fold, features=(*(f for f in fold.features if f.label != CONSTANT), *added))
        for fold in model.fold_models
    )
    return replace(model, fold_models=tuple(fold_models))


def with_more_trees(
    fold_models: Sequence[FoldModel], later: Sequence[Trees]
) -> tuple[FoldModel, ...]:
    """Add to each fold model its own later trees, or to all of them the only ones.

    The later trees number the features without the encodings, which they do not use.
    """

    def continued(fold: FoldModel, trees: Trees) -> FoldModel:
        is_plain = np.ones(len(fold.features), bool)
        is_plain[[j for j, feature in special_items(fold.features) if feature.is_encoding]] = False
        trees = replace(trees, feature=np.flatnonzero(is_plain).astype(np.int32)[trees.feature])
        return replace(fold, trees=fold.trees.followed_by(trees, fold.is_category))

    return tuple(map(continued, fold_models, cycle(later)))


def with_calibration(
    model: Model, n_rows: int, slope: float, intercepts: Floats, floor: float | None
) -> Model:
    """Give a model that has no calibration one. A sum takes it into its weights and its bases."""
    weights = np.array([fold.trees.weight for fold in model.fold_models])
    bases = np.array([fold.base for fold in model.fold_models])
    model = replace(
        model, calibration=Calibration(n_rows, slope, intercepts, floor, weights, bases)
    )
    if model.calibration_of_shares:
        return model
    return _with_weights(model, slope * weights, slope * bases + intercepts)


def without_calibration(model: Model) -> Model:
    """Return the model exactly as training left it."""
    if (calibration := model.calibration) is None:
        return model
    if not model.calibration_of_shares:
        model = _with_weights(model, calibration.trained_weights, calibration.trained_bases)
    return replace(model, calibration=None)


def _with_weights(model: Model, weights: Floats, bases: Floats) -> Model:
    fold_models = (
        replace(fold, trees=replace(fold.trees, weight=weight.copy()), base=base.copy())
        for fold, weight, base in zip(model.fold_models, weights, bases, strict=True)
    )
    return replace(model, fold_models=tuple(fold_models))


def with_rounded_leaves(model: Model, first: int = 0) -> Model:
    """Round the leaves' values to 32 bits, from the `first`. That halves their part of a file."""
    [fold_model] = model.fold_models
    values = fold_model.trees.values.copy()
    values[first:] = values[first:].astype(np.float32)
    rounded = replace(fold_model, trees=replace(fold_model.trees, values=values))
    return replace(model, fold_models=(rounded,))
