"""scikit-learn's fitted trees and ensembles of them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from woodlot.arrays import Floats
from woodlot.data.schema import Schema
from woodlot.io.importing.foreign_model import (
    BINARY,
    MULTICLASS,
    Aim,
    ForeignModel,
    Source,
    Unsupported,
    regression,
    schema_of,
    with_columns,
)
from woodlot.io.importing.foreign_trees import ForeignTree, float32_threshold, in_bitset
from woodlot.tasks import ANOMALY, CLASSIFICATION, MULTILABEL, MULTIOUTPUT, REGRESSION

_TREES = (tree.DecisionTreeClassifier, tree.DecisionTreeRegressor)
_EXTRA_TREES = (ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor)
_FORESTS = (ensemble.RandomForestClassifier, ensemble.RandomForestRegressor, *_EXTRA_TREES)
_ADABOOST = (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
_BOOSTING = (ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor)
_BY_HISTOGRAMS = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
_UNSEEN = "(unseen category)"
ESTIMATORS = (*_TREES, *_FORESTS, *_ADABOOST, *_BOOSTING, *_BY_HISTOGRAMS, ensemble.IsolationForest)


def read_scikit_learn(model: Any) -> ForeignModel:
    check_is_fitted(model)
    if isinstance(model, _BY_HISTOGRAMS):
        return _histogram_boosting(model)
    if isinstance(model, ensemble.IsolationForest):
        return _isolation_forest(model)
    if isinstance(model, _BOOSTING):
        found = _gradient_boosting(model)
    else:
        found = _adaboost(model) if isinstance(model, _ADABOOST) else _forest(model)
    has_constraints = getattr(model, "monotonic_cst", None) is not None
    takes_missing = get_tags(model).input_tags.allow_nan and not has_constraints
    return replace(found, source=Source(partial(_predictions, model), takes_missing))


def _predictions(model: Any, matrix: NDArray[Any]) -> Any:
    """Predict with scikit-learn. Each of several labels gives its second class's probability."""
    answers = model.predict_proba(matrix) if is_classifier(model) else model.predict(matrix)
    is_by_label = isinstance(answers, list)
    return np.column_stack([label[:, 1] for label in answers]) if is_by_label else answers


def _schema(model: Any, categories: dict[int, Any] | None = None) -> Schema:
    names = list(map(str, model.feature_names_in_)) if hasattr(model, "feature_names_in_") else None
    return schema_of(names, model.n_features_in_, categories or {})


def _tree(model: Any, values: Floats, weight: float = 1.0) -> ForeignTree:
    if getattr(model, "is_categorical_", None) is not None:
        raise Unsupported("its trees have categorical_features")
    nodes = model.tree_
    impurity = nodes.impurity * nodes.weighted_n_node_samples
    has_variance = model.criterion == "squared_error" and nodes.n_outputs == 1
    return ForeignTree(
        left=nodes.children_left,
        right=nodes.children_right,
        column=nodes.feature,
        threshold=float32_threshold(nodes.threshold),
        missing_left=nodes.missing_go_to_left,
        gain=impurity - impurity[nodes.children_left] - impurity[nodes.children_right],
        cover=nodes.weighted_n_node_samples,
        row_count=nodes.n_node_samples,
        variance=nodes.impurity.clip(0) if has_variance else None,
        values=values,
        weight=weight,
    )


def _forest(model: Any) -> ForeignModel:
    """Read a forest, or a tree as a forest of one. The values are by node, target and class."""
    classes, is_single = getattr(model, "classes_", None), isinstance(model, _TREES)
    part: Any
    if classes is None:
        aim, part = Aim(MULTIOUTPUT if model.n_outputs_ > 1 else REGRESSION), np.s_[:, :, 0]
    elif model.n_outputs_ == 1:
        aim, part = Aim(CLASSIFICATION), np.s_[:, 0, :]
    elif all(len(of_label) == 2 and np.array_equal(of_label, classes[0]) for of_label in classes):
        aim, part, classes = Aim(MULTILABEL), np.s_[:, :, 1], classes[0]
    else:
        raise Unsupported("its several targets do not all have the same two classes")
    trees = [_tree(tree, tree.tree_.value[part]) for tree in ([model] if is_single else model)]
    return ForeignModel(
        library="scikit-learn",
        family="tree" if is_single else "forest",
        is_extra_trees=isinstance(model, _EXTRA_TREES),
        schema=_schema(model),
        trees=trees,
        combine="mean",
        base=np.zeros(trees[0].values.shape[1]),
        aim=aim,
        classes=classes,
    )


