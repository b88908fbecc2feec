"""Trees as a sum of terms, each of which is a function of one feature or of two."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.column import Column
from woodlot.data.features import Feature
from woodlot.data.schema import Schema
from woodlot.data.table import Table
from woodlot.model.axes import Axis, Groups, Ranges
from woodlot.model.ensemble import FoldModel, Model
from woodlot.model.trees import Trees

TermFeatures = tuple[int, ...]
"""A term's features, ascending. The constant term has none."""
_NONE = -1


class NotAdditiveError(ValueError):
    """Some leaf depends on more than two features."""


@dataclass(frozen=True, eq=False)
class TermTrees:
    """The trees that make up one term. Any of their leaves that belongs to another term is 0."""

    model: Model
    trees: Trees

    def values(self, axes: Sequence[Axis]) -> Floats:
        """Return the term's values, by the cell of each of its features' axes and by raw score."""
        predictor, table = self._on_grid(axes)
        return predictor.scores(table).reshape(*map(len, axes), -1)

    def leaves(self, axes: Sequence[Axis]) -> NDArray[np.int32]:
        """Return the leaves that are reached, by the cell of each axis and by tree."""
        predictor, table = self._on_grid(axes)
        return predictor.leaves(table).reshape(*map(len, axes), -1)

    def _on_grid(self, axes: Sequence[Axis]) -> tuple[Predictor, Table]:
        model, features = self.model, self.model.fold_models[0].features
        # Any other feature leads only to leaves of 0, so one column of zeros stands for them all.
        places = np.full(len(self.trees.feature), len(axes), np.int32)
        columns, plain = [], []
        for place, j in enumerate(axis.feature for axis in axes):
            places[self.trees.feature == j] = place
            columns.append(model.schema.columns[features[j].column])
            is_category = features[j].reading == "category"
            plain.append(Feature(place, "category" if is_category else "number"))
        fold_model = FoldModel(
            (*plain, Feature(len(plain), "number")),
            replace(self.trees, feature=places),
            np.zeros(model.n_outputs),
        )
        schema = Schema((*columns, Column("", "number")), named=False)
        alone = replace(model, schema=schema, fold_models=(fold_model,), trend=None, summary=None)
        grid = np.meshgrid(*(axis.examples() for axis in axes), [0.0], indexing="ij")
        return Predictor(alone), Table(tuple(each.ravel() for each in grid), grid[0].size)


def terms_of(model: Model, trees: Trees) -> dict[TermFeatures, TermTrees]:
    """Sort the leaves of one of the model's sets of trees into terms."""
    by_leaf, tree_of_leaf = _leaf_features(trees), trees.tree_of_leaf
    distinct, term_of_leaf = np.unique(by_leaf, axis=0, return_inverse=True)
    terms = {}
    for number, features in enumerate(distinct.tolist()):
        is_in_term = term_of_leaf == number
        used = np.unique(tree_of_leaf[is_in_term])
        taken = trees.take(used)
        values = taken.values * is_in_term[np.isin(tree_of_leaf, used), None]
        key = tuple(j for j in features if j != _NONE)
        terms[key] = TermTrees(model, replace(taken, values=values))
    return terms


def _leaf_features(trees: Trees) -> NDArray[np.int32]:
    """Return the two features of each leaf's term, ascending, with -1 for any that it lacks.

    These are its tree's features, or if the tree has more than two, those on the leaf's path.
    """
    sizes, first_leaves = np.diff(trees.split_start), trees.first_leaf
    by_leaf = np.full((len(trees.cover), 2), _NONE, np.int32)
    tree = np.flatnonzero(sizes)
    splits, above = trees.split_start[tree], np.full((len(tree), 2), _NONE, np.int32)
    while len(splits):
        feature = trees.feature[splits]
        is_new = (above != feature[:, None]).all(axis=1)
        if (is_new & (above[:, 0] != _NONE)).any():
            raise NotAdditiveError
        above[is_new, 0] = feature[is_new]
        children = trees.children[splits].ravel()
        tree, above = tree.repeat(2), np.sort(above).repeat(2, axis=0)
        is_leaf = children < 0
        by_leaf[first_leaves[tree[is_leaf]] + ~children[is_leaf]] = above[is_leaf]
        tree, above = tree[~is_leaf], above[~is_leaf]
        splits = trees.split_start[tree] + children[~is_leaf]

    highest = np.maximum.reduceat(by_leaf[:, 1], first_leaves).repeat(sizes + 1)
    lowest_by_leaf = np.where(by_leaf[:, 0] == _NONE, by_leaf[:, 1], by_leaf[:, 0])
    lowest = np.minimum.reduceat(lowest_by_leaf, first_leaves).repeat(sizes + 1)
    of_tree = np.column_stack([np.where(lowest == highest, _NONE, lowest), highest])
    fits = ((by_leaf == _NONE) | (by_leaf == lowest[:, None]) | (by_leaf == highest[:, None])).all(
        1
    )
    all_fit = np.logical_and.reduceat(fits, first_leaves).repeat(sizes + 1)
    return np.where(all_fit[:, None], of_tree, by_leaf)


def finest_axis(model: Model, feature: int, parts: Iterable[TermTrees]) -> Axis:
    """Return an axis with a cell for each category, or with every threshold of these trees."""
    described = model.fold_models[0].features[feature]
    if described.reading == "category":
        return Groups(feature, 1 + np.arange(model.schema.columns[described.column].n_codes))
    cuts = np.unique(np.concatenate([p.trees.threshold[p.trees.feature == feature] for p in parts]))
    return Ranges(feature, cuts[cuts < np.inf])
