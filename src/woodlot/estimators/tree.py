"""A single decision tree, whether it was fitted by itself or as part of an ensemble."""

from __future__ import annotations

import os
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch

from woodlot.config.cart import TreeConfig
from woodlot.config.parameters import OF_CLASSES, OF_NUMBERS, Params
from woodlot.estimators.base import Estimator, set_model
from woodlot.estimators.compatibility.nodes import LEAF, NodeArrays
from woodlot.estimators.compatibility.numbering import share_numbering
from woodlot.estimators.compatibility.pruning import pruning_steps
from woodlot.estimators.compatibility.tree_model import model_of_tree
from woodlot.estimators.constructors import CartParameters, with_parameters
from woodlot.estimators.mixins import Classifier, FeatureDrawer, Regressor
from woodlot.model.ensemble import Model

_NODES: WeakKeyDictionary[DecisionTree, NodeArrays] = WeakKeyDictionary()
"""A cache of `tree_`, which scikit-learn's tools ask for often. Pickles and copies leave it out."""
_TREES: WeakKeyDictionary[Model, tuple[EnsembleTree, ...]] = WeakKeyDictionary()
"""A cache of each model's trees, since a loop over `estimators_[i]` asks for all at each step."""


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


class EnsembleTree(DecisionTree):
    """A tree of an ensemble. Its predictions leave out the learning rate and the amount of say."""

    _ensembles_reason = ""

    def apply(self, X: Any) -> NDArray[Any]:
        """Return the node of `tree_` at which each row ends."""
        return self.tree_.apply(X)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        raise TypeError("A tree of estimators_ cannot be changed. Fit sklearn.base.clone(tree).")

    def save(self, path: str | os.PathLike[str]) -> None:
        raise TypeError("A tree of estimators_ has no model file of its own. Save the ensemble.")

    def __sklearn_clone__(self) -> DecisionTree:
        return clone(self._public_class()(**self.get_params()))

    @classmethod
    def _public_class(cls) -> type[DecisionTree]:
        return DecisionTreeClassifier if issubclass(cls, Classifier) else DecisionTreeRegressor

    @property
    def _why_not_means(self) -> str:
        return self._ensembles_reason or super()._why_not_means


class EnsembleTreeClassifier(EnsembleTree, DecisionTreeClassifier):
    pass


class EnsembleTreeRegressor(EnsembleTree, DecisionTreeRegressor):
    _passes_for = "DecisionTreeRegressor"


def trees_of(ensemble: Estimator) -> tuple[EnsembleTree, ...]:
    model = ensemble._model
    if model not in _TREES:
        has_classes = model.classes.size and model.family != "boosting"
        cls = EnsembleTreeClassifier if has_classes else EnsembleTreeRegressor
        trees: list[EnsembleTree] = []
        for n_rounds, resolved in (*ensemble._earlier_fits, (model.n_rounds, ensemble.params_)):
            params = tree_parameters(ensemble, resolved, cls)
            numbers = range(len(trees), n_rounds * model.trees_per_round)
            trees += (_tree_of(cls, params, ensemble, number) for number in numbers)
        _TREES[model] = tuple(trees)
    return _TREES[model]


def tree_parameters(ensemble: Estimator, params: Params, cls: type[DecisionTree]) -> Params:
    """Pick the ensemble's parameters that bear on one tree. Its rows carry the class weights."""
    defaults = cls().get_params()
    shared = {name: params[name] for name in defaults.keys() & params.keys() - {"class_weight"}}
    return defaults | {"splitter": getattr(ensemble, "_splitter", "best")} | shared


def _tree_of(
    cls: type[EnsembleTree], params: Params, ensemble: Estimator, number: int
) -> EnsembleTree:
    model = ensemble._model
    # Clones of the trees must not all draw the same columns.
    params = params | {"random_state": (params["random_state"] + number) % 2**64}
    tree = cls(**params)
    if model.family == "boosting":
        tree._ensembles_reason = "a boosted tree keeps only its leaves' steps"
    elif model.family == "adaboost":
        tree._ensembles_reason = "AdaBoost keeps only the leaves' answers of each round"
    elif ensemble.params_.get("voting") == "hard":
        tree._ensembles_reason = "a forest with voting='hard' keeps only the leaves' votes"
    elif not (model.task.has_classes or model.task.estimates_y):
        tree._ensembles_reason = f"a forest for {model.task.wording.title} keeps only its leaves"
    # An imported model's settings are not known.
    known = {"random_state": params["random_state"]} if model.imported_from else params
    set_model(tree, model_of_tree(model, number), known)
    share_numbering(model, tree._model)
    return tree
