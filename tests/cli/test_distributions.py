"""A distribution on the command line."""

import pytest
from numpy.testing import assert_allclose

import woodlot


@pytest.mark.parametrize("setting", ["n_folds=2", "n_folds=1"])
def test_train_evaluate_and_predict(run, houses, setting):
    houses("old.csv", 400)
    new = houses("new.csv", 300, seed=1)
    settings = f"--set loss=normal --set n_estimators=40 --set max_leaf_nodes=4 --set {setting}"
    trained = run(f"train old.csv --target price {settings} --out m.woodlot --json").json
    assert trained["task"] == "distribution"

    expected = woodlot.load("m.woodlot").predict_distribution(new)
    score = run("evaluate m.woodlot new.csv --json").json["metrics"]["log_score"]
    assert score == pytest.approx(-expected.logpdf(new["price"]).mean())
    assert trained["score"]["metrics"]["log_score"] == pytest.approx(score, abs=0.2)
    found = run("predict m.woodlot new.csv --interval 0.9").table
    assert found.columns == [
        *("prediction", "lower", "upper", "standard_deviation", "norm_loc", "norm_scale")
    ]
    mean, deviation = expected.mean(), expected.std()
    assert_allclose(found.to_numpy().T, [mean, *expected.interval(0.9), deviation, mean, deviation])


def test_a_target_that_is_no_count_is_refused(refusal, houses):
    houses("old.csv", 50)
    assert "needs counts" in refusal("train old.csv --target price --set loss=negative_binomial")
