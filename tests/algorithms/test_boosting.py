"""Textbook boosting against scikit-learn's; early stopping, validation rows and warm starts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.compare import arrays_of
from reference.internals import fit_result, started
from reference.tables import random_table
from reference.walk import columns_of, summed_scores
from sklearn import ensemble, metrics

import woodlot
from woodlot.tuning.stopping import EarlyStopping


def boosting(n_classes, library=woodlot, **params):
    name = "GradientBoostingClassifier" if n_classes else "GradientBoostingRegressor"
    return getattr(library, name)(**params)


def staged_losses(model, X, y, weights):
    if hasattr(model, "classes_"):
        return [
            metrics.log_loss(y, p, sample_weight=weights) for p in model.staged_predict_proba(X)
        ]
    return [np.average((y - p) ** 2, weights=weights) for p in model.staged_predict(X)]


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 6, "max_depth": None}], ids=str)
def test_the_textbook_preset_agrees_with_scikit_learn(n_classes, limits):
    table = random_table(n_classes, 600, numbers=(5, 9, 14, 20), levels=(), gaps=0)
    data = table.X, table.target(n_classes), table.weights
    ours = boosting(n_classes, preset="textbook", n_estimators=20, **limits).fit(*data)
    theirs = boosting(n_classes, ensemble, n_estimators=20, random_state=0, **limits).fit(*data)
    for method in ["decision_function", "predict_proba"] if n_classes else ["predict"]:
        assert_allclose(getattr(ours, method)(table.X), getattr(theirs, method)(table.X), atol=1e-6)
    assert_allclose(ours.train_loss_, staged_losses(theirs, *data), rtol=1e-6)


@pytest.mark.parametrize(
    ("losses", "patience", "n_seen", "n_kept"),
    [
        ([5, 4, 4.5, 4.2, 1], 2, 4, 2),
        ([5, 4, 4.5, 3, 3, 3, 1], 2, 6, 4),
        ([1, 1 - 1e-9, 1 - 2e-9, 0], 2, 3, 1),
        ([1, 2, 3], None, 3, 3),
    ],
)
def test_stopping_keeps_the_rounds_up_to_the_best(losses, patience, n_seen, n_kept):
    stopping, seen = EarlyStopping(patience, 1e-7, -np.inf), []
    for loss in losses:
        if not stopping.is_over:
            stopping.note(-loss)
            seen.append(loss)
    assert (len(seen), stopping.n_to_keep) == (n_seen, n_kept)


@pytest.mark.parametrize("preset", ["textbook", "tuned"])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_validation_rows_stop_training_and_take_no_other_part(preset, n_classes):
    table = random_table(5, 900, numbers=(6, 150, 900), levels=(4, 40))
    y, w = table.target(n_classes), table.weights
    train, val = (table.X[:500], y[:500], w[:500]), (table.X[500:], y[500:], w[500:])
    names = dict(zip(["X_val", "y_val", "sample_weight_val"], val, strict=True))
    params = {"preset": preset, "learning_rate": 0.5, "categorical_features": table.categories}
    watched = boosting(n_classes, n_estimators=50, **params).fit(*train, **names)
    assert_allclose(watched.validation_loss_, staged_losses(watched, *val), rtol=1e-6)

    blind = boosting(n_classes, n_estimators=50, **params)
    blind.fit(*train, **names | {"y_val": val[1][::-1]})
    assert_allclose(blind._scores(table.X), watched._scores(table.X), atol=1e-6)

    stopped = boosting(n_classes, n_estimators=50, n_iter_no_change=4, **params)
    n = stopped.fit(*train, **names).n_estimators_
    assert n == np.argmin(watched.validation_loss_[: n + 4]) + 1 < 46
    assert_array_equal(stopped.validation_loss_, watched.validation_loss_[:n])
    assert_array_equal(stopped._scores(table.X), list(watched._staged_scores(table.X))[n - 1])


@pytest.mark.parametrize("n_classes", [0, 2])
def test_validation_rows_leave_the_textbook_model_as_it_would_be(n_classes):
    table = random_table(6, 600)
    X, y = table.X, table.target(n_classes)
    alone, watched = (
        boosting(n_classes, preset="textbook", n_estimators=10, subsample=0.7).fit(
            X[:300], y[:300], **validation
        )
        for validation in ({}, {"X_val": X[300:], "y_val": y[300:]})
    )
    assert_allclose(watched._scores(X), alone._scores(X), atol=1e-7)
    assert len(alone.validation_loss_) == 0


@pytest.mark.parametrize("n_folds", [1, 3])
def test_on_noise_training_stops_at_once(n_folds):
    table = random_table(7, 2000)
    y = np.random.default_rng(0).permutation(table.signal)
    model = boosting(0, n_estimators=99, n_folds=n_folds, n_iter_no_change=5, learning_rate=0.3)
    model.fit(table.X, y)
    assert len(model._model.fold_models) == n_folds
    assert len(model.validation_loss_) == len(model.train_loss_) == model.n_estimators_ < 8


@pytest.mark.parametrize("n_classes", [0, 3])
def test_validation_scores_are_those_of_the_fold_model_that_held_the_row_out(n_classes):
    table = random_table(8, 600, levels=(3, 50))
    model = boosting(
        n_classes,
        n_folds=3,
        n_iter_no_change=3,
        learning_rate=0.4,
        categorical_features=table.categories,
    )
    result = fit_result(model, table.X, table.target(n_classes), n_out_of_sample=None)
    unseen, backend = result.out_of_sample, result.trained.run.booster.backend
    # With three classes, the model's leaves are refitted after the rows have been scored.
    as_grown, by_fold = (
        np.array([summed_scores(m, columns_of(model, table.X, i)) for i, m in enumerate(models)])
        for models in (result.trained.run.model().fold_models, model._model.fold_models)
    )
    assert np.array_equal(as_grown, by_fold) == (n_classes == 0)
    held = [backend.hessians(i).reshape(600, -1)[:, 0] == 0 for i in range(3)]
    assert (np.sum(held, axis=0) == 1).all()
    assert_allclose(unseen.scores, as_grown[np.argmax(held, axis=0), unseen.rows], atol=1e-9)
    assert_allclose(model._scores(table.X), by_fold.mean(axis=0), atol=1e-12)


@pytest.mark.parametrize("preset", ["textbook", "tuned"])
@pytest.mark.parametrize(
    ("n_classes", "loss"),
    [(2, "log_loss"), (3, "log_loss")]
    + [(0, loss) for loss in ("squared_error", "absolute_error", "huber", "poisson")],
)
def test_a_warm_start_is_one_longer_fit(preset, n_classes, loss):
    table = random_table(9, 700, numbers=(5, 700), levels=(30,))
    data = table.X, table.target(n_classes) + 9, table.weights
    params = {"preset": preset, "loss": loss, "subsample": 0.8, "max_features": 2}
    params |= {"warm_start": True, "categorical_features": table.categories}
    warm = boosting(n_classes, n_estimators=4, **params).fit(*data)
    warm.set_params(n_estimators=9).fit(*data)
    whole = arrays_of(boosting(n_classes, n_estimators=9, **params).fit(*data))
    for name, array in arrays_of(warm).items():
        assert_array_equal(array, whole[name], name)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_training_goes_on_from_rounds_that_are_done(n_classes):
    table = random_table(2, 600, numbers=(5, 600), levels=(30,))
    model = boosting(n_classes, n_estimators=8, n_folds=2, categorical_features=table.categories)
    first, second = (started(model, table.X, table.target(n_classes), None) for _ in "12")
    whole = list(first.rounds())
    assert [r.train_loss for r in second.rounds(whole[:3])] == [r.train_loss for r in whole]


@pytest.mark.parametrize(("first", "later"), [(None, 9), (9, None)])
def test_a_warm_start_keeps_the_first_fits_kind_of_leaf(first, later):
    table = random_table(10, 600)
    X, y = table.X, table.target(3)
    model = boosting(3, preset="tuned", n_estimators=3, n_iter_no_change=first, warm_start=True)
    before = model.fit(X, y).decision_function(X)
    model.set_params(n_estimators=5, n_iter_no_change=later).fit(X, y)
    assert model.apply(X).shape[1] == (5 if first else 15)
    assert_array_equal(list(model.staged_decision_function(X))[2], before)


def test_a_warm_start_after_early_stopping_keeps_no_worse_round():
    table = random_table(10, 600)
    model = boosting(0, n_estimators=200, n_iter_no_change=10, learning_rate=0.3, warm_start=True)
    least = model.fit(table.X, table.signal).validation_loss_[-1]
    assert model.n_estimators_ < 190
    assert model.fit(table.X, table.signal).validation_loss_[-1] == least
