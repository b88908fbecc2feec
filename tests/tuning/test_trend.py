"""A straight line in time, against linear models that scikit-learn fits, and through every tool."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, QuantileRegressor, TweedieRegressor
from tuning.samples import DAY, NEW_YEAR, rmse

import woodlot
from woodlot.cli import main

N_DAYS = 400
PAST, LATER = slice(600), slice(600, None)
QUICK = {"trend": True, "n_estimators": 8, "learning_rate": 0.3, "max_leaf_nodes": 4}
NO_TREES = {"trend": True, "n_estimators": 1, "learning_rate": 1e-12}


def growing():
    """Return two rows a day, whose positive target grows by 0.05 a day."""
    rng, days = np.random.default_rng(0), np.repeat(np.arange(N_DAYS), 2)
    X = pd.DataFrame({"day": NEW_YEAR + days * DAY, "size": rng.normal(size=len(days))})
    return X, 10 + 0.05 * days + X["size"].to_numpy() + rng.gamma(2, 0.5, len(days)), days


X, Y, DAYS = growing()
WEIGHTS = np.random.default_rng(1).integers(0, 4, len(Y)).astype(float)


def fitted(X=X, y=Y, params=QUICK, **arguments):
    arguments = {"time": "day"} | arguments
    return woodlot.GradientBoostingRegressor(**params).fit(X[PAST], y[PAST], **arguments)


@pytest.fixture(scope="module")
def model():
    return fitted(params={"trend": True, "learning_rate": 0.2, "n_iter_no_change": 10})


def tweedie(power):
    return TweedieRegressor(power=power, link="log", alpha=0, solver="newton-cholesky", tol=1e-10)


@pytest.mark.parametrize(
    ("params", "line"),
    [
        ({}, LinearRegression()),
        ({"loss": "absolute_error"}, QuantileRegressor(alpha=0)),
        ({"loss": "huber"}, QuantileRegressor(alpha=0)),
        ({"loss": "quantile", "quantile": 0.8}, QuantileRegressor(quantile=0.8, alpha=0)),
        ({"loss": "poisson"}, tweedie(1)),
        ({"loss": "tweedie", "power": 1.3}, tweedie(1.3)),
        ({"loss": "gamma"}, tweedie(2)),
    ],
    ids=lambda value: value.get("loss", "squared_error") if isinstance(value, dict) else "",
)
def test_the_line_has_the_least_weighted_loss(params, line):
    model = fitted(params=NO_TREES | params | {"preset": "textbook"}, sample_weight=WEIGHTS[PAST])
    line.fit(DAYS[PAST, None] / 100, Y[PAST], sample_weight=WEIGHTS[PAST])
    assert_allclose(model.predict(X), line.predict(DAYS[:, None] / 100), rtol=1e-5)


def test_the_median_line_of_a_target_with_many_ties():
    y = np.random.default_rng(2).poisson(1 + DAYS / 100)
    model = fitted(y=y, params=NO_TREES | {"loss": "absolute_error"})
    line = QuantileRegressor(alpha=0).fit(DAYS[PAST, None], y[PAST])
    ours, best = model.predict(X[PAST]), line.predict(DAYS[PAST, None])
    assert np.abs(y[PAST] - ours).mean() == pytest.approx(np.abs(y[PAST] - best).mean(), rel=1e-5)


def test_each_target_and_each_quantile_has_its_own_line():
    both, offset = np.c_[Y, -3 * Y], np.c_[0.01 * DAYS, np.zeros(len(Y))]
    slope = np.polyfit(DAYS[PAST], Y[PAST], 1)[0]
    slopes = woodlot.describe(fitted(y=both, offset=offset[PAST])).trend
    assert_allclose(slopes, [slope - 0.01, -3 * slope], rtol=1e-6)

    fanning = DAYS * np.random.default_rng(3).random(len(Y))
    slopes = woodlot.describe(fitted(y=fanning, params=QUICK | {"quantile": [0.2, 0.8]})).trend
    assert_allclose(slopes, [0.2, 0.8], atol=0.06)


def test_an_exposure_that_grows_is_no_trend():
    exposure = 1.0 + DAYS
    model = fitted(
        y=3 * exposure, params=QUICK | {"loss": "poisson"}, offset=np.log(exposure[PAST])
    )
    assert_allclose(model.predict(X, offset=np.log(exposure)), 3 * exposure, rtol=1e-5)


def test_later_rows_follow_the_growth(model):
    flat = fitted(params={"learning_rate": 0.2, "n_iter_no_change": 10})
    assert rmse(model, X[LATER], Y[LATER]) < 0.9 < 2.5 < rmse(flat, X[LATER], Y[LATER])
    assert model.validation_loss_[-1] < 1


@pytest.mark.parametrize(
    "times",
    [DAYS, DAYS / 365 + 2024, DAYS * DAY, X["day"].dt.strftime("%d/%m/%Y")],
    ids=["whole numbers", "years", "durations", "text"],
)
def test_any_kind_of_time_gives_the_same_line(times):
    other = X.assign(day=times)
    found, expected = fitted(other, params=NO_TREES), fitted(params=NO_TREES)
    assert_allclose(found.predict(other), expected.predict(X), rtol=1e-6)


def test_a_missing_time_counts_as_the_mean_time():
    model = fitted(X.assign(day=DAYS), params=NO_TREES)
    assert_allclose(model.predict(X[:2].assign(day=[np.nan, np.inf])), Y[PAST].mean())


def test_a_fold_models_line_does_not_see_its_validation_rows():
    y = np.where(DAYS < 200, 0.1 * DAYS, 500)
    splits = [(np.arange(400), np.arange(400, 600))]
    model = fitted(y=y, params=NO_TREES | {"cv": splits})
    assert_allclose(model.predict(X), 0.1 * DAYS, atol=1e-5)


def test_validation_rows_follow_the_line():
    undated = X[LATER].assign(day=X["day"].mask(DAYS == 350))
    model = fitted(X_val=undated, y_val=Y[LATER])
    assert model.validation_loss_[-1] == pytest.approx(rmse(model, undated, Y[LATER]) ** 2)
    assert model.train_loss_[-1] == pytest.approx(rmse(model, X[PAST], Y[PAST]) ** 2)


def test_counts_that_begin_late_give_finite_predictions_with_the_right_total():
    y = np.where(DAYS < 290, 0, 5)
    model = fitted(y=y, params={"trend": True, "loss": "poisson", "n_iter_no_change": 5})
    assert np.isfinite(model.predict_interval(X)).all()
    assert model.predict(X[PAST]).sum() == pytest.approx(y[PAST].sum(), rel=1e-6)


def test_the_zeros_before_a_launch_are_not_taken_for_a_season():
    days = np.arange(600)
    y = np.where(days > 420, np.random.default_rng(0).poisson(20, 600), 0)
    model = woodlot.GradientBoostingRegressor(loss="poisson")
    model.fit(pd.DataFrame({"day": NEW_YEAR + days * DAY}), y, time="day")
    later = model.predict(pd.DataFrame({"day": NEW_YEAR + np.arange(600, 750) * DAY}))
    assert later.mean() == pytest.approx(20, abs=4)


def test_intervals_grow_with_a_trend_that_multiplies():
    rng, days = np.random.default_rng(5), np.arange(1200)
    X = pd.DataFrame({"day": days, "size": rng.normal(size=len(days))})
    y = np.exp(0.005 * days) * rng.gamma(10, 0.1, len(days))
    model = fitted(X, y, {"trend": True, "loss": "gamma", "n_iter_no_change": 5})
    lower, upper = model.predict_interval(X[900:]).T
    assert np.mean((lower <= y[900:]) & (y[900:] <= upper)) > 0.85
    # The noise alone needs a width of 1.03 times the mean.
    assert np.median((upper - lower) / model.predict(X[900:])) < 2.5


def test_many_series_with_target_encoding():
    shop = np.random.default_rng(4).integers(20, size=len(Y))
    shops, y = X.assign(shop=[f"shop {k}" for k in shop]), Y + shop
    model = fitted(shops, y, {"trend": True, "learning_rate": 0.2, "n_iter_no_change": 10})
    assert rmse(model, shops[LATER], y[LATER]) < 1.5


def test_a_warm_start_keeps_the_line():
    params = QUICK | {"warm_start": True}
    model = fitted(params=params | {"n_estimators": 3}).set_params(n_estimators=8)
    with pytest.raises(ValueError, match="cannot change the time"):
        model.fit(X[PAST], Y[PAST], time="size")
    model.fit(X[PAST], Y[PAST], time="day")
    assert_allclose(model.predict(X), fitted(params=params).predict(X))
    with pytest.raises(ValueError, match="cannot change trend"):
        model.set_params(trend=False, n_estimators=9).fit(X[PAST], Y[PAST], time="day")


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({}, {"time": None}, "time is not given"),
        ({}, {"time": DAYS[PAST]}, "time is an array"),
        ({}, {"groups": "day"}, "cannot also be a category, the groups"),
        ({"categorical_features": ["day"]}, {}, "cannot also be a category"),
        ({"monotonic_cst": {"day": 1}}, {}, "monotonic_cst on the time"),
        ({"loss": lambda y, score: (score - y, y * 0 + 1)}, {}, "built-in losses"),
    ],
)
def test_what_cannot_have_a_trend_is_refused(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted(X.assign(day=DAYS), params=QUICK | params, **arguments)


@pytest.mark.parametrize("times", [np.zeros(len(Y)), np.where(DAYS == 3, np.inf, DAYS)])
def test_times_that_give_no_line_are_refused(times):
    with pytest.raises(ValueError, match="time"):
        fitted(X.assign(day=times))


def test_it_is_saved_and_described(model, tmp_path):
    model.save(tmp_path / "m.woodlot")
    loaded = woodlot.load(tmp_path / "m.woodlot")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert woodlot.describe(loaded).trend == pytest.approx([0.05], rel=0.05)
    assert "for each day of day" in str(woodlot.describe(loaded))


def test_one_row_and_the_last_stage_agree_with_predict(model):
    *_, last = model.staged_predict(X)
    assert_allclose(last, model.predict(X))
    assert model.predict(X[-1:])[0] == model.predict(X)[-1]


def test_it_belongs_to_the_time_column_though_no_tree_splits_on_it():
    model = fitted(X.assign(day=DAYS), 2.0 * DAYS, NO_TREES | {"min_samples_leaf": 600})
    rows, y = X.assign(day=DAYS), 2.0 * DAYS
    expected = np.c_[y - y[PAST].mean(), np.zeros(len(y))]
    assert_allclose(woodlot.shap_values(model, rows).values, expected, atol=1e-3)
    assert_allclose(model.feature_importances_, [1, 0], atol=1e-9)
    assert woodlot.importance(model, rows, y).values[0] > 100
    dependence = woodlot.partial_dependence(model, rows, "day")
    assert_allclose(dependence.average, 2 * np.array(dependence.grid), atol=1e-3)
    assert_allclose(woodlot.partial_dependence(model, rows, "size").average, y.mean(), rtol=1e-6)


@pytest.mark.parametrize("interactions", [False, True])
def test_shap_values_add_up(interactions):
    model = fitted(params=QUICK | {"loss": "gamma"})
    shap = woodlot.shap_values(model, X, interactions=interactions)
    total = shap.base_values + shap.values.reshape(len(X), -1).sum(axis=1)
    assert_allclose(total, np.log(model.predict(X)), rtol=1e-6)


def test_an_explanation_adds_up(model):
    explanation = woodlot.explain(model, X[-1:])
    trees = sum(path.weight * path.value[0] for path in explanation.paths)
    trees /= woodlot.describe(model).n_fold_models
    assert explanation.base + explanation.trend + trees == pytest.approx(model.predict(X[-1:]))
    assert "(the trend in day)" in str(explanation)


def test_a_trace_starts_from_the_line(model):
    traced = woodlot.trace(model, X[PAST], Y[PAST], rounds=1, rows=3)
    line = np.polyval(np.polyfit(DAYS[PAST], Y[PAST], 1), DAYS[:3])
    assert_allclose(traced.rounds[0].columns["score"][:3], line, rtol=1e-6)
    assert "plus the trend in day" in str(traced)


def test_the_report_says_so(model, tmp_path):
    woodlot.report(model, X[LATER], Y[LATER], tmp_path / "report.html")
    assert "It has a trend" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("params", [{}, {"loss": "poisson"}, {"quantile": [0.2, 0.8]}], ids=str)
@pytest.mark.parametrize("times", [X["day"], DAYS], ids=["dates", "numbers"])
def test_onnx_follows_the_line(params, times, tmp_path):
    rows = X.assign(day=times)
    model = fitted(rows, params=QUICK | params)
    woodlot.export(model, tmp_path / "m.onnx")
    import onnxruntime

    day = rows[["day"]].to_numpy()
    day = day.astype("M8[us]").view(np.int64) if day.dtype.kind == "M" else day.astype(float)
    feed = {"day": day, "size": rows[["size"]].to_numpy()}
    [found] = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feed)
    assert_allclose(found.ravel(), model.predict(rows).ravel())


def test_treelite_refuses_it(model, tmp_path):
    with pytest.raises(ValueError, match="the model has a trend"):
        woodlot.export(model, tmp_path / "m.tl")


def test_the_command_line_gives_the_same_model(tmp_path, capsys):
    X[PAST].assign(sold=Y[PAST]).to_parquet(tmp_path / "sales.parquet")
    command = ["train", str(tmp_path / "sales.parquet"), "--target", "sold", "--trend"]
    assert main(command)
    assert "--trend needs --time" in capsys.readouterr().err
    flags = ["--time", "day", "--set", "n_estimators=8", "--out", str(tmp_path / "m.woodlot")]
    assert not main([*command, *flags])
    expected = fitted(params={"trend": True, "n_estimators": 8}).predict(X)
    assert_array_equal(woodlot.load(tmp_path / "m.woodlot").predict(X), expected)


def shops(starts):
    """Return a large, a middling and a small shop's rows, each from its first day."""
    days = np.concatenate([np.arange(start, 200) for start in starts])
    shop = np.repeat([0, 1, 2], [200 - start for start in starts])
    noise = np.random.default_rng(0).gamma(400, 1 / 400, len(days))
    y = np.array([300, 200, 20])[shop] * np.exp(0.002 * days) * noise
    return pd.DataFrame({"day": days, "shop": np.array(["a", "b", "c"])[shop]}), y


