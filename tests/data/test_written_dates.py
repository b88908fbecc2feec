"""Dates held as text are dates."""

import numpy as np
import pandas as pd
import pytest
from data.containers import TABLES, floats
from data.schemas import learn_and_encode, learn_schema
from numpy.testing import assert_array_equal

import woodlot
from woodlot.data.profile import merge, profile
from woodlot.data.schema import Schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

DAYS = pd.Series(pd.date_range("2023-11-01", periods=60))
HOURS = pd.Series(pd.date_range("2023-11-01", periods=60, freq="431min"))
SPELLINGS = {
    "days": (DAYS, "%Y-%m-%d"),
    "spaces round them": (DAYS, " %Y-%m-%d "),
    "months": (pd.Series(pd.date_range("2020-01-01", periods=60, freq="MS")), "%Y-%m"),
    "minutes": (HOURS, "%Y-%m-%d %H:%M"),
    "microseconds": (HOURS, "%Y-%m-%dT%H:%M:%S.%f"),
    "zulu": (HOURS.dt.tz_localize("UTC"), "%Y-%m-%dT%H:%M:%SZ"),
    "utc": (HOURS.dt.tz_localize("UTC"), "%Y-%m-%d %H:%M:%S UTC"),
    "offset": (HOURS.dt.tz_localize("+05:30"), "%Y-%m-%d %H:%M:%S%z"),
}


@pytest.mark.parametrize("container", TABLES)
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_text_gives_the_schema_and_values_of_real_dates(spelling, container):
    dates, pattern = SPELLINGS[spelling]
    texts = [None, "", *dates.dt.strftime(pattern)[2:]]
    schema, table = learn_and_encode(TABLES[container]({"x0": texts}))
    real_schema, real_table = learn_and_encode(pd.DataFrame({"x0": dates.mask(dates.index < 2)}))
    assert schema.columns == real_schema.columns
    assert_array_equal(floats(table), floats(real_table))


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%d-%b-%Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_other_orders_are_learnt_and_kept_for_later_rows(pattern):
    real = pd.DataFrame({"at": HOURS})
    schema = Schema.from_json(learn_schema({"at": HOURS.dt.strftime(pattern)}).to_json())
    expected = floats(learn_and_encode(real)[1])
    assert_array_equal(floats(schema.encode({"at": HOURS.dt.strftime(pattern)})), expected)
    assert floats(schema.encode({"at": HOURS[0].strftime(pattern)})) == expected[0]


def test_dates_that_fit_two_orders_are_refused():
    with pytest.raises(ValueError, match="whether the day or the month comes first"):
        learn_schema({"month": [f"1/{month}/2024" for month in range(1, 13)]})


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y"])
@pytest.mark.parametrize("time", [None, "day"])
def test_text_gives_the_model_of_real_dates(time, pattern):
    real = pd.DataFrame({"day": DAYS.repeat(5)})
    y = 3.0 * (real.day.dt.day_of_week > 4) + np.random.default_rng(0).normal(0, 0.1, 300)
    later = real + pd.Timedelta(days=70)
    models = [
        woodlot.GradientBoostingRegressor(n_estimators=20).fit(X, y, time=time)
        for X in (real, {"day": real.day.dt.strftime(pattern)})
    ]
    assert_array_equal(models[1].predict(later.astype(str)), models[0].predict(later))


def test_partitions_agree_with_the_whole_table():
    X = pd.DataFrame({"day": ["n/a", None, *DAYS.astype(str)]})
    parts = (profile(X[rows]) for rows in (slice(2), slice(2, 9), slice(9, None)))
    assert Schema.from_profile(merge(parts)) == learn_schema(X)


def test_a_marker_among_dates_is_a_missing_value_then_and_later():
    schema = learn_schema(pd.DataFrame({"day": ["N/A", "1970-01-02"]}))
    schema = Schema.from_json(schema.to_json())
    assert schema.columns[0].n_missing == 1
    assert_array_equal(floats(schema.encode({"day": ["1970-01-01", "?"]})), [[0], [np.nan]])


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y"])
@pytest.mark.parametrize("stray", ["2023-02-30", "31/02/2023", "soon"])
def test_a_stray_value_among_many_dates_is_named(stray, pattern):
    with pytest.raises(ValueError, match=f"'day' holds dates, but '{stray}' is not one"):
        learn_schema(pd.DataFrame({"day": [*DAYS.dt.strftime(pattern), stray]}))


@pytest.mark.parametrize(
    "texts",
    [
        ["2009-10", "2010-11"],
        ["20240131", "20240201"],
        ["1234-56-78"],
        ["4711-03", "4712-01"],
        ["2024-01-31", "never"],
    ],
)
def test_what_only_looks_like_dates_stays_categories(texts):
    assert learn_schema(pd.DataFrame({"a": texts * 20})).columns[0].kind == "category"


def test_declared_categories_stay_categories():
    X = pd.DataFrame({"day": DAYS.astype(str).repeat(2)})
    assert learn_schema(X, ["day"]).columns[0].kind == "category"
    for listed in ("from_dtype", None, []):
        assert learn_schema(X.astype("category"), listed).columns[0].kind == "category"
