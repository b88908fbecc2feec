import json
import math
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inspection import mixed_models, task_models
from scipy import stats
from sklearn.metrics import roc_auc_score

import woodlot
from woodlot.inspection.evaluate.uncertainty import jackknife

HALVES = task_models.QUERIES % 2


def values(estimates):
    return {name: estimate.value for name, estimate in estimates.items()}


def ends(estimate):
    return estimate.low, estimate.high


def sizes(by, weights=None):
    model, X, y = mixed_models.fitted("regression tree")
    found = woodlot.evaluate(model, X[: len(by)], y[: len(by)], weights, by=by)
    return [(name, group.n_rows) for name, group in found.by_group.items()]


@pytest.mark.parametrize("name", task_models.MODELS)
def test_a_groups_metrics_are_those_of_its_rows_alone(name):
    model, X, y = task_models.fitted(name)
    weights = np.random.default_rng(0).integers(3, size=len(X))
    times = {"times": [0.3, 1.0]} if name == "survival" else {}
    found = woodlot.evaluate(model, X.assign(half=HALVES), y, weights, by="half", **times)
    assert found.metrics == woodlot.evaluate(model, X, y, weights, **times).metrics
    kept = HALVES == 1
    alone, group = (
        woodlot.evaluate(model, X[kept], y[kept], weights[kept], **times),
        found.by_group["1"],
    )
    assert (found.by, group.n_rows) == ("half", alone.n_rows)
    assert values(group.metrics) == pytest.approx(alone.metrics)
    assert all(e.low < e.value < e.high for e in (group.metrics | group.calibration).values())
    assert "By half, in 2 groups." in repr(found)
    assert found.to_frame()[found.loss][1] == pytest.approx(alone.metrics[found.loss])
    json.dumps(found.to_dict(), allow_nan=False)


def test_the_share_flagged_and_the_calibration_follow_the_threshold_and_the_class():
    model, X, y = task_models.fitted("text")
    found = woodlot.evaluate(model, X, y, by=HALVES, threshold=0.3, pos_label="bad").by_group["0"]
    chances, is_bad = model.predict_proba(X)[HALVES == 0, 0], y[HALVES == 0] == "bad"
    counted = {
        "share_flagged": chances >= 0.3,
        "false_positive_rate": chances[~is_bad] >= 0.3,
        "recall": chances[is_bad] >= 0.3,
        "precision": is_bad[chances >= 0.3],
        "actual": is_bad,
    }
    figures = found.metrics | found.rates | found.calibration
    for name, hits in counted.items():
        expected = stats.binomtest(hits.sum(), len(hits)).proportion_ci(method="wilson")
        assert (figures[name].value, *ends(figures[name])) == pytest.approx(
            (hits.mean(), *expected)
        )
    assert figures["gap"].value == pytest.approx(is_bad.mean() - chances.mean())


def test_a_regressors_gap_has_students_interval_and_a_quantile_has_its_share_below():
    model, X, y = mixed_models.fitted("poisson")
    gap = woodlot.evaluate(model, X, y, by="member").by_group["True"].calibration["gap"]
    errors = (y - model.predict(X))[X["member"]]
    assert ends(gap) == pytest.approx(stats.ttest_1samp(errors, 0).confidence_interval())

    model, X, y = task_models.fitted("quantiles")
    found = values(woodlot.evaluate(model, X, y, by=HALVES).by_group["0"].calibration)
    below = (y.to_numpy()[:, None] <= model.predict(X))[HALVES == 0].mean(axis=0)
    assert found == pytest.approx(
        {f"share_below_quantile {q}": b for q, b in zip((0.1, 0.5, 0.9), below, strict=True)}
    )


def test_survival_compares_the_events_with_the_hazard_and_needs_a_long_follow_up():
    model, X, y = task_models.fitted("survival")
    is_short = y["years"] < 0.2
    early = y.assign(died=y["died"] & ~(is_short & (y["years"] > 0.1)))
    found = woodlot.evaluate(model, X, early, by=is_short).by_group
    lasting = np.diag(model.predict_survival(X, y["years"].to_numpy()))
    assert found["True"].calibration["predicted"].value == pytest.approx(
        -np.log(lasting[is_short]).mean()
    )
    assert math.isnan(found["True"].metrics["brier_score"].value)
    assert found["False"].metrics["brier_score"].value > 0


