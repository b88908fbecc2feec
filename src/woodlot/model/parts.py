"""Part of a model, as a model of the few columns that it reads."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from woodlot.data.schema import Schema
from woodlot.model.ensemble import FoldModel, Model


def narrowed(model: Model, fold_model: FoldModel) -> tuple[Model, list[int]]:
    """Makes a model of this fold model alone, without the columns that none of its trees read.

    Returns it with the positions that its columns have in the whole table. It has at least one.
    """
    used, positions = np.unique(fold_model.trees.feature, return_inverse=True)
    features = [fold_model.features[k] for k in used.tolist() or [0]]
    columns = sorted({feature.column for feature in features})
    place = {column: k for k, column in enumerate(columns)}
    narrow = FoldModel(
        tuple(replace(feature, column=place[feature.column]) for feature in features),
        replace(fold_model.trees, feature=positions.astype(np.int32)),
        fold_model.base,
    )
    schema = Schema(tuple(model.schema.columns[j] for j in columns), named=True)
    return replace(model, schema=schema, fold_models=(narrow,)), columns
