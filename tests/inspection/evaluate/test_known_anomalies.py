import numpy as np
import pytest
from inspection.task_models import N_ROWS, payments
from sklearn import metrics

import woodlot

WEIGHTS = np.random.default_rng(0).integers(3, size=N_ROWS)


def test_the_metrics_are_scikit_learns():
    model, X, y = payments()
    truth, scores, flags = y == "fraud", -model.score_samples(X), model.predict(X) == -1
    result, how = woodlot.evaluate(model, X, y, WEIGHTS), {"sample_weight": WEIGHTS}
    assert result.metrics == pytest.approx(
        {
            "roc_auc": metrics.roc_auc_score(truth, scores, **how),
            "average_precision": metrics.average_precision_score(truth, scores, **how),
            "precision": metrics.precision_score(truth, flags, **how),
            "recall": metrics.recall_score(truth, flags, **how),
        }
    )
    share = np.average(truth, weights=WEIGHTS)
    assert list(result.baseline.values()) == pytest.approx([0.5, share, share, 1])
    assert not result.like_training


@pytest.mark.parametrize(("odd", "usual"), [(True, False), (1, 0), (-1, 1), ("a", "b"), ("b", "a")])
def test_it_says_which_label_it_took_for_the_anomalies(odd, usual):
    model, X, y = payments()
    result = woodlot.evaluate(model, X, np.where(y == "fraud", odd, usual))
    assert result.to_dict()["pos_label"] == odd
    assert f"labelled {odd} count as anomalies" in repr(result)
    assert result.metrics["roc_auc"] > 0.9


def test_each_group_has_its_recall_and_its_share_flagged():
    model, X, y = payments()
    flags = model.predict(X) == -1
    groups = woodlot.evaluate(model, X, y, by="shop").by_group
    for shop in ("east", "west"):
        rows, group = (X["shop"] == shop).to_numpy(), groups[shop]
        assert group.rates["share_flagged"].value == pytest.approx(flags[rows].mean())
        assert group.metrics["recall"].value == pytest.approx(flags[rows & (y == "fraud")].mean())


def test_a_threshold_is_on_the_anomaly_score():
    model, X, y = payments()
    table = woodlot.thresholds(model, X, y)
    point = table.best(min_recall=0.9)
    assert point.flagged == (-model.score_samples(X) >= point.threshold).sum()
    result = woodlot.evaluate(model, X, y, threshold=point.threshold)
    assert (result.metrics["precision"], result.metrics["recall"]) == (
        point.precision,
        point.recall,
    )
    assert "flagged as fraud if its anomaly score" in repr(table)


def test_what_makes_no_sense_is_refused():
    model, X, y = payments()
    with pytest.raises(ValueError, match=r"y is needed.*woodlot.report"):
        woodlot.evaluate(model, X)
    with pytest.raises(ValueError, match="True for the anomalies"):
        woodlot.evaluate(model, X, y, pos_label="ok")
    with pytest.raises(ValueError, match="treatment is for a causal forest"):
        woodlot.evaluate(model, X, y, treatment="shop")
    with pytest.raises(ValueError, match="Only IsolationForest"):
        woodlot.compare(X, y, task="anomaly")