def slope_of(table, y, loss="squared_error", **arguments):
    model = woodlot.GradientBoostingRegressor(**NO_TREES, preset="textbook", loss=loss)
    return woodlot.describe(model.fit(table, y, time="day", **arguments)).trend[0]


@pytest.mark.parametrize("groups", [None, "shop"])
@pytest.mark.parametrize(
    ("loss", "line"), [("squared_error", LinearRegression()), ("poisson", tweedie(1))]
)
def test_a_series_that_begins_late_does_not_tilt_the_line(loss, line, groups):
    table, y = shops([0, 30, 120])
    weights = 1 + WEIGHTS[: len(y)]
    line.fit(pd.get_dummies(table, drop_first=True), y, sample_weight=weights)
    slope = slope_of(table, y, loss, groups=groups, sample_weight=weights)
    assert slope == pytest.approx(line.coef_[0], rel=1e-5)
    assert slope_of(table[["day"]], y, loss) < 0 < slope


@pytest.mark.parametrize("loss", ["squared_error", "gamma"])
def test_series_of_the_same_dates_have_the_line_of_all_their_rows(loss):
    table, y = shops([0, 0, 0])
    assert slope_of(table, y, loss) == pytest.approx(slope_of(table[["day"]], y, loss), rel=1e-5)