def _isolation_forest(model: Any) -> ForeignModel:
    """Read an isolation forest. A leaf holds the logarithm of the score that its path gives."""
    usual_length = float(_average_path_length(np.array(model.max_samples_)))
    # The threshold is often some rows' very score. Rounding must not lift them over it.
    rounding = 2 * np.finfo(np.float64).eps * (len(model) + 16)

    def converted(tree: Any, columns: NDArray[np.intp]) -> ForeignTree:
        nodes = tree.tree_
        lengths = nodes.compute_node_depths() - 1 + _average_path_length(nodes.n_node_samples)
        # A tree of one row has no path, and gives every row a half.
        shares = lengths / usual_length if usual_length else np.ones(len(lengths))
        found = _tree(tree, -np.log(2) * shares[:, None] - rounding)
        if len(columns) < model.n_features_in_:
            found = replace(found, column=columns[found.column.clip(0)])
        # The source's impurities are those of a random target, so all its cuts count alike.
        return replace(found, gain=np.ones(len(lengths)), variance=None)

    params = {name: getattr(model, name) for name in ("contamination", "max_features", "bootstrap")}
    return ForeignModel(
        library="scikit-learn",
        family="forest",
        schema=_schema(model),
        trees=list(map(converted, model, model.estimators_features_)),
        combine="mean",
        base=np.zeros(1),
        aim=Aim(ANOMALY, "exp", {**params, "max_samples": int(model.max_samples_)}),
        measures={"threshold": np.array([-float(model.offset_)])},
        source=Source(partial(_anomaly_scores, model), get_tags(model).input_tags.allow_nan),
    )


def _average_path_length(n_rows: NDArray[Any]) -> Floats:
    """Return the mean number of random cuts that isolate one of so many rows."""
    others = np.maximum(n_rows - 1.0, 1.0)
    estimate = 2 * (np.log(others) + np.euler_gamma) - 2 * others / (others + 1)
    return np.where(n_rows > 2, estimate, n_rows == 2)


def _anomaly_scores(model: Any, matrix: NDArray[Any]) -> Any:
    """Score with scikit-learn, whose decisions and flags must follow from those scores."""
    scores, decisions = model.score_samples(matrix), model.decision_function(matrix)
    flags = np.where(decisions < 0, -1, 1)
    if not np.allclose(decisions, scores - model.offset_, 0, 1e-12):
        raise Unsupported("its decision_function is not its score_samples less its offset_")
    if not np.array_equal(model.predict(matrix), flags):
        raise Unsupported("its predict does not flag the rows whose decision_function is negative")
    return -scores


def _adaboost(model: Any) -> ForeignModel:
    if not isinstance(model.estimator_, _TREES):
        raise Unsupported(f"its estimator is {type(model.estimator_).__name__}, not a tree")
    weights, classes = model.estimator_weights_, getattr(model, "classes_", None)
    if classes is None:
        values = [tree.tree_.value[:, 0] for tree in model]
    else:
        # On this scale, Woodlot's link gives scikit-learn's probabilities.
        weights = weights / weights.sum() * len(classes) / max(1, len(classes) - 1) ** 2 / 2
        values = [np.eye(len(classes))[tree.tree_.value[:, 0].argmax(axis=1)] for tree in model]
    return ForeignModel(
        library="scikit-learn",
        family="adaboost",
        schema=_schema(model),
        # There is a weight for each round that was allowed, whether or not it was reached.
        trees=list(map(_tree, model, values, weights)),
        combine="weighted_median" if classes is None else "sum",
        base=np.zeros(values[0].shape[1]),
        aim=Aim(REGRESSION) if classes is None else Aim(CLASSIFICATION, "softmax_of_twice"),
        classes=classes,
    )


