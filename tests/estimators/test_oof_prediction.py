"""Boosting's out-of-fold predictions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import woodlot

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 3))
Y = X[:, 0] + RANDOM.normal(0, 0.5, 300)


def test_each_row_is_predicted_by_a_model_of_the_other_folds():
    params = {"preset": "textbook", "n_estimators": 5, "init": "zero", "max_depth": 2}
    whole, splitter = X.round(), KFold(3)
    model = woodlot.GradientBoostingRegressor(cv=splitter, **params).fit(whole, Y)
    for train, test in splitter.split(X):
        alone = woodlot.GradientBoostingRegressor(**params).fit(whole[train], Y[train])
        assert_allclose(model.oof_prediction_[test], alone.predict(whole[test]), atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_defaults_probabilities_give_its_validation_loss(n_classes):
    y = np.digitize(Y, [-0.5, 0.5][: n_classes - 1])
    model = woodlot.GradientBoostingClassifier(learning_rate=0.3).fit(X, y)
    assert model.oof_prediction_.shape == (300, n_classes)
    assert log_loss(y, model.oof_prediction_) == pytest.approx(model.validation_loss_[-1], 1e-4)


def test_rows_that_were_not_held_out_have_nan():
    model, weights = woodlot.GradientBoostingRegressor(n_estimators=30), np.arange(300) % 3
    assert np.isnan(model.fit(X, Y).oof_prediction_).all()
    assert np.isnan(model.fit(X, Y, X_val=X, y_val=Y).oof_prediction_).all()
    found = model.set_params(n_folds=3).fit(X, Y, weights).oof_prediction_
    assert_array_equal(np.isnan(found), weights == 0)
    assert np.corrcoef(found[weights > 0], Y[weights > 0])[0, 1] > 0.7
    found = model.fit(X, Y, time=np.arange(300)).oof_prediction_
    assert np.isnan(found[:140]).all()
    assert np.std(found[-20:] - Y[-20:]) < 0.8


def test_several_outputs_are_shaped_as_their_predictions():
    params = {"n_estimators": 3, "n_folds": 2}
    for model, y, method in [
        (woodlot.GradientBoostingClassifier(**params), X > 0, "predict_proba"),
        (woodlot.GradientBoostingRegressor(quantile=[0.1, 0.9], **params), Y, "predict"),
        (woodlot.GradientBoostingSurvival(**params), np.c_[Y < 1, np.exp(Y)], "predict"),
    ]:
        found, predicted = model.fit(X, y).oof_prediction_, getattr(model, method)(X)
        assert (type(found), np.shape(found)) == (type(predicted), np.shape(predicted))
        assert np.abs(np.subtract(found, predicted)).mean() < 0.2


def test_it_belongs_to_the_fit_alone(tmp_path):
    model = woodlot.GradientBoostingRegressor(n_estimators=3, n_folds=2).fit(X, Y)
    model.save(tmp_path / "model.woodlot")
    for other in (woodlot.load(tmp_path / "model.woodlot"), model.refit_leaves(X, Y)):
        assert not hasattr(other, "oof_prediction_")
    assert np.isfinite(model.oof_prediction_).all()
