"""`--task anomaly` and `--treatment`, from training to the report."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import woodlot

ANOMALY = "--task anomaly --set n_estimators=10 --set contamination=0.05"
EFFECT = "--target spend --treatment offer --drop fraud --set n_estimators=16"


@pytest.fixture(autouse=True)
def shop(_in_a_folder_of_tables):
    """Write a table in which the offer adds 4 to what the older half spend."""
    rng, n = np.random.default_rng(0), 200
    age, is_fraud = rng.uniform(20, 70, n), np.arange(n) % 40 == 39
    is_offered = np.r_[[True] * 10, rng.random(n - 10) < 0.5]
    frame = pl.DataFrame(
        {
            "age": np.where(is_fraud, age + 30, age),
            "offer": np.where(is_offered, "yes", "no"),
            "spend": 4.0 * is_offered * (age > 45) + rng.normal(size=n),
            "home": np.arange(n) // 2,
            "weight": rng.integers(1, 4, n),
            "fraud": np.where(is_fraud, "fraud", "fine"),
        }
    )
    frame.write_csv("shop.csv")
    return frame


def test_anomalies_are_scored_as_in_python(run, shop):
    summary = run(f"train shop.csv {ANOMALY} --target fraud --out m --json").json
    expected = woodlot.IsolationForest(10, contamination=0.05).fit(shop.drop("fraud"))
    scores, predicted = -expected.score_samples(shop), run("predict m shop.csv --reasons 1").table
    assert predicted.columns == ["anomaly_score", "is_anomaly", "reason_1"]
    assert_allclose(predicted["anomaly_score"], scores)
    assert_array_equal(predicted["is_anomaly"], expected.predict(shop) == -1)
    assert summary["flagged"] == {"n_rows": 200, "n_flagged": 10, "threshold": -expected.offset_}
    area = pytest.approx(roc_auc_score(shop["fraud"] == "fraud", scores))
    assert summary["score"]["metrics"]["roc_auc"] == area
    assert run("evaluate m shop.csv --json").json["metrics"]["roc_auc"] == area
    assert_array_equal(run("predict m shop.csv --threshold 0.5").table["is_anomaly"], scores >= 0.5)

    # The label 1 marks the anomalies, even where it is the commoner.
    shop.with_columns(fraud=(pl.col("fraud") == "fine").cast(int)).write_csv("flipped.csv")
    assert 1 - run("evaluate m flipped.csv --json").json["metrics"]["roc_auc"] == area


def test_anomalies_need_no_target(run, refusal, shop):
    shop.drop("fraud").write_csv("plain.csv")
    assert "It flags 10 of 200 rows (5.0%)" in run(f"train plain.csv {ANOMALY} --out m").out
    assert "Give --target" in refusal("evaluate m plain.csv")
    assert "ROC AUC" in run("evaluate m shop.csv --target fraud").out
    assert "Anomaly score" in run("explain m plain.csv --row 40").out
    assert "has no trace" in refusal("trace m plain.csv")
    assert "cannot be calibrated" in refusal("predict m plain.csv --calibrate shop.csv")


def test_remembered_labels_are_needed_only_to_evaluate(run, refusal, shop):
    run(f"train shop.csv {ANOMALY} --target fraud --out m")
    shop.drop("fraud").write_csv("plain.csv")
    run("train plain.csv --continue m --set n_estimators=12 --out m")
    assert len(woodlot.load("m")) == 12
    assert "lacks the column 'fraud'" in refusal("evaluate m plain.csv")
    for name, has_labels in (("shop", True), ("plain", False)):
        run(f"report m {name}.csv --out page.html")
        assert ("(ROC AUC)" in Path("page.html").read_text()) == has_labels


def test_effects_are_estimated_as_in_python(run, refusal, shop):
    summary = run(f"train shop.csv {EFFECT} --group home --weight weight --out m --json").json
    X, roles = shop["age", "offer", "home"], {"treatment": "offer", "groups": "home"}
    expected = woodlot.CausalForest(16).fit(X, shop["spend"], shop["weight"], **roles)
    effect, (average, error) = summary["effect"], expected.average_effect_
    assert (effect["control"], effect["treated"], effect["average"]) == ("no", "yes", average)
    assert_allclose([effect["lower"], effect["upper"]], average + error * np.r_[-1.96, 1.96], 1e-4)
    assert (summary["score"]["kind"], summary["score"]["loss"]) == ("out-of-bag", "qini")

    shop["age",].write_csv("new.csv")
    predicted = run("predict m new.csv --interval 0.9").table
    assert predicted.columns == ["effect", "lower", "upper"]
    assert_allclose(predicted, np.c_[expected.predict(X), expected.predict_interval(X, 0.9)])
    evaluation = woodlot.evaluate(expected, X, shop["spend"])
    assert run("evaluate m shop.csv --json").json["metrics"] == pytest.approx(evaluation.metrics)
    run("report m shop.csv --out page.html")
    assert "A causal forest of 16 trees" in Path("page.html").read_text()
    shop.drop("offer").write_csv("lacking.csv")
    assert "give --treatment" in refusal("evaluate m lacking.csv")
    assert "cannot add to a causal forest" in refusal("train shop.csv --continue m")


def test_an_outcome_may_be_yes_or_no_and_the_treated_value_may_be_chosen(run, shop):
    bought = pl.when(pl.col("spend") > 2).then(pl.lit("Yes")).otherwise(pl.lit("No"))
    shop.with_columns(spend=bought).write_csv("shop.csv")
    printed = run(f"train shop.csv {EFFECT} --set treated=no --out m").out
    assert "The treated rows have the value 'no'" in printed
    assert run("evaluate m shop.csv --json").json["metrics"]["average_effect"] < -0.3


@pytest.mark.parametrize(
    ("values", "spellings"),
    [
        (("no", "yes"), [("NO", " Yes"), (0, 1), (False, True)]),
        ((0, 1), [("no", "yes"), (0.0, 1.0)]),
        ((False, True), [("N", "Y"), (0, 1)]),
        (("control", "Drug"), [("CONTROL", "drug")]),
        (("01", "02"), [("01", "02"), (1, 2)]),
    ],
)
def test_a_later_file_has_the_treatments_of_training(values, spellings, shop):
    def offers(pair):
        return shop["offer"].replace_strict(["no", "yes"], pair)

    X = pl.DataFrame([shop["age"], offers(values)])[:60]
    model = woodlot.CausalForest(2, treated=values[1]).fit(X, range(60), treatment="offer")
    for pair in spellings:
        later = shop.with_columns(offers(pair))
        later.write_csv("later.csv")
        later.write_parquet("later.parquet")
        for name in ("later.csv", "later.parquet"):
            assert woodlot.read_table(name, model=model)["offer"].to_list() == list(offers(values))
    shop.drop("offer").write_csv("later.csv")
    assert woodlot.read_table("later.csv", model=model).columns == ["age"]


@pytest.mark.parametrize("flags", [ANOMALY, f"{ANOMALY} --target fraud --weight weight", EFFECT])
def test_pieces_checkpoints_and_a_cluster_give_the_same(run, as_if_large, shop, flags):
    def outcome(data, more=""):
        summary = run(f"train {data} {flags} {more} --out m --json").json
        return summary, run("predict m shop.csv").out

    expected = outcome("shop.csv")
    with as_if_large():
        assert outcome("shop.csv", "--checkpoint kept") == expected
        assert outcome("shop.csv", "--checkpoint kept") == expected
    # The first file has one treatment, and no known anomaly.
    shop[:10].write_parquet("0.parquet")
    shop[10:].write_parquet("1.parquet")
    how = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50, "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **how) as cluster:
        assert outcome("'*.parquet'", f"--scheduler {cluster.scheduler_address}") == expected


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--task anomaly --target age", "line 4: column 'age' holds"),
        ("--task anomaly --model boosting", "needs --model forest, not boosting"),
        ("--task anomaly --group home", "takes no --group"),
        ("--task anomaly --treatment offer", "--treatment is for effects"),
        ("--task anomaly --target fraud --target offer", "only one --target"),
        ("--task effect --target spend", "needs --treatment"),
        ("--treatment offer", "Missing option '--target'"),
        ("--treatment offer --target fraud", "An outcome is a number, or yes or no"),
        ("--treatment offer --target spend --time age", "takes no --time"),
        ("--treatment offer --target spend --event fraud", "cannot go with --event"),
        ("--treatment offer --target spend --set treated=maybe", "values are 'no' and 'yes'"),
        ("--treatment weight --target spend", "must have two values"),
    ],
)
def test_refusals(refusal, flags, words):
    assert words in refusal(f"train shop.csv {flags}")
