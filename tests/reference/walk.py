"""Prediction as model/trees.py describes it, one split at a time."""

import numpy as np

from woodlot.backend.core_table import read_features


def columns_of(estimator, X, fold=0):
    """Return a row for each of a fold model's features, with NaN for every missing value."""
    model = estimator._model
    fold_model = model.fold_models[fold]
    columns = read_features(estimator._predictor.encode(X), fold_model.features, model.schema)
    columns[fold_model.is_category[:, None] & (columns < 0)] = np.nan
    return columns


def leaves_of(fold_model, tree, columns):
    trees = fold_model.trees
    splits = range(trees.split_start[tree], trees.split_start[tree + 1])
    place = np.full(columns.shape[1], 0 if splits else ~0)
    is_category = fold_model.is_category
    for number, split in enumerate(splits):
        rows = np.flatnonzero(place == number)
        x, missing_left = columns[trees.feature[split], rows], bool(trees.missing_left[split])
        if is_category[trees.feature[split]]:
            left = np.isin(x, trees.categories_of(split)) != missing_left
        else:
            left = np.where(np.isnan(x), missing_left, x <= trees.threshold[split])
        place[rows] = np.where(left, *trees.children[split])
    return ~place


def values_of(fold_model, tree, columns):
    """Return the values of each row's leaf, before the tree's weight."""
    trees = fold_model.trees
    return trees.values[
        trees.value_row[trees.leaves_of(tree)][leaves_of(fold_model, tree, columns)]
    ]


def summed_scores(fold_model, columns):
    trees = fold_model.trees
    scores = np.tile(fold_model.base, (columns.shape[1], 1))
    for tree, (first, weight) in enumerate(zip(trees.output, trees.weight, strict=True)):
        values = values_of(fold_model, tree, columns)
        scores[:, first : first + values.shape[1]] += weight * values
    return scores