@pytest.mark.parametrize("starts", [[0, 0, 0], [0, 30, 120]], ids=str)
@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_a_median_line_is_that_within_the_series(loss, starts):
    table, y = shops(starts)
    line = QuantileRegressor(alpha=0).fit(pd.get_dummies(table, drop_first=True), y)
    assert slope_of(table, y, loss) == pytest.approx(line.coef_[0], rel=0.05)


@pytest.mark.parametrize("params", [{}, {"quantile": [0.1, 0.5, 0.9]}], ids=str)
@pytest.mark.parametrize("slope", [0.1, 5.0])
def test_a_product_that_reaches_each_shop_on_another_day_does_not_tilt_the_line(slope, params):
    rng = np.random.default_rng(2)
    shop, product, day = np.indices((5, 6, 100)).reshape(3, -1)
    levels = 100 * np.outer(rng.lognormal(0, 0.7, 5), rng.lognormal(0, 0.7, 6))
    y = levels[shop, product] + slope * day + rng.normal(size=len(day))
    table = pd.DataFrame({"day": day, "shop": shop.astype(str), "product": product.astype(str)})
    is_sold = day >= rng.integers(60, size=(5, 6))[shop, product]
    model = woodlot.GradientBoostingRegressor(
        **NO_TREES, **params, categorical_features=["shop", "product"]
    )
    model.fit(table[is_sold], y[is_sold], time="day")
    assert_allclose(woodlot.describe(model).trend, slope, atol=0.01)


def test_shops_that_grow_at_different_rates_do_not_make_series_of_their_seasons():
    shop, day = np.indices((3, 300)).reshape(2, -1)
    table = pd.DataFrame({"day": day, "shop": np.array([*"abc"])[shop]})
    table["year"] = pd.Categorical(day // 150)
    y = 500 * shop + shop * day + day % 150
    assert slope_of(table, y) == pytest.approx(np.polyfit(day, y, 1)[0], rel=1e-5)


def test_periods_and_categories_of_one_day_are_not_series():
    table, y = shops([0, 0, 0])
    visit = (table["shop"] + table["day"].astype(str)).astype("category")
    table = table[["day"]].assign(period=(table["day"] // 50).astype("category"), visit=visit)
    table, y = pd.concat([table, table]), np.tile(y + table["day"].to_numpy() % 50, 2)
    assert slope_of(table, y) == pytest.approx(np.polyfit(table["day"], y, 1)[0], rel=1e-5)
