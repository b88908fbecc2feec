"""An imported model does what any other does, and invents nothing about its training."""

import pickle

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree

import woodlot

SMALL = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1}
SOURCES = {
    "LightGBM": (lgb.LGBMRegressor(**SMALL, verbose=-1), "X", "number"),
    "LightGBM with a loss of its own": (
        lgb.LGBMRegressor(**SMALL, objective="fair", verbose=-1),
        "X",
        "number",
    ),
    "XGBoost": (xgb.XGBClassifier(**SMALL, enable_categorical=True), "X", "classes"),
    "XGBoost with codes": (
        xgb.XGBRegressor(**SMALL, enable_categorical=True, feature_types=[*"qcqccq"]),
        "array",
        "number",
    ),
    "XGBoost with several targets": (xgb.XGBRegressor(**SMALL), "array", "numbers"),
    "scikit-learn forest": (ensemble.RandomForestRegressor(**SMALL), "array", "number"),
    "scikit-learn tree": (tree.DecisionTreeClassifier(max_depth=3), "array", "binary"),
    "scikit-learn AdaBoost": (ensemble.AdaBoostClassifier(n_estimators=3), "filled", "binary"),
}


def imported(name, data):
    source, form, target = SOURCES[name]
    X = np.nan_to_num(data.array) if form == "filled" else getattr(data, form)
    model = woodlot.import_model(source.fit(X, data.y[target])).set_params(n_jobs=1)
    return model, X[:200], data.y[target][:200]


@pytest.mark.parametrize("name", SOURCES)
def test_it_is_described_scored_explained_and_pickled(name, data):
    model, X, y = imported(name, data)
    assert f"imported from {name.split()[0]}" in str(woodlot.describe(model))
    result = woodlot.evaluate(model, X, y)
    gain = result.baseline[result.loss] - result.metrics[result.loss]
    assert 0 < (-gain if result.greater_is_better else gain) < np.inf
    assert "nan" not in str(result).lower()
    assert str(woodlot.explain(model, X[:1]))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("name", ["LightGBM", "XGBoost", "scikit-learn forest"])
def test_its_report_says_where_it_came_from(name, data, tmp_path):
    model, X, y = imported(name, data)
    woodlot.report(model, X, y, path=tmp_path / "report.html")
    assert f"mported from {name.split()[0]}" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", SOURCES)
def test_it_is_exported(name, data, tmp_path):
    """An export checks itself against the model's own predictions."""
    model, _, _ = imported(name, data)
    suffixes = ["onnx"] if SOURCES[name][1] == "X" else ["onnx", "tl"]
    for suffix in suffixes:
        woodlot.export(model, tmp_path / f"model.{suffix}")
    assert sorted(path.suffix[1:] for path in tmp_path.iterdir()) == suffixes


def test_the_baseline_is_that_of_the_rows_in_hand(data):
    model, X, y = imported("LightGBM", data)
    assert_allclose(woodlot.evaluate(model, X, y).baseline["rmse"], y.std())


def test_intervals_come_only_from_calibration(data):
    model, X, _ = imported("LightGBM", data)
    with pytest.raises(ValueError, match=r"imported.* calibrate"):
        model.predict_interval(X)
    y = data.y["number"]
    low, high = model.calibrate(data.X[:300], y[:300]).predict_interval(data.X[300:], 0.8).T
    assert 0.7 < np.mean((low <= y[300:]) & (y[300:] <= high)) < 0.9


def test_what_needs_its_training_is_refused(data):
    model, X, y = imported("scikit-learn forest", data)
    with pytest.raises(ValueError, match="imported from scikit-learn"):
        woodlot.trace(model, X, y)
    with pytest.raises(ValueError, match="scikit-learn does not keep"):
        model.predict_quantiles(X, 0.5)
    with pytest.raises(ValueError, match="warm_start cannot add to a forest imported"):
        model.set_params(warm_start=True, n_estimators=9).fit(X, y)
    assert "imported" not in str(woodlot.describe(model.set_params(warm_start=False).fit(X, y)))