def _boosting_aim(model: Any, quantile: float | None) -> Aim:
    if not isinstance(model.loss, str):
        raise Unsupported(f"its loss is the object {type(model.loss).__name__}")
    if is_classifier(model):
        return BINARY if model.n_trees_per_iteration_ == 1 else MULTICLASS
    return regression(
        model.loss, quantile=quantile if model.loss in ("quantile", "huber") else None
    )


def _gradient_boosting(model: Any) -> ForeignModel:
    if model.init not in (None, "zero"):
        raise Unsupported(f"its scores start from those of init={type(model.init).__name__}")
    # The exponential loss's scores are half the log-odds.
    scale = 2.0 if model.loss == "exponential" else 1.0
    return ForeignModel(
        library="scikit-learn",
        schema=_schema(model),
        trees=[
            replace(_tree(tree, tree.tree_.value[:, 0], scale * model.learning_rate), variance=None)
            for tree in model.estimators_.ravel()
        ],
        base=scale * model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0],
        aim=_boosting_aim(model, getattr(model, "alpha", None)),
        classes=getattr(model, "classes_", None),
    )


def _histogram_boosting(model: Any) -> ForeignModel:
    """Read histogram boosting from its private attributes, as its trees have no public form."""
    columns, lists = np.arange(model.n_features_in_), {}
    if model.is_categorical_ is not None:
        # Its trees see the categorical columns first. NaN is listed last among the categories.
        columns = np.argsort(~model.is_categorical_, kind="stable")
        encoded = model._preprocessor.named_transformers_["encoder"].categories_
        for j, values in zip(columns.tolist(), encoded, strict=False):
            lists[j] = [value for value in values if value == value]
            if len(lists[j]) < len(values) and None in lists[j]:
                raise Unsupported(
                    f"it tells None from NaN in column {_schema(model).names[j]!r}, and to "
                    "Woodlot both are a missing value"
                )

    # A null of polars or pyarrow is None, which these trees take for the last category. Only an
    # unseen category is then a missing value to them. So the two change places.
    with_null = {j for j, values in lists.items() if values and values[-1] is None}
    schema = _schema(model, lists | {j: [*lists[j][:-1], _UNSEEN] for j in with_null})
    schema = with_columns(
        schema, {j: replace(schema.columns[j], last_takes_unseen=True) for j in with_null}
    )
    cells = {
        schema.names[j]: np.array(
            [*values[:-1], np.nan, None] if j in with_null else [*(values or [np.nan]), np.nan],
            object,
        )
        for j, values in lists.items()
    }

    def converted(predictor: Any) -> ForeignTree:
        nodes, sets = predictor.nodes, {}
        column, is_split = columns[nodes["feature_idx"]], nodes["is_leaf"] == 0
        missing_left = nodes["missing_go_to_left"].astype(bool)
        for k in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist():
            listed = in_bitset(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][k]])
            sets[k] = np.isin(np.arange(schema.columns[column[k]].n_codes), listed)
            if column[k] in with_null:
                sets[k][-1], missing_left[k] = missing_left[k], sets[k][-1]
        return ForeignTree(
            left=np.where(is_split, nodes["left"].astype(np.int64), -1),
            right=nodes["right"],
            column=column,
            threshold=nodes["num_threshold"],
            missing_left=missing_left,
            gain=nodes["gain"],
            cover=nodes["count"],
            row_count=nodes["count"],
            values=nodes["value"][:, None],
            categories_left=sets,
        )

    return ForeignModel(
        library="scikit-learn",
        schema=schema,
        trees=[converted(tree) for round_ in model._predictors for tree in round_],
        base=model._baseline_prediction.ravel().astype(np.float64),
        aim=_boosting_aim(model, getattr(model, "quantile", None)),
        classes=getattr(model, "classes_", None),
        source=Source(partial(_predictions, model), category_cells=cells),
    )
