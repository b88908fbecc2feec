from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from data.containers import floats, frame_of
from data.schemas import learn_and_encode, learn_schema
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from woodlot.data.column import MAX_CODES, Column
from woodlot.data.schema import Schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def encoded(column, kind, categories=(), zone=None):
    schema = Schema((Column("a", kind, categories, zone),), named=True)
    return floats(schema.encode(frame_of(column)))[:, 0]


def learnt(column, categorical_features="from_dtype"):
    return learn_schema(frame_of(column), categorical_features).columns[0]


def separate_dictionaries(cells):
    return pa.chunked_array([pa.array(part).dictionary_encode() for part in (cells[:1], cells[1:])])


TEXT = {
    "pandas str": lambda cells: pd.Series(cells, dtype="string[pyarrow]"),
    "pandas python str": lambda cells: pd.Series(cells, dtype="string[python]"),
    "pandas object": lambda cells: pd.Series(cells, dtype=object),
    "pandas category": pd.Categorical,
    "pandas other order": lambda cells: pd.Categorical(cells, ["unused", "c", "a", "b"], True),
    "pandas many unused": lambda cells: pd.Categorical(cells, [*map(str, range(2000)), *"cab"]),
    "polars str": pl.Series,
    "polars category": lambda cells: pl.Series(cells, dtype=pl.Categorical),
    "polars enum": lambda cells: pl.Series(cells, dtype=pl.Enum(["unused", "c", "a", "b"])),
    "arrow str": pa.array,
    "arrow large str": lambda cells: pa.array(cells, pa.large_string()),
    "arrow view": lambda cells: pa.array(cells, pa.string_view()),
    "arrow bytes": lambda cells: pa.array(cells, pa.binary()),
    "arrow dictionary": lambda cells: pa.array(cells).dictionary_encode(),
    "arrow null category": lambda cells: pa.array(cells).dictionary_encode(null_encoding="encode"),
    "arrow dictionaries": separate_dictionaries,
    "arrow slice": lambda cells: pa.array(["unused", *cells]).dictionary_encode()[1:],
    "numpy str": lambda cells: np.array([cell or "" for cell in cells]),
    "numpy bytes": lambda cells: np.array([cell or "" for cell in cells], "S"),
    "numpy any length": lambda cells: np.array(cells, np.dtypes.StringDType(na_object=None)),
}


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize("dtype", TEXT)
def test_categories_do_not_depend_on_dtype_or_category_order(dtype, repeats):
    column = TEXT[dtype](["c", "b", None, "b", "a"] * repeats)
    assert learnt(column).categories == ("b", "a", "c")
    assert encoded(column, "category", ("a", "z", "b", "c")).tolist() == [3, 2, -1, 2, 0] * repeats


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["a"])])
def test_a_long_polars_column_of_missing_values(dtype):
    assert set(encoded(pl.Series([None] * 1000, dtype=dtype), "category", ("a",))) == {-1}


def test_arrow_chunks_may_hold_more_categories_than_their_index_type():
    chunks = [
        pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), range(start, start + 100))
        for start in (0, 100)
    ]
    assert encoded(pa.chunked_array(chunks), "category", tuple(range(200))).tolist() == [
        *range(200)
    ]


@pytest.mark.parametrize("dtype", TEXT)
def test_an_unseen_category_is_a_missing_value_with_a_warning_if_it_is_most_of_the_column(dtype):
    assert encoded(TEXT[dtype](["a", "b"]), "category", ("a",)).tolist() == [0, -1]
    with pytest.warns(UserWarning, match="column 'a', 3 of 4 rows .* such as 'c'"):
        codes = encoded(TEXT[dtype](["a", "b", "c", "c"]), "category", ("a",))
    assert codes.tolist() == [0, -1, -1, -1]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([np.nan]),
        pd.Series([None]),
        pd.Series([pd.NA]),
        pd.Series([pd.NaT]),
        pd.Series([None], dtype="Int64"),
        pd.Series([None], dtype="boolean"),
        pd.Series([None], dtype="string"),
        pd.Series([None], dtype="category"),
        pd.Series([None], dtype="datetime64[ns, Asia/Tokyo]"),
        pl.Series([None]),
        *(pl.Series([None], dtype=t) for t in (pl.Int8, pl.Boolean, pl.String, pl.Time, pl.Date)),
        pa.array([None]),
        *(pa.array([None], t) for t in (pa.float32(), pa.uint8(), pa.string(), pa.date32())),
        np.array([np.nan]),
        np.ma.masked_all(1, int),
        np.ma.array(np.array([5], "M8[s]"), mask=True),
    ],
)
def test_a_column_of_missing_values_may_have_any_dtype(column):
    assert learnt(column).kind == "ignored"
    assert encoded(column, "category", ("a", 0)).tolist() == [-1]
    for kind in ("number", "boolean", "datetime", "time", "duration"):
        assert_array_equal(encoded(column, kind), [np.nan])
    assert_array_equal(encoded(column, "datetime", zone="Europe/Paris"), [np.nan])