def test_the_jackknife_covers_the_true_area_under_the_curve():
    rng, truth, n_covered = np.random.default_rng(0), stats.norm.cdf(1 / np.sqrt(2)), 0
    for _ in range(200):
        y = rng.random(100) < 0.3
        wins = (scores := rng.normal(y))[:, None] > scores

        def area(rows, y=y, wins=wins):
            return {"roc_auc": wins[np.ix_(rows[y[rows]], rows[~y[rows]])].mean()}

        found = jackknife(area, np.arange(100))["roc_auc"]
        n_covered += found.low < truth < found.high
    assert found.value == pytest.approx(roc_auc_score(y, scores))
    assert 182 <= n_covered <= 198


def test_tiny_groups_and_groups_of_one_class_claim_no_more_than_they_know():
    model, X, y = mixed_models.fitted("textbook")
    by = y.astype(object)
    by[:4] = "one", "three", "three", "three"
    found = woodlot.evaluate(model, X, y, by=by)
    one, high = found.by_group["one"], found.by_group["high"]
    assert one.metrics["accuracy"].high - one.metrics["accuracy"].low > 0.75
    assert np.isnan([*ends(one.metrics["log_loss"]), *ends(one.calibration["gap"])]).all()
    assert np.isnan([high.metrics[name].value for name in ("roc_auc", "recall")]).all()
    assert 0 == high.calibration["actual"].low < high.calibration["actual"].high < 0.05
    assert "2 groups have fewer than 30 rows" in repr(found)


def test_a_group_without_a_rare_event_is_not_called_miscalibrated():
    X, y = np.zeros((500, 1)), np.arange(500) >= 490
    model = woodlot.DecisionTreeClassifier().fit(X, y)
    gap = woodlot.evaluate(model, X, y, by=np.arange(500) < 30).by_group["True"].calibration["gap"]
    assert gap.value == pytest.approx(-0.02)
    assert gap.high > 0


def test_only_the_ratios_of_the_weights_matter_and_uneven_ones_widen_the_intervals():
    model, X, y = mixed_models.fitted("textbook")
    even, uneven = np.ones(len(y)), np.where(np.arange(len(y)) % 8, 1e-9, 1)

    def accuracy(weights, rows=slice(None)):
        found = woodlot.evaluate(model, X[rows], y[rows], weights[rows], by="member")
        return ends(found.by_group["True"].metrics["accuracy"])

    assert accuracy(even * 1e6) == pytest.approx(accuracy(even))
    assert accuracy(uneven) == pytest.approx(accuracy(even, slice(None, None, 8)))


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        (["b", None, "a", "b"], [("a", 1), ("b", 2), ("(missing)", 1)]),
        (["(missing)", None], [("(missing)", 1), ("((missing))", 1)]),
        ([None, None], [("(missing)", 2)]),
        ([10, 2, np.nan, 2.5], [("2", 1), ("2.5", 1), ("10", 1), ("(missing)", 1)]),
        (pl.Series([2**60, 2**60 + 1]), [(str(2**60), 1), (str(2**60 + 1), 1)]),
        ([1 + 1e-12, 1.0], [("1", 1), ("1.000000000001", 1)]),
        (pd.Categorical(["hi", "lo"], ["lo", "mid", "hi"], True), [("lo", 1), ("hi", 1)]),
        ([date(2024, 2, 1), date(2023, 5, 6)], [("2023-05-06", 1), ("2024-02-01", 1)]),
        (np.arange(25), [(f"{k} to {k + 4}", 5) for k in range(0, 25, 5)]),
        (
            pd.date_range("2024-01-01", periods=25),
            [(f"2024-01-{k:02} to 2024-01-{k + 4:02}", 5) for k in range(1, 26, 5)],
        ),
    ],
)
def test_the_groups_have_the_users_values_in_order(by, expected):
    assert sizes(by) == expected


def test_the_smallest_of_too_many_groups_are_pooled_and_rows_without_weight_are_in_none():
    found = dict(sizes(["z"] * 9 + [f"id {k}" for k in range(200)]))
    assert (len(found), found["z"], found["(102 others)"]) == (100, 9, 102)
    assert sizes(["a", "b", "c"], [1, 0, 2]) == [("a", 1), ("c", 1)]


def test_a_wrong_by_is_named():
    model, X, y = task_models.fitted("ranking")
    with pytest.raises(ValueError, match="'size' differs within 40 of them"):
        woodlot.evaluate(model, X, y, by="size")
    with pytest.raises(ValueError, match=r"by is the column 'sise'.*Is 'size' meant"):
        woodlot.evaluate(model, X, y, by="sise")
    with pytest.raises(ValueError, match="400 rows but by has 2"):
        woodlot.evaluate(model, X, y, by=[1, 2])
