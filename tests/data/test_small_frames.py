"""A small frame that is read as a whole, against the same frame read column by column."""

import warnings
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import woodlot
from woodlot.backend.core_table import read_features
from woodlot.data.column import Column
from woodlot.data.features import plain_features
from woodlot.data.schema import Schema

BIG = 2**53 + 1
STAMPS = pd.to_datetime(["2020-03-01 10:00:00.000001", "1969-12-31 23:59:59.500000", None])
COLUMNS = {
    "number": Column("a", "number"),
    "boolean": Column("a", "boolean"),
    "words": Column("a", "category", ("x", "y", "1", " ")),
    "codes": Column("a", "category", (0, 1, 3, BIG, 2**24 + 1)),
    "foreign codes": Column("a", "category", (0, 1, 2**24 + 1), code_rule="floor"),
    "dates": Column("a", "datetime"),
    "zoned dates": Column("a", "datetime", zone="Europe/Paris"),
    "durations": Column("a", "duration"),
    "ignored": Column("a", "ignored"),
}
SERIES = [
    *(pd.Series([0, 1, 1], dtype=t) for t in ("?", "i1", "u8", "f2", "f4", "g", "Int8", "boolean")),
    *(pd.Series([3, BIG, 2**24 + 1], dtype=t) for t in ("i8", "f4", "f8", "O", "category")),
    *(pd.Series([1, BIG, None], dtype=t) for t in ("Int64", "Float32", "f8", "O", "category")),
    *(pd.Series(["x", " ", None], dtype=t) for t in ("str", "string", "O", "category")),
    pd.Series([2**24 + 1, -5, 0], dtype="i4"),
    pd.Series([0.1, np.inf, np.nan], dtype="f4"),
    pd.Series([0, 1, np.nan], dtype="Sparse[float]"),
    pd.Series([True, False, None]),
    pd.Series([True, 1, 1.0], dtype=object),
    pd.Series([10**400, 1, 0], dtype=object),
    pd.Series([Decimal("1.5"), pd.NA, pd.NaT], dtype=object),
    pd.Series([[1], 1j, 0], dtype=object),
    pd.Series(["X ", "new", "newer"]),
    pd.Series(["1", "0", "2020-01-01"]),
    pd.Series([date(2020, 1, 1), None, None]),
    pd.Series([None] * 3),
    *(pd.Series(STAMPS.as_unit(unit)) for unit in ("s", "us", "ns")),
    pd.Series(STAMPS.as_unit("ns") + pd.Timedelta(1, "ns")),
    pd.Series(STAMPS.as_unit("ns"), dtype="category"),
    pd.Series(STAMPS.tz_localize("Asia/Tokyo")),
    pd.Series([STAMPS[0], STAMPS[0].tz_localize("UTC"), None], dtype=object),
    pd.Series(STAMPS - STAMPS[0]),
    pd.Series(np.array(["20000-01-01", "1000-01-01", "NaT"], "M8[s]")),
]


def outcome(schema, encode):
    """Return the numbers that the trees would read, or the error, and then the warnings."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            table = encode()
            result = table and read_features(table, plain_features(schema), schema).tobytes()
        except (ValueError, TypeError, OverflowError) as error:
            result = repr(error)
    return result, [str(warning.message) for warning in caught]


def is_read_whole(schema, X):
    """Tell whether X is read as a whole, and check that it then makes no difference."""
    whole = outcome(schema, lambda: schema.encode_small_frame(X))
    assert whole in [(None, []), outcome(schema, lambda: schema.encode(X))], X
    return whole[0] is not None


def in_each_library(frame):
    yield frame
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, TypeError, OverflowError):
        return
    yield table
    yield pl.from_arrow(table)


@pytest.mark.parametrize("kind", COLUMNS)
def test_numbers_errors_and_warnings_are_those_of_whole_columns(kind):
    alone = Schema((COLUMNS[kind],), True)
    beside = Schema((COLUMNS[kind], Column("b", "number")), True)
    n_whole = 0
    for series in SERIES:
        frame = pd.DataFrame({"b": np.float32([0.1, 2, 3]), "a": series})
        for X in in_each_library(frame):
            n_whole += is_read_whole(beside, X) + is_read_whole(beside, X[:1])
        n_whole += is_read_whole(alone, frame[["a"]]) + is_read_whole(alone, frame[["a"]][1:2])
    assert n_whole > 2 * len(SERIES)


@pytest.mark.parametrize("dtypes", [["i2"], ["f4", "i4"], ["i8", "f8", "u1"]])
def test_columns_are_found_by_name(dtypes):
    names = ["0", "1", "2", "unused"]
    schema = Schema(tuple(Column(n, "number" if n < "u" else "ignored") for n in names), True)
    values = np.arange(8).reshape(2, 4) + (2**24 if len(dtypes) > 1 else 0)
    frame = pd.DataFrame({n: values[:, j].astype((dtypes * 4)[j]) for j, n in enumerate(names)})
    for same in frame, frame.iloc[:, ::-1], frame.iloc[:, :3], frame.assign(more=1):
        assert all(is_read_whole(schema, X) for X in in_each_library(same))
    assert is_read_whole(schema, frame.set_axis([2, 1, 0, 3], axis=1))
    for labels in ["0", "1", "3", "4"], ["0", "1", "2", "2"], [0, 1, 2, "2"], [0.0, 1.0, 2.0, 3.0]:
        assert not is_read_whole(schema, frame.set_axis(labels, axis=1))


def test_a_row_is_predicted_as_it_is_among_many():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=300), "kind": rng.choice(list("abc"), 300)})
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=300), "D")
    X["flag"], X["exposure"] = rng.random(300) < 0.5, rng.normal(size=300)
    y = X["size"] + (X["kind"] == "a") + X["flag"] + X["day"].dt.month
    model = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=20)
    model.fit(X, y, offset="exposure")
    assert_array_equal([model.predict(X[i : i + 1])[0] for i in range(20)], model.predict(X)[:20])