@pytest.mark.parametrize("categories", [(30, 10, 20), ("30", "10", "20"), ("30.0", "010", "2e1")])
@pytest.mark.parametrize(
    "column",
    [
        np.array([10.0, 20.0, np.nan, 30.0]),
        np.array([10, 20, np.nan, 30], np.float32),
        pd.Series([10, 20, None, 30], dtype="UInt8"),
        pd.Categorical([10.0, 20.0, None, 30.0]),
        pd.Series([10, 20.0, None, Decimal(30)]),
        pl.Series([10, 20, None, 30]),
        pl.Series([10, 20, None, 30], dtype=pl.Int128),
        pa.array([10, 20, None, 30]),
    ],
)
def test_codes_match_in_any_numeric_dtype(column, categories):
    assert learnt(column, [0]).categories == (10, 20, 30)
    assert encoded(column, "category", categories).tolist() == [1, 2, -1, 0]


@pytest.mark.parametrize(
    ("categories", "cells", "codes"),
    [
        ((1, 2), ["2", "1.0", " 2 "], [1, 0, 1]),
        (("01234", "x"), ["1234", "01234"], [-1, 0]),
        (("Paris", "Rome"), [" paris", "ROME"], [0, 1]),
        (("ab", "AB"), ["AB", "ab", "Ab"], [1, 0, -1]),
        ((True, False), ["False", "true"], [1, 0]),
        (("True", "False"), [False, True], [1, 0]),
        ((0.1, 0.2), np.float32([0.2, 0.1]), [1, 0]),
        (tuple(np.float32([0.1, 0.2]).tolist()), [0.2, 0.1], [1, 0]),
        ((202001, 5), ["2020_01", "5"], [-1, 1]),
        (("nan", "None"), ["None", None, np.nan], [1, -1, -1]),
    ],
)
def test_a_category_spelt_differently_matches_only_if_that_is_unambiguous(categories, cells, codes):
    assert encoded(pd.Series(cells), "category", categories).tolist() == codes


BIG = 2**53


@pytest.mark.parametrize(
    "make",
    [
        lambda cells: pd.Series(cells, dtype="Int64"),
        lambda cells: pd.Series(cells, dtype="uint64[pyarrow]"),
        lambda cells: pd.Series(cells, dtype=object),
        lambda cells: pd.Categorical(pd.array(cells)),
        lambda cells: pa.array([cell and Decimal(cell) for cell in cells]),
        pl.Series,
        pa.array,
    ],
)
def test_identifiers_above_2_to_the_53_stay_apart(make):
    column = make([BIG + 1, BIG, None, BIG + 1, BIG + 2])
    schema, table = learn_and_encode(frame_of(column), [0])
    assert schema.columns[0].categories == (BIG + 1, BIG, BIG + 2)
    assert floats(table)[:, 0].tolist() == [0, 1, -1, 0, 2]


@pytest.mark.parametrize("make", [np.array, list, sparse.csr_array])
def test_large_identifiers_in_a_matrix_stay_apart(make):
    X = make([[BIG + 1, 0], [BIG, 3], [BIG + 1, 0]])
    schema, table = learn_and_encode(X, [0])
    assert schema.columns[0].categories == (BIG + 1, BIG)
    assert_array_equal(floats(table), [[0, 0], [1, 3], [0, 0]])


@pytest.mark.parametrize(("edge", "dtype"), [(BIG, np.float64), (2**24, np.float32)])
def test_identifiers_rounded_to_floats_are_refused(edge, dtype):
    categories = (edge, edge + 1, edge + 6)
    assert encoded(np.array([edge + 6], dtype), "category", categories).tolist() == [2]
    with pytest.raises(ValueError, match=r"Column 'a' .* too few digits"):
        encoded(np.array([edge + 1], dtype), "category", categories)


