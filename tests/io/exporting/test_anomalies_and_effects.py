"""An exported isolation forest gives its score and its flag, and a causal forest its effect."""

import json
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal

import woodlot

pytestmark = pytest.mark.filterwarnings("ignore:In (this batch|column)")


@pytest.fixture(scope="module")
def isolation(mixed):
    """A forest with every kind of guard, and rows with far-out, missing and unseen values."""
    X, _, new = mixed
    X = X.with_columns(constant=1.5, whole=pl.int_range(pl.len()) % 7 * 1.0, kind=pl.lit("usual"))
    new = new.with_columns(
        new["when"].clone().scatter([7, 8], [datetime(1700, 1, 1), datetime(9000, 1, 1)]),
        constant=pl.Series([1.5, None, 2.0, -np.inf, 1.5] * 60),
        whole=pl.Series([3.0, 1e9, None, -1e9, np.inf, 6.5] * 50),
        kind=pl.Series(["usual", "new", None] * 100),
    )
    model = woodlot.IsolationForest(8, max_samples=64, contamination=0.1).fit(X)
    trees = model._model.fold_models[0].trees
    assert np.isinf(trees.threshold).any()
    assert (trees.cover == 0).any()
    return model, pl.concat([X, new])


@pytest.fixture(scope="module")
def tied():
    """A forest whose threshold is the score of many rows."""
    X = pl.DataFrame(np.random.default_rng(0).poisson(0.5, (300, 2)) * 1.0, ["a", "b"])
    model = woodlot.IsolationForest(30, contamination=0.2).fit(X)
    assert (model.decision_function(X) == 0).sum() > 1
    return model, X


@pytest.fixture(scope="module")
def causal(mixed):
    X, signal, new = mixed
    offer = np.random.default_rng(0).choice(["no", "yes"], len(X))
    model = woodlot.CausalForest(8).fit(X, signal * (offer == "yes"), treatment=offer)
    assert np.ptp(model.predict(new)) > 0.1
    return model, new


def assert_scores_and_flags(found, model, X):
    assert_allclose(found[0], -model.score_samples(X), rtol=1e-12)
    assert_array_equal(found[1], model.predict(X) == -1)


def test_onnx(isolation, tied, causal, session_of, run):
    for model, X in (isolation, tied):
        session = session_of(model)
        assert [output.name for output in session.get_outputs()] == ["anomaly_score", "is_anomaly"]
        assert_scores_and_flags(run(session, X), model, X)
    model, X = causal
    session = session_of(model)
    assert [output.name for output in session.get_outputs()] == ["effect"]
    assert_allclose(run(session, X)[0], model.predict(X), rtol=1e-12)


def test_sql_and_c(isolation, tied, causal, runtime):
    for model, X in (isolation, tied):
        found = runtime.predict(model, X)
        assert found.columns == ["anomaly_score", "is_anomaly"]
        assert_scores_and_flags(found.get_columns(), model, X)
    model, X = causal
    assert_allclose(runtime.predict(model, X)["effect"], model.predict(X), rtol=1e-12)


def test_treelite(tmp_path):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=200), rng.integers(6, size=200), np.ones(200)])
    new = np.r_[X, [[1e9, 1, 1], [np.nan, 2, 1], [0, 77, 1], [0, np.nan, 1], [-np.inf, 1, 2]]]
    path, treated = tmp_path / "model.tl", rng.random(200) < 0.5

    def exported(model):
        woodlot.export(model, path)
        loaded = treelite.Model.deserialize(path)
        return treelite.gtil.predict(loaded, new, nthread=1).ravel(), loaded.attributes

    model = woodlot.IsolationForest(8, contamination=0.1, categorical_features=[1]).fit(X)
    scores, attributes = exported(model)
    assert_scores_and_flags([scores, scores > attributes["threshold"]], model, new)
    model = woodlot.CausalForest(8).fit(X, X[:, 0] * treated, treatment=treated)
    assert_allclose(exported(model)[0], model.predict(new), rtol=1e-12)


def test_treelite_refuses_what_it_cannot_read(isolation, tmp_path):
    with pytest.raises(ValueError, match="Treelite cannot express this model"):
        woodlot.export(isolation[0], tmp_path / "model.tl")


def test_json(isolation, causal, tmp_path):
    def exported(model):
        woodlot.export(model, tmp_path / "model.json")
        return json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)

    assert exported(isolation[0])["threshold"] == -isolation[0].offset_
    assert exported(causal[0])["treatments"] == ["no", "yes"]
