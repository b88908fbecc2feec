"""A forest's out-of-bag predictions, and every form of `oob_score`."""

from functools import partial

import numpy as np
import pytest
from estimators.cases import numbers
from sklearn import metrics

from woodlot import RandomForestClassifier, RandomForestRegressor

X, SIGNAL = numbers()
LABELS = np.where(SIGNAL > 0, "yes", "no")


def test_rows_that_every_tree_drew_or_that_had_no_weight_are_left_out():
    # With a target of its own for each row, a full tree is right on just the rows that it drew.
    y, weights = np.sqrt(np.arange(2, 202)), np.arange(200) >= 10
    one, two, three = (
        RandomForestRegressor(n_estimators=n, oob_score=True).fit(X, y, weights) for n in (1, 2, 3)
    )
    sums = np.array([0 * y, one.predict(X), 2 * two.predict(X), 3 * three.predict(X)])
    by_tree = np.ma.masked_where(np.isclose(np.diff(sums, axis=0), y), np.diff(sums, axis=0))
    expected = np.where(weights, by_tree.mean(axis=0).filled(np.nan), np.nan)
    known = ~np.isnan(expected)

    assert 100 < known.sum() < 170
    np.testing.assert_allclose(three.oob_prediction_, expected, rtol=1e-6)
    assert three.oob_score_ == pytest.approx(metrics.r2_score(y[known], expected[known]), abs=1e-6)


def f1(truth, labels, _):
    return metrics.f1_score(truth, labels, pos_label="yes")


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (True, lambda truth, labels, _: np.mean(truth == labels)),
        ("roc_auc", lambda truth, _, shares: metrics.roc_auc_score(truth, shares[:, 1])),
        ("neg_log_loss", lambda truth, _, shares: -metrics.log_loss(truth, shares)),
        (
            metrics.roc_auc_score,
            lambda truth, _, shares: metrics.roc_auc_score(truth, shares[:, 1]),
        ),
        (partial(metrics.f1_score, pos_label="yes"), f1),
        (metrics.make_scorer(metrics.f1_score, pos_label="yes"), f1),
        (lambda a, b: np.sum(a != b), lambda truth, labels, _: np.sum(truth != labels)),
        (lambda model, X, y: f1(y, model.predict(X), None), f1),
    ],
)
def test_a_classifiers_score(choice, expected):
    model = RandomForestClassifier(n_estimators=4, oob_score=choice).fit(X, LABELS)
    known = ~np.isnan(model.oob_decision_function_[:, 0])
    shares = model.oob_decision_function_[known]
    labels = model.classes_[shares.argmax(axis=1)]
    assert model.oob_score_ == pytest.approx(expected(LABELS[known], labels, shares))


@pytest.mark.parametrize(
    ("choice", "sign"), [("neg_mean_absolute_error", -1), (metrics.mean_absolute_error, 1)]
)
def test_a_regressors_score(choice, sign):
    model = RandomForestRegressor(n_estimators=4, oob_score=choice).fit(X, SIGNAL)
    assert model.oob_score_ == pytest.approx(sign * np.nanmean(abs(model.oob_prediction_ - SIGNAL)))


@pytest.mark.parametrize("choice", ["roc_auc", metrics.f1_score, lambda: 1, lambda a, b: a - b])
def test_a_score_that_does_not_suit_is_refused(choice):
    with pytest.raises(ValueError, match=r"oob_score=.* cannot score this regressor"):
        RandomForestRegressor(n_estimators=4, oob_score=choice).fit(X, SIGNAL)


def test_with_no_row_out_of_bag_the_score_is_nan():
    with pytest.warns(UserWarning, match="Every tree drew every row"):
        model = RandomForestRegressor(n_estimators=2, oob_score=True).fit(X[:1], SIGNAL[:1])
    assert np.isnan(model.oob_score_)


def test_the_attributes_are_there_only_when_asked_for():
    model = RandomForestRegressor(n_estimators=4, oob_score=True).fit(X, SIGNAL)
    model.set_params(oob_score=False).fit(X, SIGNAL)
    with pytest.raises(AttributeError, match="only after a fit with oob_score"):
        _ = model.oob_score_
