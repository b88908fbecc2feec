import copy
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import woodlot
from woodlot.estimators.base import model_of, set_model

BALANCED = {"class_weight": "balanced", "n_jobs": 1}
KINDS = {
    "boosting": lambda: woodlot.GradientBoostingClassifier(n_estimators=8, n_folds=2, **BALANCED),
    "textbook": lambda: woodlot.GradientBoostingClassifier(
        preset="textbook", n_estimators=8, **BALANCED
    ),
    "adaboost": lambda: woodlot.AdaBoostClassifier(n_estimators=8, **BALANCED),
    "forest": lambda: woodlot.RandomForestClassifier(
        30, min_samples_leaf=9, oob_score=True, **BALANCED
    ),
    "tree": lambda: woodlot.DecisionTreeClassifier(**BALANCED),
}


def rows(seed, n_classes=2, n_rows=1500):
    """Return rows whose classes have shares of about 85 and 15 %, or 75, 15 and 10 %."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["a", "b"])
    scores = np.column_stack([np.full(n_rows, 2.2), 1.5 * X["a"], X["b"]])[:, :n_classes]
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


@cache
def pair(kind, n_classes=2):
    """Return a model, and a calibrated copy."""
    trained = KINDS[kind]().fit(*rows(0, n_classes))
    return trained, copy.copy(trained).calibrate(*rows(1, n_classes))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", KINDS)
def test_the_probabilities_agree_with_new_rows_and_everything_follows_them(
    kind, n_classes, tmp_path
):
    (trained, model), (X, y) = pair(kind, n_classes), rows(2, n_classes)
    chances = model.predict_proba(X)
    np.testing.assert_allclose(chances.mean(axis=0), np.bincount(y) / len(y), atol=0.025)
    assert log_loss(y, chances) < 0.85 * log_loss(y, trained.predict_proba(X))
    np.testing.assert_array_equal(model.predict(X), chances.argmax(axis=1))
    if hasattr(model, "staged_predict_proba"):
        np.testing.assert_allclose(list(model.staged_predict_proba(X))[-1], chances, atol=1e-12)
        decisions = model.decision_function(X)
        chosen = decisions > 0 if n_classes == 2 else decisions.argmax(axis=1)
        np.testing.assert_array_equal(chosen, model.predict(X))

    model.save(tmp_path / "model")
    for other in (woodlot.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.predict_proba(X), chances)
        # A second calibration starts from the trained model again.
        other.calibrate(X, y).calibrate(*rows(1, n_classes))
        np.testing.assert_array_equal(other.predict_proba(X), chances)
    assert "calibrated on 1,500 rows" in repr(woodlot.describe(model))
    assert woodlot.describe(trained).calibration is None


@pytest.mark.parametrize("kind", KINDS)
def test_explanations_add_up(kind):
    (_, model), (X, _) = pair(kind, 3), rows(2, 3, 5)
    shap, one = woodlot.shap_values(model, X), woodlot.explain(model, X[:1])
    scores, found = shap.base_values + shap.values.sum(axis=1), woodlot.describe(model).calibration
    np.testing.assert_allclose(one.scores, scores[0], atol=1e-6)
    if found.floor is None:
        total = np.zeros(3)
        for path in one.paths:
            total[path.output : path.output + len(path.value)] += path.weight * np.array(path.value)
        np.testing.assert_allclose(one.base + total / one.paths[-1].fold_model, one.scores)
    else:
        scores = found.slope * np.log(scores + found.floor) + found.intercepts
    expected = softmax(scores * (2 if kind == "adaboost" else 1), axis=1)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-3)
    assert "The model is calibrated." in repr(one)


def test_with_many_rows_it_is_a_weighted_logistic_regression_on_the_log_odds():
    trained, (X, y) = pair("textbook")[0], rows(3, n_rows=30_000)
    weights = np.where(y, 0.3, 1.0)
    found = woodlot.describe(copy.copy(trained).calibrate(X, y, weights * 1e-5)).calibration
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(
        trained.decision_function(X)[:, None], y, weights
    )
    assert (found.slope, *found.intercepts) == pytest.approx(
        (*peer.coef_[0], *peer.intercept_), 0.01
    )


def test_few_rows_seldom_move_a_model_that_is_right():
    X = pd.DataFrame({"a": np.repeat([0, 1], 100)})
    model = woodlot.DecisionTreeClassifier().fit(X, np.arange(200) % 100 < 20 + 50 * X["a"])
    rng, truth, excesses = np.random.default_rng(0), np.array([0.2, 0.7]), []
    for _ in range(30):
        a = rng.integers(2, size=30)
        model.calibrate(pd.DataFrame({"a": a}), rng.random(30) < truth[a])
        p = model.predict_proba(X[99:101])[:, 1]
        excesses.append(
            np.mean(truth * np.log(truth / p) + (1 - truth) * np.log((1 - truth) / (1 - p)))
        )
    # Without shrinking, two parameters would add 1/30 to the log loss.
    assert np.mean(excesses) < 0.25 / 30


def test_an_offset_keeps_its_full_size():
    (X, y), (new_X, new_y) = rows(0), rows(1)
    model = KINDS["textbook"]().fit(X[["b"]], y, offset=1.5 * X["a"])
    model.calibrate(new_X[["b"]], new_y, offset=1.5 * new_X["a"])
    chances = model.predict_proba(X[["b"]], offset=1.5 * X["a"])[:, 1]
    assert np.abs(chances - expit(1.5 * X["a"] - 2.2)).mean() < 0.02
    at_zero = model.predict_proba(X[["b"]], offset=np.zeros(len(X)))[:, 1]
    np.testing.assert_allclose(logit(chances) - logit(at_zero), 1.5 * X["a"], atol=1e-9)


@pytest.mark.parametrize("kind", ["textbook", "forest"])
def test_each_of_several_labels_gets_its_own_intercept(kind):
    def labels(seed, shift):
        X, noise = rows(seed)[0], np.random.default_rng(seed + 9).logistic(size=(1500, 2))
        return X, (X + noise + shift > 0).astype(int)

    model = KINDS[kind]().set_params(class_weight=None).fit(*labels(0, 0))
    X, y = labels(1, [-2, 1])
    means = [chances[:, 1].mean() for chances in model.calibrate(X, y).predict_proba(X)]
    np.testing.assert_allclose(means, y.mean(), atol=0.005)
    assert "sigmoid" in repr(woodlot.explain(model, X[:1])) or kind == "textbook"


@pytest.mark.parametrize("kind", ["textbook", "boosting", "forest"])
def test_an_update_goes_on_from_the_trained_model_and_says_so(kind):
    (trained, model), (X, y) = map(copy.deepcopy, pair(kind)), rows(4, n_rows=300)
    with pytest.warns(UserWarning, match="refit_leaves leaves it out"):
        refitted = model.refit_leaves(X, y)
    np.testing.assert_array_equal(
        refitted.predict_proba(X), trained.refit_leaves(X, y).predict_proba(X)
    )
    more = {"warm_start": True, "n_estimators": woodlot.describe(model).n_rounds + 2}
    more |= {"oob_score": False} if kind == "forest" else {"n_folds": "auto"}
    with pytest.warns(UserWarning, match="warm_start leaves it out"):
        model.set_params(**more).fit(X, y)
    np.testing.assert_array_equal(
        model.predict_proba(X), trained.set_params(**more).fit(X, y).predict_proba(X)
    )
    assert woodlot.describe(model).calibration is None


def test_the_trees_stay_as_trained_and_out_of_bag_probabilities_are_calibrated():
    (trained, model), (X, y) = pair("adaboost"), rows(0)
    np.testing.assert_array_equal(model.amount_of_say_, trained.amount_of_say_)
    trained, model = pair("forest")
    np.testing.assert_array_equal(model[0].predict_proba(X), trained[0].predict_proba(X))
    means = [np.nanmean(forest.oob_decision_function_[:, 1]) for forest in (model, trained)]
    assert means[0] == pytest.approx(y.mean(), abs=0.025)
    assert means[1] > y.mean() + 0.1


def test_the_training_rows_get_a_warning_and_as_many_other_rows_do_not():
    def table(seed):
        X, y = rows(seed, n_rows=400)
        return X.assign(a=X["a"].where(X["a"] < 2), c=np.where(X["b"] > 0, "up", "down")), y

    for kind in ("tree", "boosting"):
        model = KINDS[kind]().fit(*table(0))
        with pytest.warns(UserWarning, match="look like the training rows") as caught:
            model.calibrate(*table(1)).calibrate(*table(0))
        assert len(caught) == 1


def test_rows_that_cannot_calibrate_are_refused_and_change_nothing():
    model, (X, y) = copy.copy(pair("tree")[1]), rows(1)
    before = model_of(model)
    for given, message in [
        ((X[:0], y[:0]), "no rows"),
        ((X, y * 0), "at least two classes"),
        ((X, y, y), "at least two classes"),
        ((X, y + 1), "2"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.calibrate(*given)
    assert model_of(model) is before
    model = woodlot.AdaBoostClassifier(n_estimators=2, class_weight={2: 0}).fit(*rows(0, 3))
    with pytest.raises(ValueError, match="'2' had no weight"):
        model.calibrate(*rows(1, 3))


@pytest.mark.parametrize(
    "damage",
    [
        {"slope": 0.0},
        {"floor": None},
        {"intercepts": np.zeros(3)},
        {"trained_weights": np.ones((1, 2))},
    ],
)
def test_a_damaged_calibration_is_found(damage, tmp_path):
    model = copy.copy(pair("forest")[1])
    fitted = model_of(model)
    set_model(model, replace(fitted, calibration=replace(fitted.calibration, **damage)))
    with pytest.raises(ValueError, match="calibration of its probabilities is not valid"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize("kind", KINDS)
def test_the_trace_and_the_report_show_the_training(kind, tmp_path):
    (trained, model), (X, y) = pair(kind), rows(0)
    blocks = repr(woodlot.trace(model, X, y, rounds=2, rows=3)).split("\n\n")
    assert "before the model was calibrated" in blocks.pop(1)
    assert blocks == repr(woodlot.trace(trained, X, y, rounds=2, rows=3)).split("\n\n")
    if kind == "adaboost":
        woodlot.report(model, X, y, tmp_path / "report.html")
        assert "then calibrated on 1,500 rows" in (tmp_path / "report.html").read_text("utf-8")


def test_out_of_fold_probabilities_are_calibrated():
    (trained, model), (X, y) = pair("boosting"), rows(0)
    found = woodlot.describe(model).calibration
    expected = expit(found.slope * logit(trained.oof_prediction_[:, 1]) + found.intercepts[0])
    np.testing.assert_allclose(model.oof_prediction_[:, 1], expected)
    assert expected.mean() == pytest.approx(y.mean(), abs=0.025)
    model = KINDS["boosting"]().fit(X, y, offset="a").calibrate(*rows(1))
    with pytest.raises(AttributeError, match="only before calibrate"):
        _ = model.oof_prediction_


@pytest.mark.parametrize("kind", ["GradientBoostingClassifier", "RandomForestClassifier"])
def test_rows_that_would_spoil_the_model_get_a_warning(kind):
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.digitize(X.sum(axis=1), [-0.6, 0.6])
    model = getattr(woodlot, kind)(n_estimators=10).fit(X[:200], y[:200])
    with pytest.warns(UserWarning, match="Are the classes swapped"):
        model.calibrate(X[200:], 2 - y[200:])
    with pytest.warns(UserWarning, match="none of the class '1'"):
        model.calibrate(X[200:][y[200:] != 1], y[200:][y[200:] != 1])
