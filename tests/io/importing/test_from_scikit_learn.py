"""An imported model predicts as scikit-learn does, or is refused by name."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import woodlot
from woodlot.io.importing.foreign_trees import float32_threshold


def make(family, target, **params):
    name = family + ("Regressor" if target.startswith("number") else "Classifier")
    if family.endswith("Tree"):
        return getattr(tree, name)(random_state=0, **params)
    rounds = "max_iter" if family.startswith("Hist") else "n_estimators"
    return getattr(ensemble, name)(random_state=0, **{rounds: 5} | params)


@pytest.mark.parametrize("target", ["number", "numbers", "binary", "classes", "labels"])
@pytest.mark.parametrize("family", ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"])
def test_trees_and_forests(family, target, data, assert_agrees):
    source = make(family, target).fit(data.array, data.y[target])
    model = assert_agrees(source, data.new_array)
    assert type(model).__name__ == type(source).__name__ or family == "ExtraTree"
    assert_allclose(model.feature_importances_, source.feature_importances_, atol=1e-6)


@pytest.mark.parametrize(
    ("family", "target", "params"),
    [
        *[
            ("GradientBoosting", "number", {"loss": loss})
            for loss in ("squared_error", "absolute_error", "huber", "quantile")
        ],
        ("GradientBoosting", "number", {"init": "zero"}),
        ("GradientBoosting", "binary", {}),
        ("GradientBoosting", "binary", {"loss": "exponential"}),
        ("GradientBoosting", "classes", {"subsample": 0.5}),
        *[("AdaBoost", target, {}) for target in ("number", "binary", "classes")],
        ("AdaBoost", "classes", {"estimator": tree.DecisionTreeClassifier()}),
    ],
)
def test_boosting_without_missing_values(family, target, params, data, assert_agrees):
    source = make(family, target, **params).fit(np.nan_to_num(data.array), data.y[target])
    assert_agrees(source, np.nan_to_num(data.new_array))


@pytest.mark.parametrize(
    ("target", "params"),
    [
        *[("number", {"loss": loss}) for loss in ("squared_error", "poisson", "gamma")],
        ("number", {"loss": "quantile", "quantile": 0.3}),
        ("number", {"early_stopping": True, "learning_rate": 1, "max_iter": 30}),
        ("binary", {}),
        ("classes", {}),
    ],
)
def test_histogram_boosting(target, params, data, assert_agrees):
    y = data.y[target] if target == "number" else np.array([*"abc"])[data.y[target]]
    model = assert_agrees(
        make("HistGradientBoosting", target, **params).fit(data.X, y), data.unseen
    )
    assert list(model.feature_names_in_) == list(data.X)


@pytest.mark.parametrize("categorical", [None, [1, 4]])
def test_histogram_boosting_on_an_array(categorical, data, assert_agrees):
    source = make("HistGradientBoosting", "number", categorical_features=categorical)
    new = data.new_array.copy()
    new[:2, 1] = -1, 99
    assert_agrees(source.fit(data.array, data.y["number"]), new)


def test_values_beside_the_thresholds(data, assert_agrees, around):
    X = data.array[:, [0, 2]]
    source = make("ExtraTree", "number", max_depth=6).fit(X, data.y["number"])
    assert_agrees(source, around(X, source.tree_.threshold[np.isfinite(source.tree_.threshold)]))


def test_a_float32_threshold_is_the_last_float64_on_its_side():
    rng, info = np.random.default_rng(0), np.finfo(np.float32)
    spread = rng.normal(size=500) * 10.0 ** rng.integers(-50, 37, 500)
    edges = np.array([0, 1, info.max, info.smallest_subnormal, 1e300], float)
    thresholds = np.r_[spread, spread.astype(np.float32), edges, -edges, -np.inf]
    found = float32_threshold(thresholds)
    with np.errstate(over="ignore"):
        assert (found.astype(np.float32) <= thresholds).all()
        assert (np.nextafter(found, np.inf).astype(np.float32) > thresholds).all()
    assert_array_equal(float32_threshold(np.array([np.inf])), np.inf)


@pytest.mark.parametrize(
    ("family", "target", "params", "message"),
    [
        ("GradientBoosting", "number", {"init": LinearRegression()}, "init=LinearRegression"),
        ("AdaBoost", "number", {"estimator": LinearRegression()}, "LinearRegression, not a tree"),
        ("RandomForest", "labels", {}, "same two classes"),
    ],
)
def test_a_refusal_names_the_cause(family, target, params, message, data):
    source = make(family, target, **params).fit(
        np.nan_to_num(data.array), data.y[target].cumsum(0) % 3
    )
    with pytest.raises(ValueError, match=f"cannot import this {family}.*{message}"):
        woodlot.import_model(source)


def test_only_a_fitted_model_of_trees_is_taken():
    with pytest.raises(NotFittedError):
        woodlot.import_model(make("RandomForest", "number"))
    with pytest.raises(TypeError, match="import_model takes"):
        woodlot.import_model(woodlot.DecisionTreeRegressor().fit([[0], [1]], [0, 1]))
    with pytest.raises(TypeError, match="not Pipeline"):
        woodlot.import_model(make_pipeline(make("RandomForest", "number")))


def towns(names):
    return pl.DataFrame({"town": pl.Series(names, dtype=pl.Categorical)})


def test_a_null_of_polars_is_not_an_unseen_category(assert_agrees, tmp_path):
    names = ["Ayr", "Ayr", "Bath", None] * 50
    source = make("HistGradientBoosting", "number").fit(towns(names), [0, 0, 1, 5] * 50)
    later = towns(["Ayr", "Bath", None, "Cork"])
    assert len(set(source.predict(later[2:]))) == 2
    model = assert_agrees(source, later)
    woodlot.export(model, tmp_path / "model.onnx")  # It checks itself on an unseen category.


def test_none_beside_nan_is_refused():
    X = np.array([["Ayr"], [None], [np.nan]] * 30, object)
    source = make("HistGradientBoosting", "number", categorical_features=[0])
    with pytest.raises(ValueError, match="tells None from NaN in column 'x0'"):
        woodlot.import_model(source.fit(X, [0, 1, 2] * 30))
