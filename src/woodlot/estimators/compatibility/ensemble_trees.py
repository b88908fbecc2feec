"""An ensemble's trees, each as an estimator of its own."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from woodlot.config.parameters import Params
from woodlot.estimators.base import Estimator, set_model
from woodlot.estimators.compatibility.numbering import share_numbering
from woodlot.estimators.tree import DecisionTree, DecisionTreeClassifier, DecisionTreeRegressor
from woodlot.model.ensemble import FoldModel, Model
from woodlot.model.trees import Trees
from woodlot.tasks import MULTIOUTPUT, REGRESSION
from woodlot.tasks.target_values import NO_CLASSES

_TREES: WeakKeyDictionary[Model, tuple[EnsembleTree, ...]] = WeakKeyDictionary()
"""A cache of each model's trees, since a loop over `estimators_[i]` asks for all at each step."""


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

    @property
    def _why_not_means(self) -> str:
        return self._ensembles_reason or super()._why_not_means


class EnsembleTreeClassifier(EnsembleTree, DecisionTreeClassifier):
    pass


class EnsembleTreeRegressor(EnsembleTree, DecisionTreeRegressor):
    _passes_for = "DecisionTreeRegressor"


class TreeSequence(Estimator):
    """An ensemble of one tree a round, which can be counted, indexed and looped over."""

    @property
    def estimators_(self) -> tuple[EnsembleTree, ...]:
        """The trees, each with scikit-learn's `predict`, `apply` and `tree_`."""
        return trees_of(self)

    @property
    def estimator_(self) -> DecisionTree:
        """An unfitted tree with the limits that the ensemble's trees had."""
        return clone(self.estimators_[0])

    def __len__(self) -> int:
        return self._model.n_rounds

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[EnsembleTree]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        """Return True. Python would otherwise ask for the length, which needs a fit."""
        return True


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
    # An imported model's settings are not known.
    known = {"random_state": params["random_state"]} if model.imported_from else params
    set_model(tree, _model_of_tree(model, number), known)
    share_numbering(model, tree._model)
    return tree


def _model_of_tree(model: Model, number: int) -> Model:
    whole = model.fold_models[0]
    tree = _one_tree(whole.trees, number, whole.is_category)
    width, changes = tree.values.shape[1], dict[str, Any]()
    if model.family == "boosting":
        task = REGRESSION if width == 1 else MULTIOUTPUT
        changes = {"task": task, "classes": NO_CLASSES, "prior": np.zeros(width)}
        changes |= {"target_name": None, "target_columns": ()}
    elif model.family == "forest" and model.classes.size:
        # As in scikit-learn, a forest's trees know the classes only by their positions.
        changes = {"classes": np.arange(len(model.classes), dtype=np.float64)}
    return replace(
        model,
        family="tree",
        fold_models=(FoldModel(whole.features, tree, np.zeros(width)),),
        combine="mean",
        link="identity",
        trees_per_round=1,
        row_arguments={k: column for k, column in model.row_arguments.items() if k != "offset"},
        fingerprint=None,
        measures={},
        intervals=(),
        bins=None,
        **changes,
    )


def _one_tree(trees: Trees, number: int, is_category: NDArray[np.bool_]) -> Trees:
    """Return one tree with a weight of 1, without the other trees' values and category sets."""
    tree = trees.between(number, number + 1)
    lowest, highest = tree.value_row.min(), tree.value_row.max()
    on_sets = is_category[tree.feature]
    first_set = int(tree.threshold[on_sets][0]) if on_sets.any() else 0
    starts = tree.set_start[first_set : first_set + on_sets.sum() + 1]
    return replace(
        tree,
        output=np.zeros(1, np.int32),
        weight=np.ones(1),
        threshold=tree.threshold - first_set * on_sets if first_set else tree.threshold,
        value_row=tree.value_row - lowest,
        deviation=tree.deviation[:0],
        values=tree.values[lowest : highest + 1],
        set_start=starts - starts[0],
        set_categories=tree.set_categories[starts[0] : starts[-1]],
    )
