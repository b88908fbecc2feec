"""A tree as scikit-learn's arrays, which have an entry for each node."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.warning import warn
from woodlot.estimators.compatibility.numbering import note_numbering
from woodlot.model.ensemble import Model
from woodlot.model.thresholds import nominal_thresholds

Numbers = NDArray[np.intp]

LEAF = -1
"""The child of a leaf."""
UNDEFINED = -2
"""The feature and the threshold of a leaf."""


class NodeArrays:
    """The value of `tree_`. Nodes are numbered in preorder, and the arrays are read-only.

    An imported tree has no `criterion`. `why_not_means` is the reason, if the leaves' values are
    not their rows' means or shares.
    """

    def __init__(self, model: Model, criterion: str | None, why_not_means: str = "") -> None:
        self._model, self._criterion, self._why_not_means = model, criterion, why_not_means
        self._trees = trees = model.fold_models[0].trees
        n_splits, left = len(trees.feature), trees.children[:, 0]
        self.node_count, self.n_leaves = 2 * n_splits + 1, n_splits + 1
        self.n_features = len(model.schema.columns)
        self.n_outputs = model.n_targets
        self._has_labels = model.task.has_classes and model.has_several_outputs
        self.max_n_classes = len(model.classes) or 1
        self.n_classes = np.full(self.n_outputs, self.max_n_classes, np.intp)

        # In preorder, a split comes after the earlier splits and the leaves to its left.
        leftmost = np.minimum.accumulate(np.where(left < 0, ~left, n_splits)[::-1])[::-1]
        self._splits: Numbers = np.arange(n_splits) + leftmost
        self._leaves: Numbers = np.delete(np.arange(self.node_count), self._splits)
        nodes = np.concatenate([self._splits, self._leaves[::-1]])[trees.children]
        self.children_left = self._by_split(nodes[:, 0], LEAF)
        self.children_right = self._by_split(nodes[:, 1], LEAF)
        self.missing_go_to_left = self._by_split(trees.missing_left, 0)

        self._splits_by_depth: list[Numbers] = []
        level = self._splits[:1]
        while len(level):
            self._splits_by_depth.append(level)
            level = np.concatenate([self.children_left[level], self.children_right[level]])
            level = level[self.children_left[level] != LEAF]
        self.max_depth = len(self._splits_by_depth)

    @cached_property
    def feature(self) -> Numbers:
        """The position in X of each split's column."""
        self._check_splits()
        columns = np.array([f.column for f in self._model.fold_models[0].features], np.intp)
        return self._by_split(columns[self._trees.feature], UNDEFINED)

    @cached_property
    def threshold(self) -> Floats:
        """The largest float32 value that goes left at each split. Dates are in microseconds."""
        self._check_splits()
        return self._by_split(nominal_thresholds(self._trees.threshold), UNDEFINED)

    @cached_property
    def n_node_samples(self) -> Numbers:
        """The training rows in each node. One that was drawn several times counts once."""
        if not len(self._trees.row_count):
            raise ValueError(
                "tree_.n_node_samples is not known: this model was imported, or fitted by a "
                "release that did not count rows. Draw it with woodlot.plot.tree."
            )
        return self._totals(self._trees.row_count.astype(np.intp))

    @cached_property
    def weighted_n_node_samples(self) -> Floats:
        """The weight of each node's rows, where the mean weight of all the training rows is 1."""
        if self._model.imported_from == "XGBoost":
            warn("tree_.weighted_n_node_samples has XGBoost's sums of hessians, and not weights.")
        return self._totals(self._trees.cover.astype(np.float64))

    @cached_property
    def value(self) -> Floats:
        """The answers by node, output and class. A split has the weighted mean of its leaves'."""
        if self._why_not_means and self._model.classes.size:
            warn(f"tree_.value has answers and not the classes' shares, as {self._why_not_means}.")
        note_numbering(self._model, "nodes")
        means = self._means
        if self._has_labels:
            return _frozen(np.stack([1 - means, means], axis=2))
        return means.reshape(self.node_count, self.n_outputs, self.max_n_classes)

    @cached_property
    def impurity(self) -> Floats:
        """The impurity of each node, with entropy in bits, or NaN if the model does not hold it."""
        if reason := self._why_no_impurity:
            warn(f"tree_.impurity is NaN, as {reason}. Pass impurity=False to plot_tree.")
            return _frozen(np.full(self.node_count, np.nan))
        means = self._means
        if self._criterion in ("entropy", "log_loss"):
            return _frozen(-(means * np.log2(np.where(means > 0, means, 1))).sum(axis=1) + 0.0)
        if self._model.n_classes:
            return _frozen((means * (1 - means)).sum(axis=1))
        if self._has_labels:
            return _frozen((2 * means * (1 - means)).mean(axis=1))
        return self._variances()

    def apply(self, X: Any) -> Numbers:
        """Return the node at which each row ends."""
        return self._leaves[self._leaves_reached(X)]

    def predict(self, X: Any) -> Floats:
        """Return the `value` of each row's leaf, with no axis of outputs if there is only one."""
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        """Return a sparse matrix by row and node, with 1 where the row passes through the node."""
        return self.paths_to(self._leaves_reached(X))

    def paths_to(self, leaves: NDArray[np.int32]) -> Any:
        """Return `decision_path` for these leaves, which are numbered as in `apply`."""
        from scipy.sparse import csr_matrix

        note_numbering(self._model, "nodes")
        nodes = self._leaves[leaves]
        parents = np.full(self.node_count, LEAF)
        for children in (self.children_left, self.children_right):
            parents[children[self._splits]] = self._splits
        steps = [np.stack([np.arange(len(nodes)), nodes])]
        while steps[-1].size:
            rows, reached = steps[-1][:, steps[-1][1] > 0]
            steps.append(np.stack([rows, parents[reached]]))
        cells, shape = np.hstack(steps), (len(nodes), self.node_count)
        return csr_matrix((np.ones(cells.shape[1], np.intp), tuple(cells)), shape)

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        """Return each column's fall in impurity, as a share of all or for each unit of weight."""
        shares = self._model.gain_by_column()
        if normalize:
            return shares
        if self._why_not_means or self._criterion is None:
            raise ValueError(f"normalize=False is not possible, as {self._why_no_impurity}.")
        return shares * self.gains().sum()

    def gains(self) -> Floats:
        """Return the fall in impurity at each node's split, times its share of the weight."""
        trees, n_outputs = self._trees, self.n_outputs
        # The core adds up the targets' squared errors, of which Gini is twice the mean.
        unit = (2 if self._has_labels else 1) / n_outputs
        total = trees.gain[0] * unit / self.weighted_n_node_samples[0]
        return self._by_split(trees.gain_share.astype(np.float64) * total, 0)

    @property
    def _why_no_impurity(self) -> str:
        if self._criterion is None:
            return "this model was imported"
        has_spread = self._criterion != "poisson" and len(self._trees.variance)
        if self._why_not_means or self._model.classes.size or has_spread:
            return self._why_not_means
        return "this model does not hold the spread of its leaves' targets"

    @cached_property
    def _means(self) -> Floats:
        trees = self._trees
        values, weights = trees.values[trees.value_row], self._weights[:, None]
        means = self._totals(values * weights[self._leaves]) / weights
        means[self._leaves] = values
        return _frozen(means)

    @cached_property
    def _weights(self) -> Floats:
        """The nodes' weights, kept above 0 where a leaf's weight is too small for 32 bits."""
        return self._totals(np.maximum(self._trees.cover.astype(np.float64), 1e-100))

    def _leaves_reached(self, X: Any) -> NDArray[np.int32]:
        predictor = Predictor(self._model)
        return predictor.leaves(predictor.encode_features(X))[:, 0]

    def _variances(self) -> Floats:
        """Return each node's variance, which is that within its children plus that between them."""
        variances = np.zeros(self.node_count)
        variances[self._leaves] = self._trees.variance
        for splits in reversed(self._splits_by_depth):
            for child in (self.children_left[splits], self.children_right[splits]):
                apart = ((self._means[child] - self._means[splits]) ** 2).mean(axis=1)
                share = self._weights[child] / self._weights[splits]
                variances[splits] += share * (variances[child] + apart)
        return _frozen(variances)

    def _totals(self, by_leaf: NDArray[Any]) -> NDArray[Any]:
        totals = np.zeros((self.node_count, *by_leaf.shape[1:]), by_leaf.dtype)
        totals[self._leaves] = by_leaf
        left, right = self.children_left, self.children_right
        for splits in reversed(self._splits_by_depth):
            totals[splits] = totals[left[splits]] + totals[right[splits]]
        return _frozen(totals)

    def _by_split(self, values: NDArray[Any], at_leaves: int) -> NDArray[Any]:
        by_node = np.full(self.node_count, at_leaves, values.dtype)
        by_node[self._splits] = values
        return _frozen(by_node)

    def _check_splits(self) -> None:
        features, schema = self._model.fold_models[0].features, self._model.schema
        for feature in (features[j] for j in np.unique(self._trees.feature)):
            if feature.reading != "number":
                what = "the categories of " if feature.reading == "category" else ""
                raise ValueError(
                    f"This tree splits on {what}{feature.name(schema)!r}, which tree_.feature and "
                    "tree_.threshold cannot express. Draw it with woodlot.plot.tree."
                )


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """Make an array read-only, since writing to it would not change the model."""
    array.flags.writeable = False
    return array
