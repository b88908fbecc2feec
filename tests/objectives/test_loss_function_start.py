"""A loss function starts from its own best constant, and a fit that runs away is refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import expit, softmax

from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor
from woodlot.estimators.base import model_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2))
Y = 2 * X[:, 0] + RNG.normal(size=600)
CLASSES = np.digitize(Y, [-2, 1])
WEIGHTS = 1.0 + (Y > 0) * 3
WITH_AND_WITHOUT_VALIDATION = [{"blend": None}, {"n_estimators": 60}]


def counts(level):
    return np.random.default_rng(1).poisson(np.exp(level + X[:, 0] / 2)).astype(float)


def squared(y, s):
    return s - y, np.ones_like(s)


def absolute(y, s):
    return np.sign(s - y), np.ones_like(s)


def poisson(y, s):
    return np.exp(s) - y, np.exp(s)


def gamma(y, s):
    return 1 - y * np.exp(-s), np.ones_like(s)


def cauchy(y, s):
    return (s - y) / (1 + (s - y) ** 2), 1 / (1 + (s - y) ** 2)


def biweight(y, s):
    return (s - y) * (1 - ((s - y) / 6) ** 2).clip(0) ** 2, np.ones_like(s)


def squared_log(y, s):
    return (np.log1p(s) - np.log1p(y)) / (1 + s), 1 / (1 + s) ** 2


def logistic(y, s):
    return expit(s) - y, expit(s) * expit(-s)


def focal(y, s):
    sign = 2 * y - 1
    q = expit(sign * s).clip(1e-12, None)
    u = 2 * q * np.log(q) + q - 1
    hessian = q * (1 - q) ** 2 * ((1 - q) * (2 * np.log(q) + 3) - 2 * u)
    return sign * (1 - q) ** 2 * u, np.maximum(hessian, 1e-6)


def costly_classes(y, s):
    p, cost = softmax(s, axis=1), 1.0 + y[:, None]
    return cost * (p - (y[:, None] == np.arange(s.shape[1]))), cost * p * (1 - p)


def negated(function):
    return lambda y, s: (-function(y, s)[0], function(y, s)[1])


def start_of(kind, function, y, **arguments):
    model = kind(loss=function, preset="textbook", n_estimators=1, learning_rate=1e-12)
    model.fit(X, y, **arguments)
    offset = {"offset": np.zeros(1)} if "offset" in arguments else {}
    return getattr(model, "decision_function", model.predict)(X[:1], **offset)[0]


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
@pytest.mark.parametrize("function", [poisson, gamma])
def test_a_log_link_starts_at_the_log_of_the_weighted_mean(function, unit):
    y = unit * (counts(3) + 1)
    expected = np.log(np.average(y, weights=WEIGHTS))
    assert start_of(Regressor, function, y, sample_weight=WEIGHTS) == pytest.approx(expected, 1e-5)


def test_the_start_allows_for_an_offset():
    y, offset = counts(4), X[:, 1] + 20
    expected = np.log(y.sum() / np.exp(offset).sum())
    assert start_of(Regressor, poisson, y, offset=offset) == pytest.approx(expected, 1e-5)


def test_validation_rows_have_no_say_in_the_start():
    start = start_of(Regressor, poisson, counts(2), X_val=X, y_val=counts(5))
    assert start == pytest.approx(np.log(counts(2).mean()), 1e-5)


@pytest.mark.parametrize("n_targets", [2, 12])
def test_each_target_has_a_start_of_its_own(n_targets):
    y = np.column_stack([counts(level) for level in range(n_targets)])
    assert_allclose(start_of(Regressor, poisson, y), np.log(y.mean(axis=0)), atol=1e-5)


@pytest.mark.parametrize("n_classes", [3, 12])
def test_classes_that_cost_more_start_higher(n_classes):
    y = np.arange(len(X)) % n_classes
    costs = 1.0 + np.arange(n_classes)
    assert_allclose(softmax(start_of(Classifier, costly_classes, y)), costs / costs.sum(), 1e-3)


def test_the_start_of_the_focal_loss():
    sign = np.where(Y > 3, 1, -1)
    best = minimize_scalar(lambda s: -(expit(-sign * s) ** 2 * np.log(expit(sign * s))).sum()).x
    assert start_of(Classifier, focal, Y > 3) == pytest.approx(best, 1e-4)


def test_a_loss_without_curvature_starts_at_its_quantile():
    start = start_of(Regressor, lambda y, s: ((s > y) - 0.9, np.full(len(y), 1e-9)), Y * 1e6)
    assert (start > Y * 1e6).mean() == pytest.approx(0.9)


@pytest.mark.parametrize("function", [cauchy, biweight])
def test_a_loss_that_ignores_outliers_starts_among_the_other_rows(function):
    assert abs(start_of(Regressor, function, np.where(X[:, 1] > 2, 1e6, Y))) < 1


def test_targets_that_are_all_equal():
    assert start_of(Regressor, squared, np.full(len(X), 7.0)) == 7
    assert start_of(Regressor, poisson, np.full(len(X), 1e4)) == pytest.approx(np.log(1e4), 1e-6)
    assert Regressor(loss=poisson, n_estimators=50).fit(X, 0 * Y).predict(X).max() < -3


@pytest.mark.parametrize("level", [0, 3.5, 14])
def test_a_log_link_is_as_good_as_the_built_in_loss(level):
    y, mean = counts(level), level + X[:, 0] / 2
    error = np.abs(Regressor(loss=poisson).fit(X, y).predict(X) - mean).mean()
    built_in = np.abs(np.log(Regressor(loss="poisson").fit(X, y).predict(X)) - mean).mean()
    assert error < 1.5 * built_in + 0.02


def test_early_stopping_under_a_link_knows_the_size_of_the_loss():
    y = counts(14)
    model = Regressor(loss=poisson, n_estimators=30).fit(X, y, X_val=X, y_val=y)
    s = next(model.staged_predict(X))
    half_deviance = (y * (np.log(y) - s) - y + np.exp(s)).mean()
    assert -model.validation_score_[0] == pytest.approx(half_deviance, rel=0.5)


def test_target_encoding_under_a_link_allows_for_the_offset():
    shop, offset = np.arange(len(X)) % 60, 3 * X[:, 1]
    y = np.exp(offset + 5)
    model = Regressor(loss=poisson, n_estimators=1, categorical_features=[0])
    model.fit(shop[:, None], y, offset=offset)
    [fold_model] = model_of(model).fold_models
    [residuals] = (f.lookup for f in fold_model.features if f.label.startswith("mean residual"))
    assert np.abs(residuals).max() < 1e-4 * y.max()


@pytest.mark.parametrize("settings", WITH_AND_WITHOUT_VALIDATION)
@pytest.mark.parametrize(
    ("kind", "function", "y", "rate"),
    [
        *[(Regressor, negated(function), Y, 0.1) for function in (squared, absolute, cauchy)],
        *[(Regressor, negated(function), counts(3) + 1, 0.1) for function in (poisson, gamma)],
        *[(Classifier, negated(function), Y > 0, 0.1) for function in (logistic, focal)],
        (Classifier, negated(costly_classes), CLASSES, 0.1),
        (Regressor, squared, Y, 2.5),
        (Regressor, lambda y, s: (s - y, np.full(len(y), 1e-3)), Y, 0.1),
        (Regressor, absolute, Y / 1000, 0.1),
    ],
)
def test_a_fit_that_diverges_is_refused(kind, function, y, rate, settings):
    with pytest.raises(ValueError, match="diverge"):
        kind(loss=function, learning_rate=rate, **settings).fit(X, y)


@pytest.mark.parametrize("settings", WITH_AND_WITHOUT_VALIDATION)
@pytest.mark.parametrize(
    ("kind", "function", "y", "rate"),
    [
        (Classifier, focal, Y > 0, 1.0),
        (Classifier, logistic, X[:, 0] > 0, 1.0),
        (Classifier, costly_classes, CLASSES, 1.0),
        (Regressor, squared, Y, 1.5),
        (Regressor, absolute, Y, 1.0),
        (Regressor, cauchy, 20 * np.sign(X[:, 0]), 0.3),  # The mean is a maximum of this loss.
    ],
)
def test_a_bold_fit_is_not_refused(kind, function, y, rate, settings):
    assert kind(loss=function, learning_rate=rate, **settings).fit(X, y).score(X, y) > 0.7


def test_a_loss_for_positive_scores_is_not_tried_on_a_line_that_goes_below_them():
    y = np.exp(3 + X[:, 0])
    assert Regressor(loss=squared_log).fit(X, y).score(X, y) > 0.5
