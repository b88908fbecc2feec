"""Errors that give Woodlot's spelling of another library's parameter."""

import difflib
import inspect
from collections.abc import Callable, Collection, Iterable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])

_SPELLINGS = {
    "n_estimators": """iterations max_iter n_iter num_boost_round num_iterations num_round
        num_rounds num_trees ntree""",
    "learning_rate": "eta shrinkage_rate",
    "max_depth": "depth",
    "max_leaf_nodes": "num_leaves max_leaves",
    "min_samples_leaf": "min_child_samples min_data_in_leaf min_data",
    "max_features": "colsample_bynode feature_fraction_bynode rsm mtry",
    "max_bins": "max_bin border_count",
    "subsample": "bagging_fraction",
    "l2_regularization": "reg_lambda lambda_l2 l2_leaf_reg lambda",
    "n_iter_no_change": "early_stopping_rounds early_stopping_round od_wait",
    "loss": "objective loss_function",
    "scoring": "eval_metric metric",
    "quantile": "quantile_alpha",
    "power": "tweedie_variance_power",
    "monotonic_cst": "monotone_constraints",
    "interaction_cst": "interaction_constraints",
    "categorical_features": "categorical_feature cat_features",
    "class_weight": "class_weights",
    "random_state": "seed random_seed",
    "n_jobs": "nthread num_threads thread_count",
    "verbose": "verbosity",
    "estimator": "base_estimator",
    "sample_weight": "weight weights",
    "sample_weight_val": "eval_sample_weight sample_weight_eval_set",
    "X_val": "eval_X",
    "y_val": "eval_y",
    "offset": "init_score base_margin baseline",
    "offset_val": "eval_init_score base_margin_eval_set",
    "groups": "qid group_id",
    "groups_val": "eval_qid",
}
"""Woodlot's names, each with the names that mean the same in other libraries."""

_NEAR = {
    "eval_set": ("X_val", "Pass X_val= and y_val= to fit."),
    "early_stopping": ("n_iter_no_change", "Set n_iter_no_change, or None for no stopping."),
    "use_best_model": ("n_iter_no_change", "With n_iter_no_change, the best round is kept."),
    "colsample_bytree colsample_bylevel feature_fraction": (
        "max_features",
        "The nearest is max_features, which draws columns at each node.",
    ),
    "min_child_weight min_sum_hessian_in_leaf min_weight_fraction_leaf": (
        "min_samples_leaf",
        "The nearest is min_samples_leaf, which counts rows.",
    ),
    "gamma min_split_gain min_gain_to_split min_split_loss": (
        "min_impurity_decrease",
        "The nearest is min_impurity_decrease, which is a split's gain for each unit of weight.",
    ),
    "ccp_alpha": (
        "min_impurity_decrease",
        "Only a tree or a forest is pruned. See min_impurity_decrease.",
    ),
    "reg_alpha lambda_l1 alpha": (
        "l2_regularization",
        "There is no L1 penalty. The nearest is l2_regularization.",
    ),
    "scale_pos_weight": ("class_weight", "Set class_weight={0: 1, 1: w}."),
    "is_unbalance auto_class_weights": ("class_weight", "Set class_weight='balanced'."),
    "subsample_freq bagging_freq": ("subsample", "Leave it out: subsample draws in every round."),
    "sampling_method bootstrap_type data_sample_strategy top_rate other_rate": (
        "subsample",
        "Set subsample, with sampling='uniform' or 'gradient'.",
    ),
    "criterion": ("split_gain", "Set split_gain: 'squared_error' chooses scikit-learn's splits."),
    "init": ("offset", "Pass the first model's raw scores as offset=, to fit and to predict."),
    "init_model xgb_model": ("warm_start", "Set warm_start=True, raise n_estimators, and fit."),
    "monitor": ("callbacks", "Pass callbacks=[f] to fit. f(round) returns True to stop."),
    "time cv": ("groups_val", "A ranker validates on random queries, or on X_val with groups_val."),
    "group eval_group": (
        "groups",
        "Pass groups= with each row's group or query, and not with their sizes.",
    ),
    "silent logging_level": ("verbose", "Leave it out: nothing is printed unless verbose=True."),
    "enable_categorical": ("categorical_features", "Leave it out: categories are always taken."),
    "tree_method updater": (
        "device",
        "Leave it out: trees always grow on histograms of max_bins. For a GPU, set device='cuda'.",
    ),
    "tree_method": ("max_bins", "Leave it out: trees always grow on histograms of max_bins."),
    "grow_policy": ("max_leaf_nodes", "Set max_leaf_nodes for a tree that grows best first."),
    "missing zero_as_missing nan_mode": ("fit", "Leave it out, and mark missing values as NaN."),
    "device_type task_type gpu_id gpu_device_id gpu_platform_id devices": (
        "device",
        "For a GPU, set device='cuda', or 'cuda:1' for the second card.",
    ),
    "gpu_use_dp num_gpu predictor": ("device", "Leave it out. For a GPU, set device='cuda'."),
    "device device_type task_type gpu_id": ("fit", "Only gradient boosting trains on a GPU."),
    "num_class": ("fit", "Leave it out: the classes are read from y."),
    "algorithm": ("estimator", "Leave it out: AdaBoost for classes is always SAMME."),
    "importance_type": ("fit", "Leave it out, and see woodlot.importance."),
}
"""Names with no exact match: a name that the estimator must have for the advice, and the advice."""


def hint_for(name: str, parameters: Collection[str], fit_arguments: Collection[str]) -> str:
    """Return advice on a name that was given where it is not taken, or "" if there is none."""
    ours = next((ours for ours, others in _SPELLINGS.items() if name in others.split()), name)
    spelling = "" if ours == name else f"Woodlot calls it {ours}. "
    if ours in parameters:
        return f"{spelling}Give it to the constructor."
    if ours in fit_arguments:
        return f"{spelling}Pass it to fit."
    for names, (needed, advice) in _NEAR.items():
        if name in names.split() and needed in (*parameters, *fit_arguments, "fit"):
            return advice
    if ours in _SPELLINGS and ours != name:
        return f"Woodlot calls it {ours}, which this estimator does not have."
    near = difflib.get_close_matches(name, [*parameters, *fit_arguments], n=1, cutoff=0.8)
    return f"Is {near[0]!r} meant?" if near else ""


def hints_for(estimator: Any, names: Iterable[str]) -> str:
    """Return a line for each name that there is advice on."""
    known = estimator._get_param_names(), inspect.signature(estimator.fit).parameters
    return "".join(f"\n{name}: {hint}" for name in names if (hint := hint_for(name, *known)))


def with_hints(method: Method) -> Method:
    """Add advice to a method's error for an unknown keyword, and keep the method's signature."""
    taken = inspect.signature(method).parameters.keys()

    @wraps(method)
    def checking(self: Any, *args: Any, **keywords: Any) -> Any:
        if unknown := [name for name in keywords if name not in taken]:
            raise TypeError(
                f"{type(self).__name__}.{method.__name__}() got an unexpected keyword argument "
                f"{unknown[0]!r}.{hints_for(self, unknown)}"
            )
        return method(self, *args, **keywords)

    return cast(Method, checking)
