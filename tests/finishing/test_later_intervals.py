"""Rows that are later than training get intervals from errors on later rows."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from tuning.samples import coverage, daily

import woodlot

pytestmark = pytest.mark.filterwarnings("ignore:The model leans on the date")

FAMILIES = {
    "boosting": lambda: woodlot.GradientBoostingRegressor(learning_rate=0.2, n_iter_no_change=10),
    "forest": lambda: woodlot.RandomForestRegressor(n_estimators=30, max_features=1.0),
}
X, Y = daily(300, a_day=5)
PAST, LATER = slice(1100), slice(1100, None)


@pytest.fixture(scope="module", params=FAMILIES)
def make(request):
    return FAMILIES[request.param]


@pytest.fixture(scope="module")
def model(make):
    return make().fit(X[PAST], Y[PAST])


def widths(model, X):
    return np.diff(model.predict_interval(X))[:, 0]


def test_later_days_are_covered_on_average(make):
    tables = (daily(300, seed, a_day=5) for seed in range(4))
    shares = [coverage(make().fit(X[PAST], y[PAST]), X[LATER], y[LATER]) for X, y in tables]
    assert 0.83 < np.mean(shares) < 0.97


def test_rows_among_the_training_dates_keep_their_narrow_intervals(model):
    assert widths(model, X[PAST]).mean() < 0.85 * widths(model, X[LATER]).mean()


@pytest.mark.parametrize("time", [None, "day"])
def test_under_a_trend_they_widen_with_the_distance_ahead(make, time):
    X, y = daily(300, shock=0, a_day=5)
    y = y + np.arange(1500) / 100
    model = make().fit(X[PAST], y[PAST], time=time)
    assert widths(model, X[-50:]).mean() > 1.5 * widths(model, X[1100:1150]).mean()
    assert coverage(model, X[LATER], y[LATER]) > 0.85


def test_later_rows_of_a_skewed_target_fall_equally_on_both_sides(make):
    X, _ = daily(600, a_day=10)
    shares = []
    for noise in np.random.default_rng(0).gamma(1.5, size=(4, len(X))):
        y = np.exp(X["size"].to_numpy() / 2) * noise
        model = make().set_params(min_samples_leaf=10).fit(X[:4000], y[:4000], time="day")
        lower, upper = model.predict_interval(X[4000:]).T
        shares.append([np.mean(y[4000:] < lower), np.mean(y[4000:] > upper)])
    assert np.mean(shares, axis=0) == pytest.approx([0.05, 0.05], abs=0.025)


def test_a_rise_that_ends_is_still_covered(make):
    X, y = daily(300, shock=0, a_day=5)
    y = y + np.arange(1500).clip(max=1050) / 100
    lower, _ = make().fit(X[PAST], y[PAST], time="day").predict_interval(X[LATER]).T
    assert np.mean(y[LATER] < lower) < 0.07


def test_a_mistyped_year_does_not_put_off_the_end_of_training(make, model):
    mistyped = X[PAST].with_columns(X[PAST]["day"].scatter(7, date(2042, 1, 1)))
    found = widths(make().fit(mistyped, Y[PAST]), X[LATER]).mean()
    assert found == pytest.approx(widths(model, X[LATER]).mean(), rel=0.2)


@pytest.mark.filterwarnings("ignore:y is")
def test_outliers_do_not_hide_the_date():
    model = FAMILIES["boosting"]().fit(
        X[PAST], np.where(np.arange(1100) % 400 == 9, -9999, Y[PAST])
    )
    assert woodlot.describe(model).later_date == "day"


def test_a_date_that_is_noise_changes_nothing(make):
    X, y = daily(300, shock=0, a_day=5)
    assert woodlot.describe(make().fit(X[PAST], y[PAST])).later_date is None


def test_they_are_saved_and_described(model, tmp_path):
    model.save(tmp_path / "m.woodlot")
    loaded = woodlot.load(tmp_path / "m.woodlot")
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert "day is later than training" in str(woodlot.describe(loaded))


def test_a_missing_date_is_not_later(model):
    undated = X[LATER].with_columns(day=pl.lit(None, pl.Date))
    assert widths(model, undated).mean() < widths(model, X[LATER]).mean()


def test_only_calibrating_on_later_rows_replaces_them(make):
    is_kept = np.arange(1100) % 5 > 0
    model = make().fit(X[PAST].filter(is_kept), Y[PAST][is_kept])
    assert woodlot.describe(model.calibrate(X[:1100:5], Y[:1100:5])).later_date == "day"
    assert woodlot.describe(model.calibrate(X[LATER], Y[LATER])).later_date is None


def test_a_loss_function_never_gets_a_part_of_the_rows():
    def squared_error(y, raw_score):
        return raw_score - Y[PAST], np.ones(len(y))

    model = FAMILIES["boosting"]().set_params(loss=squared_error)
    undated = X[PAST].with_columns(pl.when(pl.int_range(pl.len()) > 9).then("day"))
    assert woodlot.describe(model.fit(undated, Y[PAST])).later_date == "day"


def test_a_date_beside_sparse_columns(make):
    flags = np.random.default_rng(0).random((1100, 40)) < 0.02
    frame = X[PAST].to_pandas().join(pd.DataFrame(flags).astype("Sparse[bool]").add_prefix("flag"))
    assert woodlot.describe(make().fit(frame, Y[PAST])).later_date == "day"
