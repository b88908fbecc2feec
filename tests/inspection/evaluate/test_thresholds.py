import json
import math
from functools import cache

import numpy as np
import pytest
from sklearn import metrics

import woodlot
from woodlot.inspection.evaluate.thresholds import Thresholds


@cache
def buyers():
    """A rare class, and a forest so small that many probabilities are tied."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    y = np.where(X[:, 0] + rng.normal(size=1200) > 1.8, "Yes", "No")
    model = woodlot.RandomForestClassifier(n_estimators=4, max_depth=3, n_jobs=1)
    weights = rng.uniform(0, 3, 600) * (np.arange(600) > 20)
    return model.fit(X[:600], y[:600]), X[600:], y[600:], weights


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("pos_label", "k"), [(None, 1), ("No", 0)])
def test_the_curves_are_scikit_learns(is_weighted, pos_label, k):
    model, X, y, weights = buyers()
    weights = weights if is_weighted else np.ones(len(y))
    result = woodlot.thresholds(model, X, y, weights if is_weighted else None, pos_label=pos_label)
    truth, p = y == model.classes_[k], model.predict_proba(X)[:, k]
    assert len(result.threshold) < len(y) / 3
    false, true, cuts = metrics.roc_curve(truth, p, sample_weight=weights, drop_intermediate=False)
    precision = metrics.precision_recall_curve(truth, p, sample_weight=weights)[0][-2::-1]
    expected = {
        "threshold": cuts[1:],
        "flagged": [weights[p >= cut].sum() for cut in cuts[1:]],
        "precision": precision,
        "recall": true[1:],
        "false_positive_rate": false[1:],
        "lift": precision / np.average(truth, weights=weights),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(result.to_frame()[name], values, err_msg=name)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["label"] == model.classes_[k]


def test_the_best_is_that_of_trying_every_threshold():
    model, X, y, weights = buyers()
    result, p = woodlot.thresholds(model, X, y, weights), model.predict_proba(X)[:, 1]
    cuts = np.unique(p[weights > 0])
    cells = [np.bincount(2 * (y == "Yes") + (p >= cut), weights, 4) for cut in cuts]
    _, fp, fn, tp = np.transpose(cells)
    precision, recall, cost = tp / (tp + fp), tp / (tp + fn), fp + 9 * fn
    for given, merit in [
        ({}, 2 * tp / (2 * tp + fp + fn)),
        ({"min_recall": 0.8}, precision * (recall >= 0.8)),
        ({"min_precision": 0.3}, (recall + 1e-9 * precision) * (precision >= 0.3)),
        ({"costs": (1, 9)}, -cost),
        ({"costs": {"false_negative": 9, "false_positive": 1}}, -cost),
        ({"costs": (1, 9), "min_recall": 0.95}, np.where(recall >= 0.95, -cost, -np.inf)),
    ]:
        best, i = result.best(**given), merit.argmax()
        found = best.threshold, best.precision, best.recall, best.false_negatives
        assert found == pytest.approx((cuts[i], precision[i], recall[i], fn[i])), given


def test_flagging_nobody_may_be_cheapest_and_a_limit_may_be_out_of_reach():
    result = Thresholds.of(np.array([False, True, False]), np.array([0.9, 0.5, 0.1]))
    best = result.best(costs=(5, 1))
    assert (best.threshold, best.flagged, best.false_negatives) == (math.inf, 0, 1)
    assert result.best(costs=(5, 1), min_recall=0.5).threshold == 0.5
    with pytest.raises(ValueError, match=r"precision of 0.6. The highest is 0.5"):
        result.best(min_precision=0.6)


def test_evaluate_at_a_threshold_agrees_for_either_class():
    model, X, y, weights = buyers()
    for label in ("Yes", "No"):
        point = woodlot.thresholds(model, X, y, weights, pos_label=label).best(min_recall=0.7)
        result = woodlot.evaluate(model, X, y, weights, threshold=point.threshold, pos_label=label)
        for name in ("precision", "recall", "f1"):
            assert result.metrics[name] == pytest.approx(getattr(point, name))
            assert result.breakdown[label].metrics[name] == result.metrics[name]
        right = point.true_positives + point.true_negatives
        assert result.metrics["accuracy"] == pytest.approx(right / weights.sum())


def test_a_printed_threshold_does_what_its_line_says():
    model, X, y, _ = buyers()
    lines = repr(woodlot.thresholds(model, X, y)).split("\n\n")[1].splitlines()[2:]
    assert len(lines) > 3
    for threshold, flagged, *_ in map(str.split, lines):
        assert (model.predict_proba(X)[:, 1] >= float(threshold)).sum() == int(flagged)


def test_bad_arguments_are_named():
    model, X, y, _ = buyers()
    result = woodlot.thresholds(model, X, y)
    three = woodlot.DecisionTreeClassifier(max_depth=1).fit(X, np.arange(600) % 3)
    regressor = woodlot.DecisionTreeRegressor(max_depth=1).fit(X, X[:, 0])
    for call, words in [
        (lambda: result.best(min_recall=80), "min_recall must be a number from 0 to 1"),
        (lambda: result.best(costs=(1, -1)), "costs must"),
        (lambda: result.best(costs={"fp": 1, "fn": 2}), "costs must"),
        (lambda: result.best(costs=3), "costs must"),
        (lambda: woodlot.thresholds(model, X, y, pos_label="yes"), "not among the classes"),
        (lambda: woodlot.thresholds(model, X[:2], ["No", "No"]), "none of these"),
        (lambda: woodlot.thresholds(three, X, np.arange(600) % 3), "pos_label"),
        (lambda: woodlot.thresholds(regressor, X, X[:, 0]), "needs a classifier"),
        (lambda: woodlot.evaluate(model, X, y, threshold=math.nan), "threshold must"),
        (lambda: woodlot.evaluate(three, X, np.arange(600) % 3, threshold=0.2), "two classes"),
        (lambda: woodlot.evaluate(regressor, X, X[:, 0], threshold=0.2), "for a classifier"),
        (lambda: woodlot.evaluate(model, X, y, groups=y), "ranker"),
        (lambda: woodlot.evaluate(model, X, y, times=[1]), "survival"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_a_printed_threshold_near_1_keeps_the_digits_that_tell_it_from_1():
    chances = np.array([1 - 1.234e-8, 1 - 5e-7, 1 - 6e-7, 0.2])
    found = Thresholds.of(np.array([True, False, False, False]), chances)
    assert "F1 is highest at about 0.9999999876." in repr(found)
