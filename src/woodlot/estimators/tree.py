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
from woodlot.estimators.base import Estimator
from woodlot.estimators.compatibility.hints import with_hints
from woodlot.estimators.compatibility.nodes import LEAF, NodeArrays
from woodlot.estimators.compatibility.pruning import pruning_steps
from woodlot.estimators.mixins import Classifier, FeatureDrawer, Regressor
from woodlot.model.ensemble import Model

_NODES: WeakKeyDictionary[DecisionTree, NodeArrays] = WeakKeyDictionary()
"""scikit-learn's tools ask for `tree_` again and again. It is kept out of pickles and copies."""


class DecisionTree(FeatureDrawer, Estimator):
    _config_class = TreeConfig
    _passes_for: ClassVar[str] = ""
    """The class of scikit-learn's that `isinstance` takes it for, as `plot_tree` demands.

    Not for the public regressor, whose partial dependence scikit-learn would then leave to it.
    """

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The leaf that each row reaches, numbered from the tree's left. See also `tree_.apply`."""
        return super().apply(X)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse matrix by row and node of `tree_`, with 1 where the row passes through."""
        return self.tree_.decision_path(X)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which the tree loses a branch, and its leaves' `impurities` then."""
        nodes = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_
        alphas, given_up = pruning_steps(nodes)
        leaves = nodes.children_left == LEAF
        unpruned = np.average(nodes.impurity[leaves], weights=nodes.weighted_n_node_samples[leaves])
        return Bunch(ccp_alphas=alphas, impurities=unpruned + given_up)

    def get_depth(self) -> int:
        """The most splits from the root to a leaf."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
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
        """This one tree, in the form that an ensemble's trees have."""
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


class DecisionTreeClassifier(Classifier, DecisionTree):
    """One tree, whose leaves hold their classes' shares."""

    _rules = OF_CLASSES
    _passes_for = "DecisionTreeClassifier"

    @with_hints
    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_samples_split: int | float = 2,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: int | float | str | None = None,
        max_bins: int = 1023,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())


class DecisionTreeRegressor(Regressor, DecisionTree):
    """One tree, whose leaves hold their rows' mean."""

    _rules = OF_NUMBERS

    @with_hints
    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: int | float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_samples_split: int | float = 2,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        max_features: int | float | str | None = None,
        max_bins: int = 1023,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        text_features: Any = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
        verbose: bool | int = False,
    ) -> None:
        self._store(locals())