def test_the_rarest_categories_share_the_last_code():
    categories = tuple(range(MAX_CODES + 5))
    column = np.array([0, MAX_CODES - 2, MAX_CODES - 1, MAX_CODES + 4])
    assert encoded(column, "category", categories).tolist() == [0, 65_533, 65_534, 65_534]
    assert Column("a", "category", categories).n_codes == 65_535


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.integers(-3, 9) | st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=20))
def test_a_code_leads_back_to_its_value(cells):
    schema, table = learn_and_encode(np.array(cells)[:, None], [0])
    assert [schema.columns[0].categories[code] for code in table.values[0]] == cells


@pytest.mark.parametrize(
    ("kind", "cells", "numbers"),
    [
        ("number", ["1.5", " 2 ", None, "-inf"], [1.5, 2, np.nan, -np.inf]),
        ("number", pd.Categorical([3, 1], [1, "unused", 3]), [3, 1]),
        ("number", [True, False], [1, 0]),
        ("number", [2**70, None], [2.0**70, np.nan]),
        ("boolean", [1.0, 0.0, np.nan], [1, 0, np.nan]),
        ("boolean", ["TRUE", "no", "1"], [1, 0, 1]),
        ("datetime", ["1970-01-01", "1970-01-01 00:00:02"], [0, 2e6]),
        ("time", ["00:01"], [60e6]),
    ],
)
def test_values_of_another_dtype_are_converted(kind, cells, numbers):
    assert_array_equal(encoded(pd.Series(cells), kind), numbers)


@pytest.mark.parametrize(
    ("kind", "column", "shown"),
    [
        ("number", pd.Series(["1", "n/a"]), "'n/a'"),
        ("number", pl.Series(["1,5"]), "'1,5'"),
        ("number", pl.Series(["1_5"]), "'1_5'"),
        ("number", pl.Series([None, date(2020, 3, 4)]), "2020-03-04"),
        ("number", pl.Series([timedelta(2)]), "2 days"),
        ("number", pl.Series([time(9, 30)]), "9:30"),
        ("number", pd.Series([10**400], dtype=object), "1000"),
        ("boolean", np.array([0, 2]), "2"),
        ("boolean", pd.Series(["maybe"]), "'maybe'"),
        ("datetime", np.array([1600000000]), "1600000000"),
        ("datetime", pd.Series(["03/04/2020"]), "'03/04/2020'"),
        ("duration", pd.Series([5.0]), "5.0"),
        ("category", pl.Series([date(2020, 3, 4)]), "2020-03-04"),
        ("category", pd.Series([date(2020, 3, 4)]), "2020-03-04"),
    ],
)
def test_a_value_that_cannot_be_converted_is_named(kind, column, shown):
    with pytest.raises(ValueError, match=f"Column 'a' held .* its value {shown}"):
        encoded(column, kind, ("x",) if kind == "category" else ())


DAYS = [datetime(1969, 12, 1), None, datetime(2021, 7, 1)]
DATES = [day and day.date() for day in DAYS]


@pytest.mark.parametrize(
    "column",
    [
        *(np.array(DAYS, f"M8[{u}]") for u in ("M", "D", "h", "10s", "ms", "us", "ns")),
        np.array(DAYS, ">M8[s]"),
        np.array([np.datetime64(day, "ns") for day in DAYS] + [None], object)[:3],
        *(pd.Series(DAYS, dtype=f"datetime64[{u}]") for u in ("s", "ms", "us", "ns")),
        pd.Series(DAYS).dt.to_period("M"),
        pd.Series(DAYS).astype("category"),
        pd.Series(DAYS).astype(object),
        pd.Series(DATES),
        *(pl.Series(DAYS, dtype=pl.Datetime(u)) for u in ("ms", "us", "ns")),
        pl.Series(DATES),
        *(pa.array(DAYS, pa.timestamp(u)) for u in ("s", "ns")),
        *(pa.array(DATES, t) for t in (pa.date32(), pa.date64())),
    ],
)
def test_dates_are_the_same_in_every_unit(column):
    assert learnt(column).kind == "datetime"
    assert_array_equal(encoded(column, "datetime"), [-31 * 86_400e6, np.nan, 1_625_097_600e6])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_times_and_durations_are_the_same_in_every_unit(unit):
    clock = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
    assert_array_equal(encoded(pa.array([time(0, 1), None], clock), "time"), [60e6, np.nan])
    spans = pa.array([timedelta(0, -60), None], pa.duration(unit))
    for column in (spans, spans.to_pandas(), pl.Series(spans)):
        assert_array_equal(encoded(column, "duration"), [-60e6, np.nan])


