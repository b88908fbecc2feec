"""Small models that between them use every part of the model file, and ways to open one up.

Running this file writes the current version's fixtures. Never replace those of a released version.
"""

import io
import json
import zipfile
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import woodlot
from woodlot.estimators.base import model_of, set_model
from woodlot.model.archive import VERSION
from woodlot.model.ensemble import Candidate

FIXTURES = Path(__file__).parent / "fixtures"

_BOOSTING = {"n_estimators": 4, "max_leaf_nodes": 6, "n_folds": 2, "max_features": 1.0}
_FOREST = {"n_estimators": 4, "max_depth": 4}
SAMPLES = {
    "tree_classifier": ("DecisionTreeClassifier", "size", {"max_depth": 4}),
    "tree_regressor": ("DecisionTreeRegressor", "price", {"max_depth": 4}),
    "forest_classifier": (
        "RandomForestClassifier",
        "size",
        _FOREST | {"warm_start": True, "max_bins": 32, "class_weight": {"large": 2.0}},
    ),
    "forest_regressor": ("RandomForestRegressor", "price", _FOREST | {"oob_score": True}),
    "adaboost_classifier": ("AdaBoostClassifier", "size", {"n_estimators": 6}),
    "adaboost_regressor": ("AdaBoostRegressor", "price", {"n_estimators": 4}),
    "boosting_binary": ("GradientBoostingClassifier", "sold", _BOOSTING),
    "boosting_multiclass": ("GradientBoostingClassifier", "size", _BOOSTING),
    "boosting_textbook": (
        "GradientBoostingClassifier",
        "size",
        {"preset": "textbook", "n_estimators": 2, "warm_start": True, "max_bins": 32},
    ),
    "boosting_regressor": ("GradientBoostingRegressor", "price", _BOOSTING | {"loss": "gamma"}),
    "extra_trees": ("ExtraTreesRegressor", "price", _FOREST),
    "many_classes": ("RandomForestClassifier", "town", {"n_estimators": 2}),
    "ranking": ("GradientBoostingRanker", "stars", _BOOSTING),
    "survival": ("GradientBoostingSurvival", ["sold", "weeks"], _BOOSTING),
    "several_targets": ("RandomForestRegressor", ["price", "weeks"], _FOREST),
    "several_labels": ("GradientBoostingClassifier", ["sold", "is_large"], _BOOSTING),
    "several_quantiles": (
        "GradientBoostingRegressor",
        "price",
        _BOOSTING | {"quantile": [0.2, 0.8]},
    ),
    "text": (
        "GradientBoostingRegressor",
        "price",
        _BOOSTING | {"text_features": ["advert"], "n_folds": 3},
    ),
    "offset": ("GradientBoostingRegressor", "weeks", _BOOSTING | {"loss": "poisson"}),
    "distribution": (
        "GradientBoostingRegressor",
        "price",
        _BOOSTING | {"loss": "lognormal", "learning_rate": 0.7},
    ),
    "later_rows": ("RandomForestRegressor", "price", _FOREST),
    "trend": ("GradientBoostingRegressor", "price", _BOOSTING | {"trend": True}),
    "compact": (
        "GradientBoostingRegressor",
        "price",
        _BOOSTING | {"preset": "compact", "n_estimators": 12, "max_bins": 8},
    ),
    "additive": (
        "GradientBoostingClassifier",
        "sold",
        _BOOSTING | {"preset": "additive", "n_estimators": 12, "learning_rate": 0.5},
    ),
    "calibrated_forest": ("RandomForestClassifier", "size", _FOREST),
    "calibrated_adaboost": ("AdaBoostClassifier", "sold", {"n_estimators": 4}),
    "updated": ("GradientBoostingClassifier", "sold", _BOOSTING),
    "blend": ("GradientBoostingClassifier", "sold", _BOOSTING),
    "isolation": (
        "IsolationForest",
        "price",
        {"n_estimators": 3, "max_samples": 16, "contamination": 0.1},
    ),
    "causal": ("CausalForest", "price", {"n_estimators": 8, "max_depth": 2}),
    "imported": ("HistGradientBoostingRegressor", "price", {"max_iter": 3, "max_depth": 3}),
}
"""Each sample's estimator, target and parameters."""


