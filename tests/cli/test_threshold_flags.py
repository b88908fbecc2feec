import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import precision_score, recall_score

import woodlot

FOREST = "--model forest --set n_estimators=30 --set min_samples_leaf=20 --set oob_score=true"


def write(rare, common):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = np.where(x + rng.normal(size=600) > 2, rare, common)
    pl.DataFrame({"x": x, "y": y}).write_csv("t.csv")
    return y == rare


@pytest.mark.parametrize(
    ("rare", "common", "named"),
    [("yes", "no", ""), ("fraud", "ok", "--pos-label fraud"), (False, True, "--pos-label false")],
)
def test_a_rare_class_gets_thresholds_that_predict_and_evaluate_take(run, rare, common, named):
    is_rare, line = write(rare, common), f"train t.csv --target y {FOREST} --out m"
    assert f"predict {named}{' and ' * bool(named)}--threshold." in run(line).out
    points, model = run(f"{line} --json").json["thresholds"]["points"], woodlot.load("m")
    unseen = model.oob_decision_function_[:, list(model.classes_).index(rare)]
    assert len(points) > 2
    for point in points:
        assert point["recall"] == pytest.approx(recall_score(is_rare, unseen >= point["threshold"]))
        assert point["flagged"] == (unseen >= point["threshold"]).sum()

    result = run(f"predict m t.csv --threshold 0.1 {named}").table
    is_flagged = result[f"probability_{str(rare).lower()}"].to_numpy() >= 0.1
    assert_array_equal(result["prediction"], np.where(is_flagged, rare, common))
    metrics = run(f"evaluate m t.csv --threshold 0.1 {named} --json").json["metrics"]
    assert metrics["precision"] == pytest.approx(precision_score(is_rare, is_flagged))


def test_classes_of_like_size_get_none(run):
    line = "train penguins.csv --target sex --drop-missing-target --model tree --json"
    assert run(line).json["thresholds"] is None


def test_mistakes(run, refusal):
    run("train tax.csv --target Evade --model tree --out two")
    run("train penguins.csv --target species --model tree --out three")
    assert "--threshold is for two classes" in refusal("predict three penguins.csv --threshold 0.5")
    assert "0<=x<=1" in refusal("evaluate two tax.csv --threshold 50")
    assert "--threshold must be" in refusal("predict two tax.csv --threshold nan")
    assert "['No', 'Yes']" in refusal("predict two tax.csv --threshold 0.5 --pos-label yes")
    assert "without --threshold" in refusal("predict two tax.csv --pos-label Yes")


@pytest.mark.parametrize("targets", ["--target a", "--target a --target b"])
def test_a_threshold_of_a_half_decides_a_tie_as_no_threshold_does(run, targets):
    table = {"x": [0, 0, 1, 1], "a": [True, False, True, True], "b": [False, True, True, True]}
    pl.DataFrame(table).write_csv("t.csv")
    run(f"train t.csv {targets} --model tree --set min_samples_leaf=2 --out m")
    plain = run("predict m t.csv").table
    assert 0.5 in plain.row(0)
    assert run("predict m t.csv --threshold 0.5").table.equals(plain)
