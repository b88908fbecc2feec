"""Boosting with a vector in each leaf: several targets, labels or quantiles."""

import numpy as np
import pandas as pd
import pytest
from reference.internals import started
from scipy.stats import norm

from woodlot import GradientBoostingClassifier, GradientBoostingRegressor

QUANTILES = [0.1, 0.5, 0.9]


def table(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    means = np.column_stack([X[:, 0], np.abs(X[:, 1]), X[:, 0] * (X[:, 2] > 0)])
    return X, means + rng.normal(0, 0.3, (n, 3)), means


def pinball(y, scores):
    errors = y[:, None] - scores
    return errors * (QUANTILES - 1.0 * (errors < 0))


@pytest.mark.parametrize("task", ["targets", "labels", "quantiles"])
def test_residuals_are_the_losses_finite_differences(task):
    X, y, _ = table(200)
    estimator, y, loss = {
        "targets": (GradientBoostingRegressor(), y, lambda y, s: (y - s) ** 2 / 2 / y.std(axis=0)),
        "labels": (GradientBoostingClassifier(), y > 0.5, lambda y, s: np.logaddexp(0, s) - y * s),
        "quantiles": (GradientBoostingRegressor(quantile=QUANTILES), y[:, 0], pinball),
    }[task]
    training = started(estimator.set_params(preset="textbook", n_estimators=3), X, y)
    list(training.rounds())
    scores = training.backend.scores(0).reshape(-1, 3)
    slopes = (loss(y, scores + 1e-7) - loss(y, scores - 1e-7)) / 2e-7
    np.testing.assert_allclose(training.backend.residuals(0).reshape(-1, 3), -slopes, atol=1e-5)


def test_a_target_in_large_units_does_not_drown_the_others():
    X, y, _ = table(600)
    units = np.array([1.0, 2.0**30, 2.0**-20])
    plain, scaled = (GradientBoostingRegressor().fit(X, y * unit).predict(X) for unit in (1, units))
    np.testing.assert_allclose(scaled / units, plain, atol=1e-9)


def test_each_target_is_learnt_and_has_intervals_of_its_own():
    (X, y, _), (X_new, y_new, means) = table(), table(4000, seed=1)
    units = np.array([1, 1000, 1])
    model = GradientBoostingRegressor().fit(X, pd.DataFrame(y * units, columns=[*"abc"]))
    assert (np.std(model.predict(X_new) / units - means, axis=0) < 0.15).all()
    low, high = model.predict_interval(X_new).transpose(2, 0, 1) / units
    np.testing.assert_allclose(((low <= y_new) & (y_new <= high)).mean(axis=0), 0.9, atol=0.04)


def test_each_label_has_its_own_probabilities():
    (X, y, _), (X_new, _, means) = table(), table(seed=1)
    model = GradientBoostingClassifier().fit(X, (y > 0.5).astype(int))
    chances = np.column_stack([label[:, 1] for label in model.predict_proba(X_new)])
    assert np.abs(chances - norm.cdf((means - 0.5) / 0.3)).mean() < 0.05
    assert not hasattr(model, "decision_function")
    assert np.array_equal(model.predict(X_new), chances > 0.5)


def test_quantiles_hold_their_shares_and_never_cross():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(7000, 2))
    y = X[:, 0] + X[:, 1] * rng.normal(size=7000)
    quantiles = [0.1, 0.49, 0.5, 0.51, 0.9]
    model = GradientBoostingRegressor(quantile=quantiles).fit(X[:2000], y[:2000])
    X, y = X[2000:], y[2000:]
    predictions = model.predict(X)
    np.testing.assert_allclose((y[:, None] <= predictions).mean(axis=0), quantiles, atol=0.03)
    assert np.abs(predictions - X[:, :1] - X[:, 1:] * norm.ppf(quantiles)).mean() < 0.08
    for quantiles in (predictions, *model.staged_predict(X[:50])):
        assert (np.diff(quantiles) >= 0).all()


def test_a_list_of_one_quantile_gives_one_column():
    X, y, _ = table(200)
    listed, alone = (
        GradientBoostingRegressor(preset="textbook", loss="quantile", quantile=q).fit(X, y[:, 0])
        for q in ([0.8], 0.8)
    )
    np.testing.assert_allclose(listed.predict(X), alone.predict(X)[:, None])


@pytest.mark.parametrize(
    ("params", "n_targets", "message"),
    [
        ({"quantile": [0.9, 0.1]}, 1, "must ascend"),
        ({"quantile": [0.1, 1.0]}, 1, "quantile must be"),
        ({"quantile": QUANTILES, "loss": "poisson"}, 1, "is for loss='quantile'"),
        ({"quantile": QUANTILES}, 3, "several columns"),
        ({"loss": "absolute_error"}, 3, "several columns"),
        ({"monotonic_cst": [1, 0, 0, 0]}, 3, "for one target"),
    ],
)
def test_what_cannot_go_with_several_outputs_is_refused(params, n_targets, message):
    X, y, _ = table(50)
    with pytest.raises(ValueError, match=message):
        GradientBoostingRegressor(**params).fit(X, y[:, :n_targets].squeeze())