def table(n_rows=600, seed=0):
    """The features, and a frame of targets."""
    rng = np.random.default_rng(seed)
    town, day, area = (
        rng.integers(40, size=n_rows),
        rng.integers(900, size=n_rows),
        rng.random(n_rows),
    )
    colour = rng.choice(["red", "grün", "青", None], n_rows)
    signal = town % 5 / 2 + 2 * (day % 7 > 4) + 2 * area + (colour == "red")
    price = signal + rng.gamma(2, 0.05 + area / 4)
    features = {
        "town": [f"town {number}" for number in town],
        "listed": [date(2020, 1, 6) + timedelta(int(number)) for number in day],
        "area": pl.Series(np.where(rng.random(n_rows) < 0.1, np.nan, area)).fill_nan(None),
        "colour": colour.tolist(),
        "garden": rng.random(n_rows) < 0.5,
    }
    size = np.array(["small", "medium", "large"])[np.digitize(price, [2.5, 4])]
    targets = {"price": price, "size": size, "sold": price > 3, "is_large": price > 4}
    targets |= {"stars": price.astype(int), "weeks": (30 / price).round(), "town": town}
    return pl.DataFrame(features), pl.DataFrame(targets)


def widened(X):
    """Return the table with the columns that only some samples have."""
    rooms, day = (pl.col("area") * 8).cast(int), pl.col("listed").dt.strftime("%A")
    advert = pl.concat_str("colour", "town", rooms, day, separator=", ", ignore_nulls=True)
    return X.with_columns(advert=advert, exposure=pl.col("area").fill_null(0))


def fit(name, n_jobs=1):
    kind, target, params = SAMPLES[name]
    X, targets = table()
    y, arguments = targets[target], {}
    if name == "imported":
        from sklearn import ensemble

        frame = X.drop("listed").cast({"town": pl.Categorical, "colour": pl.Categorical})
        return woodlot.import_model(getattr(ensemble, kind)(**params).fit(frame.to_pandas(), y))
    if name == "text":
        X = widened(X).select("garden", "advert")
    elif name == "offset":
        X, arguments = widened(X).drop("advert"), {"offset": "exposure"}
    elif name == "later_rows":
        X, y = X.select("listed", "area"), y + X["listed"].rank() / 100
    elif name == "trend":
        X, y, arguments = (
            X.select("listed", "area"),
            y + X["listed"].rank() / 100,
            {"time": "listed"},
        )
    elif name == "causal":
        offer = pl.Series("offer", np.random.default_rng(1).choice(["no", "yes"], len(X)))
        y += (offer == "yes").cast(int) * (1 + 2 * X["garden"].cast(int))
        X, arguments = X.select("area", "colour", "garden", offer), {"treatment": "offer"}
    elif name == "ranking":
        arguments = {"groups": np.arange(len(X)) % 30}
    model = getattr(woodlot, kind)(**params, n_jobs=n_jobs).fit(X, y, **arguments)
    if name == "updated":
        X, targets = table(seed=1)
        X = X.with_columns(pl.col("colour").replace("red", "crimson"))
        model.set_params(warm_start=True, n_estimators=6).fit(X, targets[target])
    elif name.startswith("calibrated"):
        X, targets = table(seed=1)
        model.calibrate(X, targets[target])
    elif name == "blend":
        # A real blend would be too large for a fixture.
        rounds = model.n_estimators_
        shares = [("deep", 0.5, 0.75, rounds - 1), ("wide", 0.6, 0.25, 1), ("slow", np.nan, 0.0, 0)]
        candidates = tuple(Candidate(*share, {"max_leaf_nodes": 8}) for share in shares)
        set_model(model, replace(model_of(model), candidates=candidates))
    return model


def answers(model, X):
    X, fitted = widened(X), model_of(model)
    found = {"predict": model.predict(X), "apply": model.apply(X)}
    if hasattr(model, "predict_proba"):
        found["predict_proba"] = np.asarray(model.predict_proba(X))
    if hasattr(model, "score_samples"):
        found["decision_function"] = model.decision_function(X)
    if fitted.dispersion:
        found["predict_distribution"] = model.predict_distribution(X).std()
    if fitted.has_intervals or fitted.treatments:
        found["predict_interval"] = model.predict_interval(X, 0.5)
    if fitted.task.name == "survival":
        found["predict_survival"] = model.predict_survival(X, [5, 10])
    if len(fitted.fold_models[0].trees.deviation):
        found["predict_quantiles"] = model.predict_quantiles(X, [0.25, 0.75])
    return found


def fixture_rows():
    return pl.read_csv(FIXTURES / "rows.csv", try_parse_dates=True)


def unpack(path):
    """A model file's document and arrays, read without Woodlot."""
    with zipfile.ZipFile(path) as archive:
        arrays = {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        return json.loads(archive.read("woodlot.json")), arrays


def pack(path, document, arrays):
    """Write a valid zip of any contents, without Woodlot."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("woodlot.json", json.dumps(document))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as entry:
                entry.write(array) if isinstance(array, bytes) else np.save(entry, array)
    return path


if __name__ == "__main__":
    folder = FIXTURES / f"version_{VERSION}"
    folder.mkdir(exist_ok=True)
    for name in SAMPLES:
        model = fit(name)
        model.save(folder / f"{name}.woodlot")
        expected = {key: value.tolist() for key, value in answers(model, fixture_rows()).items()}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")
