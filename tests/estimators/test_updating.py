"""A warm start on later batches: new categories and ranges, and every kind of boosted model."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from model import samples
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier

import woodlot

pytestmark = pytest.mark.filterwarnings("ignore:In column .* not seen in training")

STORES = {f"store {k}": k % 5 for k in range(20)}
NEW_STORES = {"north": 20, "south": -20}


def batch(stores, n_rows=600, seed=0, lowest=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"store": random.choice(list(stores), n_rows)})
    X["size"] = lowest + random.random(n_rows)
    return X, X["store"].map(stores) + 3 * X["size"] + random.normal(0, 0.1, n_rows)


def raw_stages(model, X):
    predictor = model._predictor
    return list(predictor.staged_scores(predictor.encode(X)))


def reopened(model, folder):
    model.save(folder / "model.woodlot")
    return woodlot.load(folder / "model.woodlot")


@pytest.fixture(scope="module")
def default_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("default") / "model.woodlot"
    model = woodlot.GradientBoostingRegressor(learning_rate=0.3).fit(*batch(STORES))
    about = woodlot.describe(model)
    assert about.n_fold_models == 5
    assert about.candidates
    assert "mean target" in about.columns[0].derived
    model.save(path)
    return path


@pytest.mark.parametrize("more", ["auto", 60])
def test_the_default_learns_new_categories_and_keeps_its_trees(default_file, more, tmp_path):
    model, (X, y) = woodlot.load(default_file), batch(STORES | NEW_STORES, seed=1)
    before, n_rounds = model.predict(X), model.n_estimators_
    model.set_params(warm_start=True, n_estimators=more if more == "auto" else n_rounds + more)
    model = reopened(model.fit(X, y), tmp_path)
    assert_array_equal(list(model.staged_predict(X))[n_rounds - 1], before)
    probe = pd.DataFrame({"store": [*NEW_STORES, "store 3"], "size": 0.5})
    assert_allclose(model.predict(probe), [21.5, -18.5, 4.5], atol=1)


def test_an_updated_default_is_explained_described_and_exported(default_file, tmp_path):
    X, y = batch(STORES | NEW_STORES, 300, seed=1)
    model = woodlot.load(default_file).set_params(warm_start=True).fit(X, y)
    shap = woodlot.shap_values(model, X[:20])
    assert_allclose(shap.values.sum(axis=1) + shap.base_values, model.predict(X[:20]), atol=1e-6)
    assert "updated once, last on 300 rows" in woodlot.describe(model).summary
    assert np.isnan(model.oof_prediction_).all()
    woodlot.report(model, X, y, path=tmp_path / "report.html")
    assert "updated once" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(ValueError, match="no one table can trace"):
        woodlot.trace(model, X, y)
    with pytest.raises(ValueError, match=r"was updated.*Call calibrate"):
        model.predict_interval(X)
    runtime = pytest.importorskip("onnxruntime")
    woodlot.export(model, tmp_path / "model.onnx")
    inputs = {"store": X[["store"]].to_numpy(object), "size": X[["size"]].to_numpy()}
    found = runtime.InferenceSession(tmp_path / "model.onnx").run(None, inputs)[0]
    assert_allclose(found.ravel(), model.predict(X), atol=1e-3)


@pytest.mark.parametrize("cls", [woodlot.GradientBoostingRegressor, woodlot.RandomForestRegressor])
def test_a_new_range_of_values_gets_splits_of_its_own(cls):
    model = cls(n_estimators=2, warm_start=True).fit(*batch({"a": 0}))
    X, y = batch({"a": 0, "b": 5}, seed=1, lowest=10)
    predicted = model.set_params(n_estimators=80).fit(X, y).predict(X)
    assert np.std(predicted - y) < 0.2


def test_each_fit_has_its_own_cap_on_rounds_unless_one_is_given():
    model = woodlot.GradientBoostingRegressor(warm_start=True, learning_rate=1e-4, max_depth=1)
    counts = [model.fit(*batch(STORES, 100, seed)).n_estimators_ for seed in (0, 1)]
    assert counts == [2000, 4000]
    model.set_params(n_estimators=4003, n_iter_no_change=10)
    with pytest.warns(UserWarning, match="added only 3 rounds"):
        model.fit(*batch(STORES, 100, 2))


def test_a_few_odd_rows_do_not_spoil_the_default(default_file):
    model, (X, y) = woodlot.load(default_file), batch(STORES, 12, seed=3)
    noise = np.random.default_rng(0).normal(0, 3, len(y))
    model.set_params(warm_start=True).fit(X, y + noise)
    assert model.score(*batch(STORES, seed=4)) > 0.7


def test_rows_of_no_weight_bring_no_category():
    model = woodlot.GradientBoostingRegressor(n_estimators=2, warm_start=True).fit(*batch(STORES))
    X, y = batch(STORES | NEW_STORES)
    X.loc[X["store"] == "store 1", "store"] = " STORE 1"
    model.set_params(n_estimators=3).fit(X, y, sample_weight=X["store"] != "south")
    assert woodlot.describe(model).columns[0].categories[20:] == ("north",)


@pytest.mark.parametrize("constraint", [None, {"grade": 1}])
def test_an_ordered_column_learns_categories_unless_it_is_constrained(constraint, tmp_path):
    def graded(codes):
        return pd.DataFrame({"grade": pd.Categorical.from_codes(codes, [*"cba"], ordered=True)})

    first, later = np.arange(60) % 2 * 2, np.arange(60) % 3
    model = woodlot.GradientBoostingRegressor(n_estimators=5, monotonic_cst=constraint)
    model.fit(graded(first), first).set_params(n_estimators=9, warm_start=True)
    [column] = reopened(model.fit(graded(later), later), tmp_path)._model.schema.columns
    in_order = [
        category for _, category in sorted(zip(column.ranks, column.categories, strict=True))
    ]
    assert in_order == (["c", "a"] if constraint else ["c", "b", "a"])


@pytest.mark.parametrize("days", [[60], range(60, 80)], ids=["one day", "many days"])
def test_a_model_with_a_trend_goes_on_by_time(days):
    def sales(stores, days, seed):
        X, y = batch(stores, 400, seed)
        X["day"] = np.resize(days, len(X))
        return X, y + X["day"]

    model = woodlot.GradientBoostingRegressor(trend=True, learning_rate=0.3, blend=None)
    slope = woodlot.describe(model.fit(*sales(STORES, range(60), 0), time="day")).trend
    model.set_params(warm_start=True).fit(*sales(STORES | NEW_STORES, days, 1), time="day")
    assert woodlot.describe(model).trend == slope
    X, y = sales(NEW_STORES, [100], 2)
    assert np.abs(model.predict(X) - y).mean() < 3


SAVED = [
    path
    for path in sorted(samples.FIXTURES.glob("version_*/*.woodlot"))
    # An additive model merges its new rounds, and has its own test.
    if "GradientBoosting" in samples.SAMPLES[path.stem][0] and path.stem != "additive"
]


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_saved_model_goes_on_from_its_own_scores(path, tmp_path):
    model, (X, targets) = woodlot.load(path), samples.table(300, seed=1)
    X = samples.widened(X).with_columns(pl.col("town").replace("town 7", "new town"))
    y = targets[samples.SAMPLES[path.stem][1]]
    arguments = {"ranking": {"groups": np.arange(300) % 30}, "offset": {"offset": "exposure"}}
    arguments["trend"] = {"time": "listed"}
    before, n_rounds = raw_stages(model, X), model.n_estimators_
    model.set_params(warm_start=True, n_estimators=n_rounds + 5, n_iter_no_change=None)
    model = reopened(model.fit(X, y, **arguments.get(path.stem, {})), tmp_path)
    after = raw_stages(model, X)
    assert len(after) == n_rounds + 5
    assert_array_equal(after[:n_rounds], before)
    assert model.train_loss_[-1] < model.train_loss_[-5]


def lightgbm_model(X, y, **params):
    lightgbm = pytest.importorskip("lightgbm")
    return lightgbm.LGBMRegressor(n_estimators=30, verbose=-1, n_jobs=1, **params).fit(X, y)


def test_a_model_from_lightgbm_learns_new_categories(tmp_path):
    X, y = batch(STORES)
    source = lightgbm_model(X.astype({"store": "category"}), y)
    X, y = batch(STORES | NEW_STORES, seed=1)
    X = X.astype({"store": "category"})
    model = woodlot.import_model(source).set_params(warm_start=True, n_estimators=130)
    model = reopened(model.fit(X, y), tmp_path)
    assert_allclose(list(model.staged_predict(X))[29], source.predict(X), atol=1e-12)
    assert model.score(X, y) > 0.99
    assert "imported from LightGBM and updated once" in woodlot.describe(model).summary


def test_a_model_of_bare_codes_learns_new_ones():
    codes, y = np.arange(600)[:, None] % 6, np.resize([0, 1, 2, 0, 9, -9], 600)
    lightgbm, is_old = pytest.importorskip("lightgbm"), codes[:, 0] < 4
    rows = lightgbm.Dataset(codes[is_old], y[is_old], categorical_feature=[0])
    source = lightgbm.train({"verbose": -1, "num_threads": 1}, rows, 20)
    model = woodlot.import_model(source).set_params(warm_start=True, n_estimators=120).fit(codes, y)
    assert_allclose(list(model.staged_predict(codes))[19], source.predict(codes), atol=1e-12)
    assert_allclose(model.predict(codes), y, atol=0.05)


def test_an_imported_classifier_keeps_a_tree_for_each_class():
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = X.argmax(axis=1)
    source = HistGradientBoostingClassifier(max_iter=3).fit(X[:200], y[:200])
    model = woodlot.import_model(source).set_params(warm_start=True, n_estimators="auto")
    model.fit(X[200:400], y[200:400])
    assert_allclose(list(model.staged_predict_proba(X))[2], source.predict_proba(X))
    assert model.score(X[400:], y[400:]) > source.score(X[400:], y[400:])


def test_an_imported_models_loss_is_kept_or_its_change_is_told():
    X = np.random.default_rng(0).normal(size=(200, 2))
    source = GradientBoostingRegressor(n_estimators=3).fit(X, X[:, 0] ** 2)
    model = woodlot.import_model(source).set_params(warm_start=True, n_estimators=40)
    with pytest.raises(ValueError, match="whose link is 'exp'"):
        model.set_params(loss="poisson").fit(X, X[:, 0] ** 2)
    model = woodlot.import_model(lightgbm_model(X, X[:, 0], objective="fair"))
    with pytest.warns(UserWarning, match="new trees use loss='squared_error'"):
        model.set_params(warm_start=True, n_estimators=40).fit(X, X[:, 0])
