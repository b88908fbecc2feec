"""Validation on later rows."""

import numpy as np
import polars as pl
import pytest
from dataset.splitting.splits import splits_of
from numpy.testing import assert_array_equal
from tuning.samples import coverage, daily, rmse

from woodlot import GradientBoostingRegressor as Boosting
from woodlot import RandomForestRegressor as Forest
from woodlot.dataset.splitting.splitters import TimeWindows

ALL_X, ALL_Y = daily(600, a_day=4)
X, Y, LATER = ALL_X[:1200], ALL_Y[:1200], (ALL_X[1200:], ALL_Y[1200:])
DAYS = np.arange(len(Y)) // 4
SHUFFLE = np.random.default_rng(0).permutation(len(Y))


def test_each_window_is_later_than_its_training_rows_in_any_order_and_with_ties():
    (everything, none), *windows = splits_of(TimeWindows(5), X[SHUFFLE], Y[SHUFFLE], time="day")
    assert (len(everything), len(none), len(windows)) == (len(Y), 0, 5)
    in_order = splits_of(TimeWindows(5, refits=False), X, Y, time="day")
    for (train, held), (_, expected) in zip(windows, in_order, strict=True):
        assert DAYS[SHUFFLE][train].max() < DAYS[SHUFFLE][held].min()
        assert sorted(SHUFFLE[held]) == list(expected)
    assert max(held.max() for _, held in in_order) == len(Y) - 1


def test_with_groups_too_the_rows_are_later_and_of_other_groups():
    shops = np.arange(len(Y)) % 37
    windows = splits_of(TimeWindows(5, refits=False), X, Y, time="day", groups=shops)
    assert len(windows) == 5
    for train, held in windows:
        assert DAYS[train].max() < DAYS[held].min()
        assert set(shops[train]).isdisjoint(shops[held])


def test_boostings_validation_and_intervals_hold_for_later_rows():
    model = Boosting().fit(X[SHUFFLE], Y[SHUFFLE], time="day")
    assert np.sqrt(model.validation_loss_[-1]) == pytest.approx(rmse(model, *LATER), rel=0.15)
    assert rmse(model, *LATER) < 1.1 * np.hypot(2, 0.5)
    assert 0.85 < coverage(model, *LATER) < 0.95


def test_a_forests_intervals_hold_for_later_rows():
    assert 0.85 < coverage(Forest(n_estimators=20).fit(X, Y, time="day"), *LATER) < 0.95


@pytest.mark.parametrize("model", [Boosting(), Forest(n_estimators=20)], ids=["boosting", "forest"])
def test_a_trend_is_kept_and_the_latest_rows_are_learnt(model):
    X, y = daily(200, shock=0, a_day=4)
    level = np.arange(len(y)) / len(y) * 20
    model.fit(X, y + level, time="day")
    assert np.mean(model.predict(X[-20:]) - y[-20:]) == pytest.approx(level[-20:].mean(), abs=1)


def test_a_fall_during_the_windows_does_not_leave_the_model_unfinished():
    """The windows alone would choose a model whose predictions are a third too small."""
    rng = np.random.default_rng(0)
    size, day = rng.lognormal(3, 1, 2000), np.arange(2000) // 10
    y = size * np.where((day > 100) & (day < 180), 0.5, 1) + rng.normal(size=2000)
    model = Boosting(blend=None).fit(size[:, None], y, time=day)
    slope = np.polyfit(model.predict(size[:, None]), y, 1)[0]
    assert slope == pytest.approx(1, abs=0.06)


def test_numbers_dates_and_iso_text_are_the_same_times():
    times = DAYS, X["day"], X["day"].cast(pl.String), X["day"].to_pandas().dt.tz_localize("UTC")
    first, *others = (
        Boosting(n_estimators=3, n_folds=2).fit(X.drop("day"), Y, time=time).validation_loss_
        for time in times
    )
    assert_array_equal(others, [first] * 3)


@pytest.mark.filterwarnings("ignore:.*not seen in training")
def test_target_encoding_sees_only_earlier_rows():
    """A batch is one day's, so its mean target would give that day's shock away."""
    train, later = (table.with_columns(batch=pl.col("day").cast(str)) for table in (X, LATER[0]))
    model = Boosting(n_estimators=40).fit(train.drop("day"), Y, time=DAYS)
    assert rmse(model, later, LATER[1]) < 1.1 * np.hypot(2, 0.5)


@pytest.mark.parametrize("kind", [Boosting, Forest])
@pytest.mark.parametrize(
    ("time", "message"),
    [
        (DAYS // 150, "at least 3 different times"),
        (np.where(DAYS == 9, np.nan, DAYS), "time.* missing"),
        (np.where(DAYS == 9, np.inf, DAYS), "time holds an infinite value"),
        (["spring"] * len(Y), "dates or numbers, but holds 'spring'"),
        ("date", "'date', which X does not have"),
    ],
)
def test_times_that_cannot_serve_are_refused(kind, time, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(X, Y, time=time)


@pytest.mark.filterwarnings("ignore:The model leans")
@pytest.mark.parametrize("time", [None, "day"])
@pytest.mark.parametrize("n_days", [31, 366])
def test_the_first_days_of_the_next_month_or_year_get_the_latest_level(n_days, time):
    X, y = daily(n_days + 10, shock=0, a_day=1200 // n_days)
    is_past = X["day"].rank("dense").to_numpy() <= n_days
    level = np.arange(len(y)) / is_past.sum() * 20
    model = Boosting(learning_rate=0.2).fit(X.filter(is_past), (y + level)[is_past], time=time)
    assert np.mean(model.predict(X.filter(~is_past)) - y[~is_past]) == pytest.approx(20, abs=1.5)
