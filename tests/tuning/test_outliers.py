"""A few rows cannot decide when training stops."""

import warnings

import numpy as np
import pytest
from tuning.samples import noisy, rmse

from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor

(X, Y), NEW = noisy(1000), noisy(1000, 1)
QUICK = {"learning_rate": 0.2, "n_folds": 3, "n_iter_no_change": 10}


@pytest.mark.parametrize(
    "outliers", [[9999], [-1e6, 5e5, 1e6], [-9999] * 10, [-9999] * 11, np.arange(1, 12) * 10_000]
)
def test_outliers_that_nothing_explains_get_a_warning_and_cost_little(outliers):
    y = np.r_[outliers, Y[len(outliers) :]]
    with pytest.warns(UserWarning, match=f"in {len(outliers)} row"):
        model = Regressor(**QUICK).fit(X, y)
    assert rmse(model, *NEW) < 1.15 * rmse(Regressor(**QUICK).fit(X, Y), *NEW)


@pytest.mark.parametrize("n_peaks", [3, 10, 11, 40])
@pytest.mark.parametrize("sign", [1, -1])
def test_peaks_that_a_column_explains_are_learnt(n_peaks, sign):
    is_peak = np.arange(1000) < n_peaks
    flagged, y = np.column_stack([X, is_peak]), Y + sign * 500 * is_peak
    with warnings.catch_warnings(action="error"):
        model = Regressor(**QUICK).fit(flagged, y)
    assert model.predict(flagged[is_peak]).mean() == pytest.approx(sign * 500, rel=0.1)
    assert rmse(model, np.column_stack([NEW[0], np.zeros(1000)]), NEW[1]) < 2


@pytest.mark.parametrize("typo", [1e7, -600, 1500])
def test_a_typo_is_limited_beside_peaks_that_are_learnt(typo):
    is_peak = np.arange(1000) % 100 == 1
    flagged, y = np.column_stack([X, is_peak]), np.r_[typo, (Y + 500 * is_peak)[1:]]
    with pytest.warns(UserWarning, match="in 1 row"):
        model = Regressor(**QUICK).fit(flagged, y)
    assert model.predict(flagged[is_peak]).mean() == pytest.approx(500, rel=0.1)


def test_a_lone_giant_whose_features_are_the_largest_too_is_left_alone():
    size = np.r_[3000, np.random.default_rng(0).uniform(1, 100, 199)]
    with warnings.catch_warnings(action="error"):
        Regressor(**QUICK).fit(np.column_stack([size, X[:200]]), 10 * size + Y[:200])


def test_a_typo_in_one_of_several_targets_is_limited():
    clean = np.column_stack([Y, X[:, 2]])
    with pytest.warns(UserWarning, match="Target 1 is 100000 in 1 row"):
        model = Regressor(**QUICK).fit(X, np.vstack([[Y[0], 1e5], clean[1:]]))
    assert np.abs(model.predict(NEW[0])[:, 1] - NEW[0][:, 2]).mean() < 0.2


def test_rare_claims_among_zeros_are_no_outliers():
    y = np.where(np.arange(1000) < 15, 1000 * np.exp(X[:, 1]), 0)
    with warnings.catch_warnings(action="error"):
        Regressor(**QUICK).fit(X, y)


def test_without_early_stopping_they_are_learnt_as_they_are():
    y = np.r_[1e6, Y[1:]]
    model = Regressor(n_estimators=3, subsample=1.0).fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_long_tail_is_left_alone(seed):
    y = np.random.default_rng(seed).lognormal(X[:, 0], 1.5)
    with warnings.catch_warnings(action="error"):
        Regressor(**QUICK).fit(X, y)


def test_a_large_count_with_a_large_exposure_is_left_alone():
    exposure = np.r_[1e4, np.ones(999)]
    y = np.random.default_rng(0).poisson(exposure)
    with warnings.catch_warnings(action="error"):
        Regressor(loss="poisson", **QUICK).fit(X, y, offset=np.log(exposure))


def test_a_stray_label_with_balanced_classes_leaves_the_model_nearly_as_it_was():
    labels = np.where(Y > 0, "yes", "no")
    clean, stray = (
        Classifier(class_weight="balanced").fit(X, y).predict_proba(NEW[0]).max(axis=1).mean()
        for y in (labels, np.r_[["yse"], labels[1:]])
    )
    assert stray > clean - 0.05


def test_a_row_with_most_of_the_weight_gets_a_warning():
    weights = np.r_[0, 1, 3000, np.ones(997)]
    with pytest.warns(UserWarning, match="Row 2 has 75% of all the weight"):
        Regressor(n_estimators=1).fit(X, Y, weights)
