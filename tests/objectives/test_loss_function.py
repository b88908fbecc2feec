"""A loss that is written in Python."""

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from tuning.samples import noisy

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor

(X, Y), (X_TEST, Y_TEST) = noisy(600), noisy(2000, 1)
EXACT = {"preset": "textbook", "n_estimators": 10, "split_gain": "newton", "min_samples_leaf": 10}


def squared(y, raw_score):
    return raw_score - y, np.ones(len(y))


def logistic(y, raw_score):
    p = expit(raw_score)
    return p - y, p * (1 - p)


def multinomial(y, raw_score):
    p = softmax(raw_score, axis=1)
    return p - (y[:, None] == np.arange(3)), p * (1 - p)


def pseudo_huber(y, raw_score):
    root = np.sqrt(1 + ((raw_score - y) / 3) ** 2)
    return (raw_score - y) / root, 1 / root**3


@pytest.mark.parametrize("weights", [None, 1 + np.arange(len(Y)) % 4], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("kind", "function", "y"),
    [
        (Regressor, squared, Y),
        (Classifier, logistic, np.where(Y > 0, "yes", "no")),
        (Classifier, multinomial, np.digitize(Y, [-2, 2]) * 10),
    ],
    ids=["squared", "logistic", "multinomial"],
)
def test_a_built_in_loss_as_a_function_gives_the_same_model(kind, function, y, weights):
    models = kind(loss=function, **EXACT), kind(**EXACT)
    got, expected = (getattr(m.fit(X, y, weights), "predict_proba", m.predict)(X) for m in models)
    assert_allclose(got, expected, atol=1e-4)


def test_early_stopping_follows_the_function_as_it_does_the_built_in_loss():
    custom, built_in = (Classifier(loss=loss).fit(X, Y > 0) for loss in (logistic, "log_loss"))
    losses = [log_loss(Y_TEST > 0, model.predict_proba(X_TEST)) for model in (custom, built_in)]
    assert losses[0] == pytest.approx(losses[1], rel=0.005)
    assert_allclose(custom.validation_score_, -custom.validation_loss_, atol=1e-3)


def test_early_stopping_watches_the_functions_own_loss():
    model = Regressor(loss=pseudo_huber, n_estimators=20).fit(X, Y, X_val=X_TEST, y_val=Y_TEST)
    losses = [9 * np.sqrt(1 + ((p - Y_TEST) / 3) ** 2).mean() for p in model.staged_predict(X_TEST)]
    assert_allclose(np.diff(model.validation_score_), -np.diff(losses), rtol=0.01)


def test_a_target_in_large_units_does_not_end_the_training_at_once():
    """The squared error of such a target is far above any gain in the absolute error."""

    def absolute(y, raw_score):
        return np.sign(raw_score - y), np.full(len(y), 1e-9)

    model = Regressor(loss=absolute, l2_regularization=0, learning_rate=0.2, n_iter_no_change=5)
    assert model.fit(X, Y * 1e9).score(X_TEST, Y_TEST * 1e9) > 0.8


def test_lightgbm_makes_the_same_of_another_loss():
    X, shared = np.round(X_TEST, 1), {"n_estimators": 10, "max_depth": 3, "min_samples_leaf": 1}
    # LightGBM starts a function's scores at zero.
    y = Y_TEST - brentq(lambda start: pseudo_huber(Y_TEST, start)[0].sum(), -9, 9)
    peer = lightgbm.LGBMRegressor(
        objective=pseudo_huber, reg_lambda=9, min_data_in_bin=1, verbose=-1, n_jobs=1, **shared
    )
    custom = Regressor(loss=pseudo_huber, l2_regularization=9, **EXACT | shared).fit(X, y)
    assert_allclose(custom.predict(X), peer.fit(X, y).predict(X), atol=1e-4)


def test_the_function_gets_the_first_score_plus_the_offset():
    seen = []
    model = Regressor(loss=lambda y, s: seen.append(s.copy()) or squared(y, s), **EXACT)
    model.fit(X, Y, offset=X[:, 0])
    assert_allclose(seen[0], np.mean(Y - X[:, 0]) + X[:, 0])


def test_a_function_that_reuses_its_arrays_does_no_harm():
    gradient, hessian = np.empty(len(Y)), np.ones(len(Y))

    def thrifty(y, raw_score):
        raw_score -= y
        gradient[:] = raw_score
        return gradient, hessian

    settings = {"n_estimators": 15, "n_folds": 3, "n_iter_no_change": 3}
    got, expected = (Regressor(loss=f, **settings).fit(X, Y) for f in (thrifty, squared))
    assert_array_equal(got.predict(X), expected.predict(X))
    assert_array_equal(got.validation_score_, expected.validation_score_)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda g, h: g, r"returned ndarray, but must return the two arrays"),
        (lambda g, h: (g[1:], h), r"returned a gradient of shape \(599,\), but .* \(600,\)"),
        (lambda g, h: (g, 1.0), r"returned a hessian of shape \(\)"),
        (lambda g, h: (g.astype(str), h), r"returned a gradient of type <U\d+"),
        (lambda g, h: (np.where(Y[7] == Y, np.nan, g), h), r"returned a gradient .* NaN in row 7"),
        (lambda g, h: (g, h * np.inf), r"returned a hessian that is not finite, first inf"),
        (lambda g, h: (g, np.where(Y[9] == Y, -2, h)), r"returned a negative hessian, .* row 9"),
        (lambda g, h: (g * 1e60, h), r"returned too large a value"),
    ],
)
def test_a_wrong_answer_is_named_with_its_round(spoil, message):
    rounds = []

    def loss(y, raw_score):
        return spoil(*squared(y, raw_score)) if len(rounds) == 2 else squared(y, raw_score)

    with pytest.raises(ValueError, match=f"In round 3, the loss function {message}"):
        Regressor(loss=loss, **EXACT).fit(X, Y, callbacks=[rounds.append])


def test_a_hessian_of_zeros_is_refused():
    with pytest.raises(ValueError, match="For a loss without curvature, return"):
        Regressor(loss=lambda y, s: (np.sign(s - y), 0 * s), **EXACT).fit(X, Y)


def test_the_model_saves_loads_and_predicts_without_the_function(tmp_path):
    model = Regressor(loss=lambda y, s: pseudo_huber(y, s), **EXACT).fit(X, Y)
    model.save(tmp_path / "m")
    loaded = woodlot.load(tmp_path / "m")
    assert_array_equal(loaded.predict(X_TEST), model.predict(X_TEST))
    with pytest.raises(ValueError, match=r"set_params\(loss=\.\.\.\)"):
        loaded.fit(X, Y)
