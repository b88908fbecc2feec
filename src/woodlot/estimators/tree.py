"""A single decision tree."""

from __future__ import annotations

from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch

from woodlot.config.cart import TreeConfig
from woodlot.config.parameters import OF_CLASSES, OF_NUMBERS
from woodlot.estimators.compatibility.nodes import LEAF, NodeArrays
from woodlot.estimators.compatibility.pruning import pruning_steps
from woodlot.estimators.constructors import CartParameters, with_parameters
from woodlot.estimators.mixins import Classifier, FeatureDrawer, Regressor
from woodlot.model.ensemble import Model

_NODES: WeakKeyDictionary[DecisionTree, NodeArrays] = WeakKeyDictionary()
"""A cache of `tree_`, which scikit-learn's tools ask for often. Pickles and copies leave it out."""


@with_parameters
class DecisionTree(FeatureDrawer, CartParameters):
    splitter: str = "best"
    ccp_alpha: float = 0.0
    monotonic_cst: Any = None

    _config_class = TreeConfig
    _passes_for: ClassVar[str] = ""
    """The class of scikit-learn's that `isinstance` takes it for, as `plot_tree` demands.

    Not for the public regressor, whose partial dependence scikit-learn would then leave to it.
    """

    def apply(self, X: Any) -> NDArray[np.int32]:
        """Return the leaf that each row reaches, numbered from the left. See also `tree_.apply`."""
        return super().apply(X)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """Return a sparse matrix by row and node of `tree_`, with 1 on each row's path."""
        return self.tree_.decision_path(X)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Return the `ccp_alphas` at which the tree loses a branch, and its `impurities` then."""
        nodes = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        alphas, given_up = pruning_steps(nodes)
        leaves = nodes.children_left == LEAF
        unpruned = np.average(nodes.impurity[leaves], weights=nodes.weighted_n_node_samples[leaves])
        return Bunch(ccp_alphas=alphas, impurities=unpruned + given_up)

    def get_depth(self) -> int:
        """Return the number of splits on the longest path from the root to a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self.tree_.n_leaves

    @property
    def tree_(self) -> NodeArrays:
        """The nodes, in scikit-learn's arrays."""
        if self not in _NODES:
            model = self._model
            _NODES[self] = NodeArrays(model, self.params_.get("criterion"), self._why_not_means)
        return _NODES[self]

    @property
    def estimators_(self) -> tuple[DecisionTree, ...]:
        """A tuple of this one tree, in the form that an ensemble's trees have."""
        from woodlot.estimators.compatibility.ensemble_trees import trees_of

        return trees_of(self)

    @property
    def _why_not_means(self) -> str:
        constraint = self.params_.get("monotonic_cst") or []
        directions = constraint.values() if isinstance(constraint, dict) else constraint
        return "monotonic_cst moves the leaves' values" if any(directions) else ""

    def _keep(self, model: Model) -> None:
        if self._passes_for:
            import sklearn.tree

            getattr(sklearn.tree, self._passes_for).register(type(self))
        _NODES.pop(self, None)
        super()._keep(model)


@with_parameters
class DecisionTreeClassifier(Classifier, DecisionTree):
    """A single tree, whose leaves hold their classes' shares."""

    criterion: str = "gini"
    class_weight: Any = None

    _rules = OF_CLASSES
    _passes_for = "DecisionTreeClassifier"


@with_parameters
class DecisionTreeRegressor(Regressor, DecisionTree):
    """A single tree, whose leaves hold their rows' mean."""

    criterion: str = "squared_error"

    _rules = OF_NUMBERS
