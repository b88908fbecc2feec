"""Checks of a fitted estimator's trees against the reference grower's, or another fit's."""

from dataclasses import fields

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from reference.grower import Grower, Limits, child_key
from reference.internals import fit_result
from reference.walk import columns_of, leaves_of, values_of
from scipy.special import expit, softmax

from woodlot.backend.keys import Purpose, key_for


def assert_same_tree(fold_model, tree, root, columns, weights):
    """Assert that two trees are the same. `weights` decide which side of a split is heavier."""
    trees, splits = fold_model.trees, fold_model.trees.splits_of(tree)
    inner = [node for node in root.preorder() if node.children]
    leaves = [node for node in root.preorder() if not node.children]
    assert trees.feature[splits].tolist() == [node.split.feature for node in inner]
    numeric = ~fold_model.is_category[trees.feature[splits]]
    thresholds = np.array([node.split.threshold for node in inner])
    assert_array_equal(trees.threshold[splits][numeric], thresholds[numeric])

    def missing_left(node):
        left, right = (weights[child.rows].sum() for child in node.children)
        return left >= right - 1e-9 if node.split.missing_left is None else node.split.missing_left

    assert_array_equal(trees.missing_left[splits], [missing_left(node) for node in inner])
    reached = leaves_of(fold_model, tree, columns)
    for number, leaf in enumerate(leaves):
        assert (reached[leaf.rows] == number).all()
    covers = [weights[leaf.rows].sum() for leaf in leaves]
    assert_allclose(trees.cover[trees.leaves_of(tree)], covers, rtol=1e-6)
    gains = [node.split.gain for node in inner]
    assert_allclose(trees.gain[tree] * trees.gain_share[splits], gains, rtol=1e-4, atol=1e-7)
    return leaves


def leaf_values(fold_model, tree):
    trees = fold_model.trees
    return trees.values[trees.value_row[trees.leaves_of(tree)]]


def limits_of(estimator):
    params = estimator.params_
    return Limits(**{f.name: params[f.name] for f in fields(Limits) if f.name in params})


def check_forest(estimator, X, y, weights=None):
    """Fit a tree or a forest, and regrow each tree from its draws."""
    result = fit_result(estimator, X, y, weights)
    model = result.model
    fold_model, columns, params = model.fold_models[0], columns_of(estimator, X), estimator.params_
    targets = y[:, None] if model.task.name == "regression" else y[:, None] == model.classes
    drawn = params.get("bootstrap", False)
    for tree in range(len(fold_model.trees)):
        w = np.ones(len(y)) if weights is None else weights / weights.mean()
        if drawn:
            w = result.trained.bootstrap.sample(tree).counts().astype(float)
        values = targets * w[:, None]
        rules = params["criterion"], limits_of(estimator), drawn, drawn and len(y) >= 30
        grower = Grower(columns, fold_model.is_category, values, w, *rules)
        key = child_key(key_for(params["random_state"], Purpose.TREES), tree)
        leaves = assert_same_tree(fold_model, tree, grower.grow(np.flatnonzero(w), key), columns, w)
        means = [values[leaf.rows].sum(axis=0) / w[leaf.rows].sum() for leaf in leaves]
        assert_allclose(leaf_values(fold_model, tree), means, atol=1e-7)


def gradients(y, scores, classes):
    """Return the residuals and the hessians of squared error or of log loss."""
    if not len(classes):
        return y[:, None] - scores, np.ones_like(scores)
    if len(classes) == 2:
        p = expit(scores)
        return (y[:, None] == classes[1]) - p, p * (1 - p)
    p = softmax(scores, axis=1)
    return (y[:, None] == classes) - p, p * (1 - p) * len(classes) / (len(classes) - 1)


def check_boosting(estimator, X, y, weights=None):
    """Fit one fold model, and regrow each tree from the residuals of those before it."""
    result = fit_result(estimator, X, y, weights)
    model = result.model
    fold_model, columns, params = model.fold_models[0], columns_of(estimator, X), estimator.params_
    w = np.ones(len(y)) if weights is None else weights / weights.mean()
    backend = result.trained.run.booster.backend
    scores, width = np.tile(fold_model.base, (len(y), 1)), fold_model.trees.values.shape[1]
    for tree, first in enumerate(fold_model.trees.output):
        round_, outputs = tree // model.trees_per_round, slice(first, first + width)
        if first == 0:
            residuals, hessians = (
                term * w[:, None] for term in gradients(y, scores, model.classes)
            )
        r, h = residuals[:, outputs], hessians[:, outputs]
        by = h.mean(axis=1) if params["split_gain"] == "newton" else w
        grower = Grower(columns, fold_model.is_category, r, by, "newton", limits_of(estimator))
        rows = np.flatnonzero(backend.sampled(0, round_))
        seed = key_for(params["random_state"], Purpose.TREES)
        root = grower.grow(rows, child_key(child_key(seed, round_), int(first)))
        steps = [
            r[leaf.rows].sum(axis=0) / (h[leaf.rows].sum(axis=0) + params["l2_regularization"])
            for leaf in assert_same_tree(fold_model, tree, root, columns, w)
        ]
        if model.task.name == "classification":
            steps = np.clip(steps, -10, 10)
        assert_allclose(leaf_values(fold_model, tree), steps, rtol=1e-5, atol=1e-6)
        scores[:, outputs] += params["learning_rate"] * values_of(fold_model, tree, columns)
        assert_allclose(fold_model.trees.weight[tree], params["learning_rate"])
    # The rows' running scores show whether rows outside the sample were routed as prediction does.
    assert_allclose(backend.scores(0).reshape(scores.shape), scores, atol=1e-12)


def arrays_of(estimator):
    """Everything that a fit learnt, as named arrays."""
    model, arrays = estimator._model, dict(estimator._model.measures)
    fold_models = model.fold_models
    for calibration in model.intervals:
        fold_models += calibration.fold_models
        arrays |= {name: getattr(calibration, name) for name in ("knots", "spreads", "errors")}
    for i, fold_model in enumerate(fold_models):
        arrays[f"{i}.base"] = fold_model.base
        arrays |= {
            f"{i}.{f.name}": getattr(fold_model.trees, f.name) for f in fields(fold_model.trees)
        }
        lookups = {j: f.lookup for j, f in enumerate(fold_model.features) if f.lookup is not None}
        arrays |= {f"{i}.lookup.{j}": lookup for j, lookup in lookups.items()}
    return arrays
