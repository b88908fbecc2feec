import lightgbm
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.metrics import mean_poisson_deviance
from tuning.samples import noisy

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor

X, Y = noisy(500)
OFFSET = np.random.default_rng(1).normal(size=len(Y))
FRAME = pl.DataFrame(X).with_columns(start=OFFSET)
FEW = {"preset": "textbook", "n_estimators": 10}


def policies(n_rows, seed):
    rng = np.random.default_rng(seed)
    X, exposure = rng.normal(size=(n_rows, 3)), rng.uniform(0.05, 2, n_rows)
    return X, rng.poisson(exposure * np.exp(0.6 * X[:, 0] - np.abs(X[:, 1]))), np.log(exposure)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber"])
def test_an_offset_is_as_if_it_were_taken_from_the_target(loss):
    with_offset = Regressor(loss=loss, **FEW).fit(X, Y + OFFSET, offset=OFFSET)
    without = Regressor(loss=loss, **FEW).fit(X, Y)
    assert_allclose(with_offset.predict(X, offset=OFFSET), without.predict(X) + OFFSET, atol=1e-4)


def test_a_classifier_starts_from_the_best_constant_beside_the_offset():
    y, blank = Y > 2, np.zeros((len(Y), 1))
    best = brentq(lambda constant: expit(OFFSET + constant).sum() - y.sum(), -9, 9)
    model = Classifier(preset="textbook", n_estimators=1).fit(blank, y, offset=OFFSET)
    assert_allclose(model.decision_function(blank, offset=OFFSET), OFFSET + best, atol=1e-6)


def test_poisson_with_exposure_is_as_good_as_lightgbm_with_init_score():
    (X, y, offset), (X_test, y_test, offset_test) = policies(5000, 0), policies(10_000, 1)
    shared = {"n_estimators": 50, "learning_rate": 0.1, "max_depth": 3, "min_samples_leaf": 20}
    model = Regressor(loss="poisson", preset="textbook", split_gain="newton", **shared)
    ours = model.fit(X, y, offset=offset).predict(X_test, offset=offset_test)
    start = np.log(y.sum() / np.exp(offset).sum())
    peer = lightgbm.LGBMRegressor(objective="poisson", verbose=-1, n_jobs=1, **shared)
    theirs = peer.fit(X, y, init_score=offset + start).predict(X_test) * np.exp(offset_test + start)
    assert mean_poisson_deviance(y_test, ours) < 1.01 * mean_poisson_deviance(y_test, theirs)


def test_a_named_column_is_no_feature_and_is_read_again_after_loading(tmp_path):
    Regressor(**FEW).fit(FRAME, Y, offset="start").save(tmp_path / "m")
    model = woodlot.load(tmp_path / "m")
    assert "start" not in model.feature_names_in_
    expected = Regressor(**FEW).fit(X, Y, offset=OFFSET).predict(X, offset=OFFSET)
    assert_array_equal(model.predict(FRAME), expected)
    assert_allclose(model.predict(FRAME, offset=OFFSET + 1), expected + 1)


def test_the_validation_set_has_its_own_offset():
    held = {"X_val": X[:99], "y_val": Y[:99]}
    model = Regressor(**FEW).fit(X, Y, offset=OFFSET, offset_val=-OFFSET[:99], **held)
    errors = model.predict(X[:99], offset=-OFFSET[:99]) - Y[:99]
    assert model.validation_loss_[-1] == pytest.approx(np.mean(errors**2))
    with pytest.raises(ValueError, match="Pass offset_val"):
        model.fit(X, Y, offset=OFFSET, **held)


def test_an_offset_that_training_had_cannot_be_left_out():
    with pytest.raises(ValueError, match="offset"):
        Regressor(**FEW).fit(X, Y, offset=OFFSET).predict(X)
    with pytest.raises(ValueError, match="'start'"):
        Regressor(**FEW).fit(FRAME, Y, offset="start").predict(FRAME.drop("start"))
    with pytest.raises(ValueError, match="offset"):
        Regressor(**FEW).fit(X, Y).predict(X, offset=OFFSET)


@pytest.mark.parametrize(
    ("offset", "message"),
    [
        (OFFSET[1:], "499"),
        (np.where(Y > 0, -np.inf, 0), "offset"),
        (np.where(Y > 0, np.nan, 0), "offset"),
        ("strat", "Is 'start' meant"),
        (np.full(len(Y), 365.0), "pass its logarithm"),
    ],
)
def test_a_bad_offset_is_refused(offset, message):
    with pytest.raises(ValueError, match=message):
        Regressor(loss="poisson", **FEW).fit(FRAME, np.abs(Y), offset=offset)
