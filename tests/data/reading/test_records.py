"""A dict, a list of dicts and a pandas row are predicted as the frame of those rows is."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import woodlot

rng = np.random.default_rng(0)
N = 300
FRAME = pd.DataFrame(
    {
        "size": np.where(rng.random(N) < 0.1, np.nan, rng.normal(size=N)),
        "count": rng.integers(9, size=N),
        "town": rng.choice(np.array(["Bath", "York", "Leeds", None]), N),
        "shop": pd.Categorical(rng.choice([10, 20, 30], N)),
        "paid": rng.random(N) < 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=N), "D"),
        "sent": pd.date_range("2024-03-20", periods=N, freq="5h", tz="Europe/Paris"),
        "empty": np.nan,
    }
)
Y = rng.normal(size=N)
MODEL = woodlot.RandomForestRegressor(n_estimators=5, random_state=0, n_jobs=1).fit(FRAME, Y)
ROW = {
    "size": 0.5,
    "count": 3,
    "town": "York",
    "shop": 20,
    "paid": True,
    "day": date(2024, 2, 1),
    "sent": datetime(2024, 4, 2, 10, tzinfo=UTC),
}


def test_every_form_agrees_with_the_frame():
    rows, expected = FRAME.head(40), MODEL.predict(FRAME.head(40))
    records = rows.to_dict("records")
    as_json = rows.astype({"day": str, "sent": str}).astype(object).where(rows.notna(), None)
    for X in (records, rows.to_dict("list"), rows.to_dict("series"), as_json.to_dict("records")):
        np.testing.assert_array_equal(MODEL.predict(X), expected)
    for singly in (records, as_json.to_dict("records"), [row for _, row in rows.iterrows()]):
        np.testing.assert_array_equal(np.hstack([MODEL.predict(row) for row in singly]), expected)


@pytest.mark.parametrize(
    "change",
    [
        {"size": None, "town": None, "paid": None, "day": None, "shop": None},
        {"size": "0.5", "count": Decimal(3), "town": " york", "shop": "20", "paid": "yes"},
        {"size": np.float32(0.1), "count": 2**70, "shop": 20.0, "paid": 0, "town": float("nan")},
        {"day": "2024-02-01", "sent": "2024-04-02T12:00+02:00"},
        {"sent": datetime(2024, 4, 2, 12), "spare": [1, 2], "empty": "anything"},
    ],
    ids=str,
)
def test_one_row_is_read_as_it_is_among_others(change):
    row = ROW | change
    assert MODEL.predict(row) == MODEL.predict([row]) == MODEL.predict([row, row])[:1]


def test_a_key_that_one_row_lacks_is_a_missing_value():
    short = {key: value for key, value in ROW.items() if key != "size"}
    assert MODEL.predict([short, ROW])[0] == MODEL.predict(ROW | {"size": None})


def test_a_new_category_is_told_of():
    with pytest.warns(UserWarning, match="'town'.*'Rome'"):
        assert MODEL.predict(ROW | {"town": "Rome"}) == MODEL.predict(ROW | {"town": None})


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ({("Town" if k == "town" else k): v for k, v in ROW.items()}, "Is 'Town' meant"),
        ({}, "missing the columns 'size'"),
        (ROW | {"size": "large"}, "'size' held numbers.*'large'"),
        (ROW | {"paid": 2}, "'paid' held booleans"),
        (ROW | {"day": timedelta(1)}, "'day' held dates"),
        (ROW | {"size": [1, 2]}, "Column 'size'.*list"),
        ([ROW, [1, 2]], "row 1 is"),
        ({"size": [1, 2], "count": [1]}, "'count' has 1 values, but 'size' has 2"),
        (pd.Series([1, 2], ["size", "size"]), "more than one value called 'size'"),
        (FRAME["size"], "Reshape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_rows(X, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        MODEL.predict(X)


def test_keys_are_never_taken_by_position():
    model = woodlot.DecisionTreeRegressor().fit(np.eye(2), [1.0, 2.0])
    assert model.predict({"x1": 1, "x0": 0}) == 2
    with pytest.raises(ValueError, match="missing the columns 'x0', 'x1'"):
        model.predict({"b": 1, "a": 0})
    assert model.predict(scipy.sparse.dok_array(np.eye(2))).tolist() == [1, 2]


def test_fit_takes_them_too_and_an_offset_is_read_from_the_row():
    table = FRAME[["size", "town"]].assign(base=Y)
    model = woodlot.GradientBoostingRegressor(n_estimators=3, preset="textbook", n_jobs=1)
    expected = model.fit(table, 2 * Y, offset="base").predict(table)
    for X in (table.to_dict("records"), table.to_dict("list")):
        assert model.fit(X, 2 * Y, offset="base").predict(dict(table.iloc[5])) == expected[5]


def test_underscores_in_the_model_stand_for_spaces():
    model = woodlot.DecisionTreeRegressor().fit({"body_mass": [1, 2]}, [1.0, 2.0])
    assert model.predict(pd.DataFrame({"body mass": [2]})) == 2
