import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import woodlot

KINDS = {
    "boosting": lambda: woodlot.GradientBoostingClassifier(n_estimators=3, n_folds=2),
    "adaboost": lambda: woodlot.AdaBoostClassifier(n_estimators=3),
    "forest": lambda: woodlot.RandomForestClassifier(3, max_depth=4),
}
CASES = [("boosting", 2), ("adaboost", 3), ("forest", 2), ("forest", 3), ("forest", "labels")]


@cache
def calibrated(kind, target):
    """Return a model that is calibrated on rows with other shares of the classes, and the rows."""
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.normal(size=(600, 2)), ["a", "b"])
    noisy = X.to_numpy() + rng.normal(size=(600, 2)) - (np.arange(600) >= 300)[:, None]
    y = 1 * (noisy > 0) if target == "labels" else np.digitize(noisy[:, 0], [0, 1][: target - 1])
    model = KINDS[kind]().set_params(n_jobs=1).fit(X[:300], y[:300])
    before = chances_of(model, X)
    assert np.abs(chances_of(model.calibrate(X[300:], y[300:]), X) - before).max() > 0.02
    return model, X


def chances_of(model, X):
    chances = model.predict_proba(X)
    return np.column_stack([p[:, 1] for p in chances]) if isinstance(chances, list) else chances


@pytest.mark.parametrize("case", CASES, ids=str)
def test_onnx_agrees(case, session_of, run):
    model, X = calibrated(*case)
    labels, chances = run(session_of(model), X)
    np.testing.assert_allclose(chances, chances_of(model, X), atol=1e-12)
    np.testing.assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_sql_and_c_agree(case, runtime):
    model, X = calibrated(*case)
    found = runtime.predict(model, X)
    chances = found.select(pl.selectors.starts_with("probability"))
    np.testing.assert_allclose(chances, chances_of(model, X), atol=1e-12)
    labels = found.select(pl.selectors.starts_with("prediction")).to_numpy()
    np.testing.assert_array_equal(labels.squeeze().astype(int), model.predict(X))


def test_treelite_agrees_for_a_sum_and_refuses_a_forest(tmp_path):
    import treelite

    path = tmp_path / "model.tl"
    for case in CASES[:2]:
        model, X = calibrated(*case)
        woodlot.export(model, path)
        found = treelite.gtil.predict(treelite.Model.deserialize(path), X.to_numpy(), nthread=1)
        np.testing.assert_allclose(found[:, 0, -1], model.predict_proba(X)[:, -1], atol=1e-6)
    with pytest.raises(ValueError, match="calibrated forest"):
        woodlot.export(calibrated("forest", 2)[0], path)


@pytest.mark.parametrize("kind", ["forest", "adaboost"])
def test_the_json_gives_the_probabilities(kind, tmp_path):
    model, X = calibrated(kind, 3)
    woodlot.export(model, tmp_path / "model.json")
    document, row = json.loads((tmp_path / "model.json").read_text()), X.row(0, named=True)
    [fold_model], calibration = document["fold_models"], document["calibration"]
    scores = np.array(fold_model["base"])
    for tree in fold_model["trees"]:
        node = tree["nodes"][0]
        while "value" not in node:
            node = tree["nodes"][node["yes" if row[node["name"]] <= node["at_most"] else "no"]]
        scores += tree["weight"] * np.array(node["value"])
    if calibration:
        logarithms = np.log(scores / len(fold_model["trees"]) + calibration["floor"])
        expected = softmax(calibration["slope"] * logarithms + calibration["intercepts"])
    else:
        expected = softmax(2 * scores)
    np.testing.assert_allclose(model.predict_proba(X[:1])[0], expected)
