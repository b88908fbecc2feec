"""Ranking, survival, and several targets, labels or quantiles, in each format."""

import json

import numpy as np
import polars as pl
import pytest
import treelite
from numpy.testing import assert_allclose, assert_array_equal

import woodlot

BOOSTING = {"n_estimators": 5, "n_folds": 2, "max_leaf_nodes": 6}
FOREST = {"n_estimators": 3, "max_depth": 4}
MODELS = {
    "ranking": ("GradientBoostingRanker", BOOSTING),
    "survival": ("GradientBoostingSurvival", BOOSTING),
    "quantiles": (
        "GradientBoostingRegressor",
        BOOSTING | {"quantile": [0.45, 0.5, 0.55], "learning_rate": 1},
    ),
    "targets": ("GradientBoostingRegressor", BOOSTING),
    "targets by a forest": ("RandomForestRegressor", FOREST),
    "labels": ("GradientBoostingClassifier", BOOSTING),
    "labels by a tree": ("DecisionTreeClassifier", {"max_depth": 4}),
}


def fit(name, X, signal, **arguments):
    kind, params = MODELS[name]
    rows = np.arange(len(signal))
    y = {
        "ranking": np.digitize(signal, [3, 5]),
        "survival": pl.DataFrame({"event": rows % 4 > 0, "time": np.exp(-signal / 4).round(2)}),
        "quantiles": signal,
        "targets": pl.DataFrame({"a": signal, "b": signal**2}),
        "labels": np.c_[signal > 4, signal % 2 > 1, signal < 3],
    }[name.split()[0]]
    arguments |= {"groups": rows % 20} if name == "ranking" else {}
    return getattr(woodlot, kind)(**params, n_jobs=1).fit(X, y, **arguments)


def chances(model, X):
    return np.column_stack([label[:, 1] for label in model.predict_proba(X)])


@pytest.mark.parametrize("name", MODELS)
def test_onnx(name, mixed, session_of, run):
    X, signal, new = mixed
    model = fit(name, X, signal)
    session = session_of(model)
    outputs = run(session, new)
    if name.startswith("labels"):
        assert_array_equal(outputs[0], model.predict(new), strict=True)
        assert_allclose(outputs[1], chances(model, new), atol=1e-12)
    else:
        assert_allclose(outputs[0], model.predict(new), atol=1e-12, strict=True)
    if name.startswith("targets"):
        assert json.loads(session.get_modelmeta().custom_metadata_map["targets"]) == ["a", "b"]
    assert all(len(output) == 0 for output in run(session, new[:0]))


@pytest.mark.parametrize("name", MODELS)
def test_sql_and_c(name, mixed, runtime):
    X, signal, new = mixed
    model = fit(name, X, signal)
    result = runtime.predict(model, new)
    if name.startswith("labels"):
        assert_array_equal(result.select("^prediction_.*$").cast(bool), model.predict(new))
        assert_allclose(result.select("^probability_.*$"), chances(model, new), atol=1e-12)
    else:
        assert_allclose(result.to_numpy().squeeze(), model.predict(new), atol=1e-12, strict=True)
    if name.startswith("targets"):
        assert result.columns == ["prediction_a", "prediction_b"]


@pytest.mark.parametrize("column", ["size", "times"])
@pytest.mark.filterwarnings("ignore:A column is called 'times'")
def test_survival_curves(column, mixed, session_of):
    X, signal, new = mixed
    X, new = (table.select(pl.col("size").alias(column)) for table in (X, new))
    model, times = fit("survival", X, signal), np.array([0.35, 0, 0.2, 0.3501, 99])
    feed = {column: new.to_numpy(), "times_" if column == "times" else "times": times}
    [curves] = session_of(model).run(["survival"], feed)
    assert_allclose(curves, model.predict_survival(new, times), atol=1e-12)
    assert 0 < curves[:, 0].min() < curves[:, 0].max() < 1


def test_quantiles_share_one_offset(mixed, session_of, run, runtime):
    X, signal, new = (
        table if k == 1 else table.with_columns(shift=pl.int_range(300) / 99)
        for k, table in enumerate(mixed)
    )
    model = fit("quantiles", X, signal, offset="shift")
    assert_allclose(run(session_of(model), new)[0], model.predict(new), atol=1e-12)
    assert_allclose(runtime.predict(model, new), model.predict(new), atol=1e-12)
    unknown = runtime.predict(model, new[:1].with_columns(shift=np.nan))
    assert np.isnan(unknown.cast(float).to_numpy()).all()


@pytest.mark.parametrize("name", MODELS)
def test_treelite(name, mixed, tmp_path):
    X, new = (mixed[k].select("size", "flag").cast(float).to_numpy() for k in (0, 2))
    model, path = fit(name, X, mixed[1]), tmp_path / "m.tl"
    if name == "quantiles":
        with pytest.raises(ValueError, match="several quantiles from crossing"):
            woodlot.export(model, path)
        return
    woodlot.export(model, path)
    theirs = treelite.gtil.predict(treelite.Model.deserialize(path), new, nthread=1).squeeze()
    assert_allclose(
        theirs, chances(model, new) if "labels" in name else model.predict(new), atol=1e-12
    )


@pytest.mark.parametrize("suffix", ["onnx", "tl", "sql", "c"])
def test_free_text_is_refused_by_name(suffix, tmp_path):
    X = pl.DataFrame({"review": ["fresh bread", "stale bread", "stale cake", "fresh cake"]})
    model = woodlot.DecisionTreeRegressor(text_features=["review"]).fit(X, [1, 0, 0, 1])
    with pytest.raises(ValueError, match="column 'review' as free text"):
        woodlot.export(model, tmp_path / f"m.{suffix}")
