"""Early stopping, and the score that it watches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from tuning.samples import noisy

import woodlot
from woodlot import GradientBoostingClassifier as Classifier
from woodlot import GradientBoostingRegressor as Regressor

(X, Y), (X_VAL, Y_VAL) = noisy(400, noise=3), noisy(300, 1, noise=3)
QUICK = {"preset": "textbook", "learning_rate": 0.5}


def labels(y):
    return np.where(y > 3, "yes", "no")


@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(300) % 3], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("neg_log_loss", lambda y, p, **w: -metrics.log_loss(y, p, **w)),
        (
            metrics.make_scorer(metrics.f1_score, pos_label="no"),
            lambda y, p, **w: metrics.f1_score(~y, p <= 0.5, **w),
        ),
    ],
    ids=["roc_auc", "neg_log_loss", "scorer"],
)
def test_the_history_is_the_scorers_and_the_best_round_is_kept(scoring, expected, weights):
    held = {"X_val": X_VAL, "y_val": labels(Y_VAL), "sample_weight_val": weights}
    whole = Classifier(n_estimators=12, **QUICK).fit(X, labels(Y), **held)
    staged = whole.staged_predict_proba(X_VAL)
    history = [expected(Y_VAL > 3, p[:, 1], sample_weight=weights) for p in staged]
    model = Classifier(n_estimators=12, n_iter_no_change=12, scoring=scoring, **QUICK)
    model.fit(X, labels(Y), **held)
    assert model.n_estimators_ == np.argmax(history) + 1 < 12
    assert_allclose(model.validation_score_, history[: model.n_estimators_])


def test_a_regressors_scorer_sees_predictions_and_not_raw_scores(tmp_path):
    model = Regressor(loss="poisson", n_estimators=4, scoring="neg_mean_absolute_error", **QUICK)
    model.fit(X, Y**2, X_val=X_VAL, y_val=Y_VAL**2).save(tmp_path / "m")
    errors = [np.abs(p - Y_VAL**2).mean() for p in model.staged_predict(X_VAL)]
    assert_allclose(woodlot.load(tmp_path / "m").validation_score_, np.negative(errors))


def test_over_folds_the_score_is_of_all_the_held_out_rows():
    model = Regressor(n_estimators=5, n_folds=3, scoring="neg_mean_squared_error").fit(X, Y)
    assert_allclose(model.validation_score_, -model.validation_loss_)


@pytest.mark.parametrize("scoring", ["f1", "accuracy"])
def test_a_score_that_is_flat_for_longer_than_the_patience_does_not_end_the_training(scoring):
    (X, y), (X_test, y_test) = noisy(600), noisy(2000, 1)
    model = Classifier(scoring=scoring, learning_rate=0.02, n_iter_no_change=10)
    model.set_params(blend=None, max_bins=255).fit(X, y > 5)
    assert np.ptp(model.validation_score_[:11]) == 0
    assert metrics.f1_score(y_test > 5, model.predict(X_test)) > 0.4


def test_training_ends_after_so_many_rounds_without_a_better_score():
    seen = []
    model = Regressor(n_iter_no_change=4, **QUICK)
    model.fit(X, Y, X_val=X_VAL, y_val=Y_VAL, callbacks=[seen.append])
    best = np.argmin([result.validation_loss for result in seen]) + 1
    assert (model.n_estimators_, len(seen)) == (best, best + 4)
    assert_allclose(model.validation_score_, -model.validation_loss_)


@pytest.mark.parametrize(
    ("scoring", "message"),
    [
        ("auc", "get_scorer_names"),
        ("roc_auc", "cannot score this regressor"),
        (metrics.r2_score, "make_scorer"),
        (lambda model, X, y: np.nan, "NaN on the validation rows in round 1"),
    ],
)
def test_a_scoring_that_cannot_be_used_is_refused(scoring, message):
    with pytest.raises(ValueError, match=message):
        Regressor(scoring=scoring).fit(X, Y)


def test_a_scoring_with_nothing_to_score_gets_a_warning():
    with pytest.warns(UserWarning, match="no effect without validation rows"):
        Regressor(n_estimators=2, scoring="r2").fit(X, Y)


@pytest.mark.parametrize("methods", ["decision_function", ("decision_function", "predict_proba")])
@pytest.mark.parametrize("cuts", [[3], [-2, 2]], ids=["two classes", "three"])
def test_a_scorer_gets_the_decision_function_that_it_asks_for(cuts, methods):
    scorer = metrics.make_scorer(
        metrics.hinge_loss, response_method=methods, greater_is_better=False
    )
    y, y_val = np.digitize(Y, cuts), np.digitize(Y_VAL, cuts)
    model = Classifier(scoring=scorer, n_estimators=6).fit(X, y, X_val=X_VAL, y_val=y_val)
    assert model.validation_score_[-1] == pytest.approx(scorer(model, X_VAL, y_val))

    order = np.random.default_rng(0).permutation(len(y_val))
    shuffled = np.column_stack([X_VAL[order, 0], X_VAL[:, 1:]])
    fall = scorer(model, X_VAL, y_val) - scorer(model, shuffled, y_val)
    importance = woodlot.importance(model, X_VAL, y_val, scoring=scorer, n_repeats=1)
    assert importance.values[0] == pytest.approx(fall)


def test_a_scorer_gets_a_forests_probabilities_since_it_has_no_decision_function():
    methods = "decision_function", "predict_proba"
    scorer = metrics.make_scorer(metrics.brier_score_loss, response_method=methods)
    model = woodlot.RandomForestClassifier(30, oob_score=scorer, random_state=0).fit(X, Y > 3)
    expected = metrics.brier_score_loss(Y > 3, model.oob_decision_function_[:, 1])
    assert model.oob_score_ == pytest.approx(expected)
