"""Target encoding helps where categories matter, and never carries a row's own target to it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.internals import started

import woodlot
from woodlot import GradientBoostingRegressor as Regressor


def table(n_rows, n_categories):
    rng = np.random.default_rng(0)
    codes, x = rng.integers(n_categories, size=n_rows), rng.normal(size=n_rows)
    X = pl.DataFrame({"shop": np.char.add("s", codes.astype(str)), "x": x})
    return X, rng.normal(size=n_categories)[codes], rng.normal(size=n_rows)


def loss(model, X, y):
    if hasattr(model, "classes_"):
        return -np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()
    return np.mean((y - model.predict(X)) ** 2)


@pytest.mark.parametrize("n_folds", [1, 3])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_no_skill_appears_on_a_target_of_noise(n_classes, n_folds):
    X, _, noise = table(8000, 1200)
    y = np.random.default_rng(1).integers(n_classes, size=8000) if n_classes else noise
    kind = woodlot.GradientBoostingClassifier if n_classes else woodlot.GradientBoostingRegressor
    validation = {"X_val": X[4000:], "y_val": y[4000:]} if n_folds == 1 else {}
    model = kind(n_estimators=30, n_folds=n_folds).fit(X[:4000], y[:4000], **validation)
    constant = np.log(n_classes) if n_classes else y[4000:].var() if validation else y[:4000].var()
    assert model.validation_loss_.min() > 0.995 * constant


@pytest.mark.parametrize("of_classes", [False, True])
def test_random_identifiers_cost_little_and_the_validation_loss_stays_honest(of_classes):
    X, _, noise = table(12_000, 1500)
    y = X["x"].to_numpy() + noise
    y = (y > 0).astype(int) if of_classes else y
    kind = woodlot.GradientBoostingClassifier if of_classes else woodlot.GradientBoostingRegressor
    model, without = (kind().fit(X[:4000, columns], y[:4000]) for columns in (X.columns, ["x"]))
    test_loss = loss(model, X[4000:], y[4000:])
    assert test_loss < 1.04 * loss(without, X[4000:], y[4000:])
    assert model.validation_loss_[-1] == pytest.approx(test_loss, rel=0.07)


def test_a_lookup_is_the_shrunken_mean_of_its_fold_models_training_rows():
    X, effect, noise = table(900, 60)
    y, w = effect + noise, np.random.default_rng(1).uniform(0.5, 2, 900)
    w /= w.mean()
    booster = started(Regressor(n_estimators=1, n_folds=3), X, y, w)
    codes, mean = booster.folds.data.matrix.column(0), np.average(y, weights=w)
    for index, matrix in enumerate(booster.folds.matrices):
        trains = booster.backend.hessians(index).ravel() > 0
        weight, excess = (np.bincount(codes, term * trains, 61) for term in (w, w * (y - mean)))
        lookups = {feature.label: feature.lookup for feature in matrix.features}
        assert_allclose(lookups["count"], weight, atol=1e-6)
        shrinkage = excess[1:] / (lookups["mean target"][1:] - mean) - weight[1:]
        assert shrinkage[0] > 0
        assert_allclose(shrinkage, shrinkage[0], rtol=1e-4)


@pytest.mark.parametrize("n_folds", [1, 3])
def test_a_training_rows_own_statistic_does_not_follow_its_target(n_folds):
    X, _, noise = table(6000, 2000)
    booster = started(Regressor(n_estimators=1, n_folds=n_folds), X, noise, None)
    for matrix in booster.folds.matrices:
        j = [feature.label for feature in matrix.features].index("mean target")
        assert abs(np.corrcoef(matrix.column(j), noise)[0, 1]) < 0.05


def test_categories_that_matter_are_learnt_and_a_new_one_is_a_missing_value():
    X, effect, noise = table(8000, 400)
    model = woodlot.GradientBoostingRegressor().fit(X[:4000], (effect + noise / 2)[:4000])
    assert model.score(X[4000:], effect[4000:]) > 0.9
    assert model.feature_importances_[0] > 0.8
    rows = pl.DataFrame({"shop": ["new", None, "s1", "s2", "s3"], "x": [0.0] * 5})
    assert_array_equal(*model.predict(rows)[:2])
