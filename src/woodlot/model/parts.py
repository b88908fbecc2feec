"""Part of a model, as a model of the few columns that it reads."""

from dataclasses import replace

import numpy as np

from woodlot.data.schema import Schema
from woodlot.model.ensemble import FoldModel, Model


def with_used_features(fold_model: FoldModel) -> FoldModel:
    """Drop the features that none of the trees split on, but keep at least one."""
    used, positions = np.unique(fold_model.trees.feature, return_inverse=True)
    features = tuple(fold_model.features[k] for k in used.tolist() or [0])
    trees = replace(fold_model.trees, feature=positions.astype(np.int32))
    return FoldModel(features, trees, fold_model.base)


def narrowed(model: Model, fold_model: FoldModel) -> tuple[Model, list[int]]:
    """Make a model of this fold model's trees alone, without the columns that none of them read.

    Returns it with the positions that its columns have in the whole table.
    """
    fold_model = with_used_features(fold_model)
    columns = sorted({feature.column for feature in fold_model.features})
    place = {column: k for k, column in enumerate(columns)}
    features = tuple(replace(f, column=place[f.column]) for f in fold_model.features)
    schema = Schema(tuple(model.schema.columns[j] for j in columns), named=True)
    fold_models = (replace(fold_model, features=features),)
    part = replace(model, schema=schema, fold_models=fold_models, trend=None, summary=None)
    return part, columns
