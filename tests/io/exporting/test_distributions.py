"""An exported distribution gives its mean and its standard deviation."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import woodlot

LOSSES = "normal", "lognormal", "negative_binomial"


@cache
def fitted(loss, n_rows=500):
    rng = np.random.default_rng(0)
    size, town = rng.uniform(0, 2, n_rows), rng.choice(["Ash", "Elm", "Oak"], n_rows)
    X = pl.DataFrame({"size": size, "town": town, "exposure": rng.uniform(0, 1, n_rows)})
    y = np.ceil(rng.lognormal(2 + size, np.where(town == "Elm", 0.8, 0.1)))
    model = woodlot.GradientBoostingRegressor(
        loss=loss, n_estimators=5, n_folds=2, max_leaf_nodes=4
    )
    return model.fit(X, y, offset="exposure"), X


@pytest.mark.parametrize(("loss", "n_rows"), [*((loss, 500) for loss in LOSSES), ("normal", 2)])
def test_onnx(loss, n_rows, session_of, run):
    model, X = fitted(loss, n_rows)
    session, expected = session_of(model), model.predict_distribution(X)
    assert [output.name for output in session.get_outputs()] == ["prediction", "standard_deviation"]
    assert_allclose(run(session, X), [expected.mean(), expected.std()], rtol=1e-10)


@pytest.mark.parametrize("loss", LOSSES)
def test_sql_and_c(loss, runtime):
    model, X = fitted(loss)
    assert model._model.dispersion.fold_models
    found, expected = runtime.predict(model, X), model.predict_distribution(X)
    assert found.columns == ["prediction", "standard_deviation"]
    assert_allclose(found.to_numpy().T, [expected.mean(), expected.std()], rtol=1e-10)


def test_json_lists_the_dispersion(tmp_path):
    woodlot.export(fitted("normal")[0], tmp_path / "model.json")
    dispersion = json.loads((tmp_path / "model.json").read_text())["dispersion"]
    assert dispersion["family"] == "normal"
    assert "town" in {feature["column"] for feature in dispersion["fold_models"][0]["features"]}
