"""The JSON says enough to predict from, as docs/export.md describes it."""

import json
import math

import numpy as np
import polars as pl
import pytest

import woodlot


def dumped(model, folder):
    woodlot.export(model, folder / "m.json")
    text = (folder / "m.json").read_text("utf-8")
    return json.loads(text, parse_constant=pytest.fail)


def value_of(feature, row, document):
    value = row[feature["column"]]
    if feature["reading"] != "lookup":
        return value
    [known] = [c["categories"] for c in document["columns"] if c["name"] == feature["column"]]
    return feature["lookup"][known.index(value) + 1 if value in known else 0]


def leaf_of(nodes, values):
    node = nodes[0]
    while "value" not in node:
        value = values[node["feature"]]
        if value is None:
            node = nodes[node["missing"]]
        else:
            is_true = value in node["among"] if "among" in node else value <= float(node["at_most"])
            node = nodes[node["yes" if is_true else "no"]]
    return node["value"][0]


def test_the_trees_give_the_models_predictions(mixed, tmp_path):
    X, new = (mixed[k].select("size", "town", "colour", "flag") for k in (0, 2))
    model = woodlot.GradientBoostingRegressor(n_estimators=8, n_folds=2, n_jobs=1).fit(X, mixed[1])
    document = dumped(model, tmp_path)
    readings = {f["reading"] for fold in document["fold_models"] for f in fold["features"]}
    assert readings == {"number", "category", "lookup"}

    def score(fold_model, row):
        values = [value_of(feature, row, document) for feature in fold_model["features"]]
        steps = (tree["weight"] * leaf_of(tree["nodes"], values) for tree in fold_model["trees"])
        return fold_model["base"][0] + math.fsum(steps)

    scores = [[score(fold, row) for fold in document["fold_models"]] for row in new.to_dicts()]
    np.testing.assert_allclose(np.mean(scores, axis=1), model.predict(new), atol=1e-12)


def test_names_and_categories_stay_text(tmp_path):
    name, categories = 'a "b"\\\n\0青', ['"', "\\\0", "*/\r\n😀"]
    model = woodlot.DecisionTreeClassifier().fit({name: categories * 3}, ["x'", "y", "y"] * 3)
    document = dumped(model, tmp_path)
    [column] = document["columns"]
    assert (column["name"], sorted(column["categories"])) == (name, sorted(categories))
    assert document["classes"] == ["x'", "y"]
    lines = (tmp_path / "m.json").read_text("utf-8").splitlines()
    assert sum(line.lstrip().startswith('{"node": ') for line in lines) == 3


def test_a_split_on_missing_values_alone_is_strict_json(tmp_path):
    model = woodlot.DecisionTreeRegressor().fit([[1.0], [np.nan]], [0.0, 1.0])
    nodes = dumped(model, tmp_path)["fold_models"][0]["trees"][0]["nodes"]
    assert [leaf_of(nodes, [x]) for x in (1.0, 1e300, None)] == [0, 0, 1]


def test_free_text_names_its_words(tmp_path):
    X = pl.DataFrame({"review": ["fresh bread", "stale bread", "stale cake", "fresh cake"]})
    model = woodlot.DecisionTreeRegressor(text_features=["review"]).fit(X, [1, 0, 0, 1])
    [feature] = dumped(model, tmp_path)["fold_models"][0]["features"]
    assert feature["word"] in ("fresh", "stale")
