"""A category's declared order, and the clock that a date's calendar parts are read from."""

from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from data.schemas import learn_schema
from dateutil import tz

import woodlot
from woodlot.backend.core_table import read_features
from woodlot.data.clock import zone_name
from woodlot.data.features import calendar_features
from woodlot.data.schema import Schema

GRADES = ["poor", "fair", "good", "fine", "best"]


def graded(cells):
    return pd.DataFrame({"grade": pd.Categorical(cells, GRADES, ordered=True)})


def test_the_order_comes_from_any_library():
    cells = ["best", "poor", "best", None, "good", "good", "best"]
    frame = graded(cells)
    for X in (frame, pa.table(frame), pl.DataFrame({"grade": cells}, {"grade": pl.Enum(GRADES)})):
        [column] = Schema.from_json(learn_schema(X).to_json()).columns
        assert (column.categories, column.ranks) == (("best", "good", "poor"), (2, 1, 0))
    assert not learn_schema({"grade": cells}).columns[0].ranks


@pytest.mark.parametrize("preset", ["tuned", "textbook"])
def test_a_monotone_constraint_follows_the_order(tmp_path, preset):
    rng = np.random.default_rng(0)
    codes = rng.choice(6, 600, p=[0.1, 0.3, 0.1, 0.25, 0.15, 0.1])
    y = np.array([0, 3, 1, 4, 6, -5])[codes] + rng.normal(size=600) / 10
    X = graded(np.array([*GRADES, None])[codes])
    model = woodlot.GradientBoostingRegressor(
        preset=preset,
        random_state=0,
        n_estimators=40,
        learning_rate=0.3,
        monotonic_cst={"grade": 1},
        n_jobs=1,
    )
    model.fit(X, y).save(tmp_path / "m")
    predictions = woodlot.load(tmp_path / "m").predict({"grade": [*GRADES, None]})
    assert (np.diff(predictions[:5]) >= 0).all()
    assert predictions[4] - predictions[0] > 4
    model.fit({"grade": np.where(codes < 5, codes, np.nan)}, y)
    np.testing.assert_allclose(predictions, model.predict({"grade": [0, 1, 2, 3, 4, None]}))


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Etc/GMT-5"])
def test_calendar_parts_are_those_of_the_columns_own_zone(zone):
    moments = pd.date_range("2023-12-31", "2025-01-02", freq="30min", tz="UTC").tz_convert(zone)
    schema = learn_schema(pd.DataFrame({"when": moments}))

    def parts(schema):
        table = schema.encode(pd.DataFrame({"when": moments.tz_convert("Asia/Tokyo")}))
        return read_features(table, calendar_features(schema), schema)

    def expected(t):
        return [t.month, t.day, t.day_of_week + 1, t.day_of_year, t.hour + t.minute / 60]

    np.testing.assert_array_equal(parts(schema), expected(moments))
    saved = schema.to_json()
    del saved["columns"][0]["calendar_zone"]
    np.testing.assert_array_equal(parts(Schema.from_json(saved)), expected(moments.tz_convert(UTC)))


class FileZone(tzinfo):
    """A time zone that knows only the path of its file, like those of dateutil 2."""

    def __init__(self, path):
        self._filename = path

    def utcoffset(self, moment):
        return None if moment is None else timedelta(hours=1)


def test_a_zone_has_one_name_whichever_library_made_it():
    zones = [ZoneInfo("Europe/Paris"), tz.gettz("Europe/Paris")]
    zones += [FileZone("/usr/share/zoneinfo/Europe/Paris"), FileZone("Europe/Paris")]
    assert set(map(zone_name, zones)) == {"Europe/Paris"}
    with pytest.warns(UserWarning, match="has no name"):
        assert (
            learn_schema([[datetime(2024, 1, 1, tzinfo=FileZone(None))]]).columns[0].zone == "UTC"
        )
