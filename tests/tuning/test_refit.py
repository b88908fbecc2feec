"""With more than two classes, the leaves are fitted again on all the rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.internals import fit_result, prepared
from scipy.special import softmax
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot.algorithms.rounds import Progress
from woodlot.backend.predictor import Predictor
from woodlot.estimators.base import model_of

QUICK = {"learning_rate": 0.3, "n_iter_no_change": 5, "n_folds": 3}


def table(n_rows=600, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4))).add_prefix("x")
    angle = np.arctan2(X.x0, X.x1 * X.x2) + noise * rng.normal(size=n_rows)
    return X, np.digitize(angle, [-2, -1, 0, 1, 2])


def with_and_without(estimator, X, y):
    """Return the results of one fit as it is, and of the same fit without the refit."""
    job, data = prepared(estimator, X, y)
    job, method = replace(job, n_out_of_sample=None), job.plan.method
    plain = replace(
        method,
        settings=replace(method.settings, refits_leaves=False),
        alternatives=tuple(
            replace(a, settings=replace(a.settings, refits_leaves=False))
            for a in method.alternatives
        ),
    )
    other = replace(job, plan=replace(job.plan, method=plain))
    return job.run(data, Progress()), other.run(data, Progress())


def test_each_leaf_is_the_newton_step_of_all_its_rows():
    (X, y), rng = table(), np.random.default_rng(1)
    weights, offset = rng.integers(1, 4, len(y)).astype(float), rng.normal(0, 0.3, (len(y), 6))
    weights /= weights.mean()
    model = Classifier(n_estimators=4, n_folds=3, learning_rate=0.2)
    leaves = model.fit(X, y, weights, offset=offset).apply(X).reshape(len(y), 3, 4)
    for fold, fold_model in enumerate(model_of(model).fold_models):
        scores, trees = fold_model.base + offset, fold_model.trees
        for tree, leaf in enumerate(leaves[:, fold].T):
            chances = softmax(scores, axis=1)
            membership = (leaf == np.unique(leaf)[:, None]) * weights
            hessians = membership @ (chances * (1 - chances)) * 6 / 5 + 0.1
            steps = membership @ (np.eye(6)[y] - chances) / hessians
            assert_allclose(trees.values[trees.leaves_of(tree)], steps, atol=1e-4)
            assert_allclose(trees.cover[trees.leaves_of(tree)], membership.sum(axis=1), 1e-6)
            scores = scores + 0.2 * (membership.T > 0) @ steps


def test_the_refit_helps_new_rows_and_changes_no_split_or_out_of_fold_score():
    refitted, plain = with_and_without(Classifier(**QUICK), *table())
    assert_array_equal(refitted.out_of_sample.scores, plain.out_of_sample.scores)
    assert refitted.model.candidates == plain.model.candidates
    for after, before in zip(refitted.model.fold_models, plain.model.fold_models, strict=True):
        assert_array_equal(after.trees.threshold, before.trees.threshold)
    X_new, y_new = table(5000, seed=1)
    after, before = (log_loss(y_new, Predictor(r.model).predict(X_new)) for r in (refitted, plain))
    assert after < 0.995 * before


def test_the_refit_cannot_read_the_target_from_its_encoding():
    """The shops say nothing, so a model that read a row's own class would be sure and wrong."""
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"shop": rng.integers(400, size=2400).astype(str)}), np.arange(2400) % 3
    model = Classifier(n_estimators=10, n_folds=3, categorical_features=["shop"])
    model.fit(X[:1200], y[:1200])
    assert any(feature.is_encoding for feature in model_of(model).fold_models[0].features)
    assert log_loss(y[1200:], model.predict_proba(X[1200:])) < 1.03 * np.log(3)


def test_the_trace_and_the_stages_end_at_the_models_own_scores():
    X, y = table()
    model = Classifier(**QUICK).fit(X, y)
    kept = [candidate for candidate in model_of(model).candidates if candidate.n_rounds]
    assert len(kept) > 2
    ends = np.cumsum([candidate.n_rounds for candidate in kept]).tolist()
    trace = woodlot.trace(model, X, y, rounds=ends, rows=8)
    scores = [round_.columns["new_score"].reshape(3, 8, 6).mean(axis=0) for round_ in trace.rounds]
    mean = np.average(scores, axis=0, weights=[candidate.weight for candidate in kept])
    assert_allclose(softmax(mean, axis=1), model.predict_proba(X[:8]))
    assert_allclose(softmax(mean, axis=1), list(model.staged_predict_proba(X[:8]))[-1])
    assert "fitted again on all the rows" in " ".join(str(trace).split())


@pytest.mark.parametrize("given", ["cv", "validation_fraction", "X_val"])
def test_no_leaf_learns_from_rows_that_the_user_holds_out(given):
    X, y = table()
    params = {"cv": {"cv": KFold(3)}, "validation_fraction": {"validation_fraction": 1 / 3}}
    model = Classifier(n_estimators=3, n_iter_no_change=3, subsample=1.0, **params.get(given, {}))
    if given == "X_val":
        model.fit(X[:400], y[:400], X_val=X[400:], y_val=y[400:])
    else:
        model.fit(X, y)
    trees = model_of(model).fold_models[0].trees
    assert trees.cover[trees.leaves_of(0)].sum() == pytest.approx(400, abs=5)


def test_dates_are_checked_with_leaves_that_have_not_seen_the_rows():
    X, y = table()
    result = fit_result(Classifier(**QUICK), X, y, n_out_of_sample=None)
    for held_out in result.trained.held_out_rows(result.model, len(y)):
        scores = held_out.scores(held_out.predictor.table(held_out.rows))
        assert_allclose(scores, result.out_of_sample.scores[held_out.rows], atol=1e-9)
