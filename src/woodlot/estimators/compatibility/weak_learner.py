"""AdaBoost's `estimator`: a decision tree that stands for its limits."""

from typing import Any

from woodlot.config.parameters import Params
from woodlot.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
from woodlot.tasks import Task

_LIMITS = (
    *("criterion", "max_depth", "max_leaf_nodes", "max_features", "min_impurity_decrease"),
    *("min_samples_leaf", "min_samples_split", "min_weight_fraction_leaf"),
)
_SET_BY_THE_ENSEMBLE = ("random_state", "n_jobs", "verbose")


def limits_of(tree: Any, task: Task, params: Params, defaults: Params) -> Params:
    """Return a tree's limits as AdaBoost's parameters. `params` and `defaults` are AdaBoost's."""
    import sklearn.tree

    ours = DecisionTreeClassifier if task.has_classes else DecisionTreeRegressor
    if type(tree) not in (ours, getattr(sklearn.tree, ours.__name__)):
        raise ValueError(
            f"estimator must be None, or Woodlot's or scikit-learn's {ours.__name__}, not "
            f"{type(tree).__name__}. Woodlot boosts only its own trees."
        )
    given, usual = tree.get_params(), type(tree)().get_params()
    for name in sorted(given.keys() - {*_LIMITS, *_SET_BY_THE_ENSEMBLE}):
        if repr(given[name]) != repr(usual[name]):
            advice = "Give it to AdaBoost itself" if name in defaults else "Leave it out"
            raise ValueError(f"AdaBoost cannot take its estimator's {name}. {advice}.")
    for name in _LIMITS:
        if params[name] not in (defaults[name], given[name]):
            raise ValueError(
                f"{name}={params[name]!r}, but the estimator has {given[name]!r:.80}. Set it on "
                "the estimator alone, or leave the estimator out."
            )
    return {name: given[name] for name in _LIMITS} | {"estimator": None}