def test_dates_beyond_the_range_of_nanoseconds():
    days = [date(1, 1, 1), date(9999, 12, 31)]
    expected = [(day - date(1970, 1, 1)).days * 86_400e6 for day in days]
    for column in (pd.Series(days), pl.Series(days), np.array(days, "M8[D]")):
        assert encoded(column, "datetime").tolist() == expected


def test_epoch_nanoseconds_keep_their_resolution():
    ticks = 1_700_000_000 * 10**9 + 1000 * np.arange(5)
    assert_array_equal(
        learn_and_encode(frame_of(pl.Series(ticks)))[1].values[0], ticks, strict=True
    )
    assert np.diff(encoded(ticks.view("M8[ns]"), "datetime")).tolist() == [1, 1, 1, 1]


# Noon in Paris, in winter and in summer.
INSTANTS = pd.Series(pd.to_datetime(["2021-01-01 11:00", None, "2021-07-01 10:00"], utc=True))
IN_UTC = [1_609_498_800e6, np.nan, 1_625_133_600e6]
ZONED = {
    "pandas": lambda zone: INSTANTS.dt.tz_convert(zone),
    "objects": lambda zone: INSTANTS.dt.tz_convert(zone).astype(object),
    "polars": lambda zone: pl.Series(INSTANTS).dt.convert_time_zone(zone),
    "pyarrow": lambda zone: pa.array(INSTANTS.dt.tz_convert(zone)),
}


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "Asia/Kolkata"])
@pytest.mark.parametrize("library", ZONED)
def test_an_instant_is_the_same_in_every_zone(library, zone):
    column = ZONED[library](zone)
    assert learnt(column).zone == zone
    assert_array_equal(encoded(column, "datetime", zone="America/Lima"), IN_UTC)


@pytest.mark.parametrize(
    ("zone", "noons"),
    [
        (ZoneInfo("Europe/Paris"), ["2021-01-01 12:00", None, "2021-07-01 12:00"]),
        (timezone(timedelta(hours=-3.5)), ["2021-01-01 07:30", None, "2021-07-01 06:30"]),
    ],
)
def test_dates_without_a_zone_are_clock_times_in_the_training_zone(zone, noons):
    name = learnt(INSTANTS.dt.tz_convert(zone)).zone
    for column in (pd.Series(noons), pd.to_datetime(noons)):
        assert_array_equal(encoded(column, "datetime", zone=name), IN_UTC)


def test_a_zone_that_training_lacked_is_refused_unless_it_is_utc():
    assert_array_equal(encoded(INSTANTS, "datetime"), IN_UTC)
    with pytest.raises(ValueError, match="Column 'a' is in the time zone Europe/Paris"):
        encoded(INSTANTS.dt.tz_convert("Europe/Paris"), "datetime")


def test_dates_with_and_without_a_zone_do_not_mix():
    column = pd.Series([INSTANTS[0], datetime(2021, 1, 1)], dtype=object)
    with pytest.raises(ValueError, match="Column 'a' mixes dates with and without"):
        learnt(column)
    with pytest.raises(ValueError, match="Column 'a' mixes dates with and without"):
        encoded(column, "datetime")


def test_an_unknown_zone_is_named():
    with pytest.raises(ValueError, match="'Mars/Olympus' is not known"):
        encoded(pd.Series(DAYS), "datetime", zone="Mars/Olympus")


@pytest.mark.parametrize(("categories", "number"), [(["1.1", "1.10"], 1.1), (["1", "01"], 1)])
def test_a_number_that_several_categories_spell_is_refused(categories, number):
    schema = learn_schema({"x": [*categories, "2.0", "base"]})
    with pytest.raises(ValueError, match="several training categories are ways of writing it"):
        schema.encode({"x": [number]})
    assert schema.encode({"x": [2]}).values[0] == schema.encode({"x": ["2.0"]}).values[0]


def test_equal_unicode_is_one_category_in_training_and_later():
    composed, decomposed = "Z\u00fcrich", "Zu\u0308rich"
    schema, table = learn_and_encode({"town": [decomposed, composed, "Bern"]})
    assert schema.columns[0].categories == (composed, "Bern")
    assert table.values[0].tolist() == [0, 0, 1]
    assert schema.encode({"town": [decomposed.upper(), decomposed]}).values[0].tolist() == [0, 0]
