import json
import pickle
import tracemalloc
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from data.containers import FRAMES, TABLES, floats
from data.schemas import learn_and_encode, learn_schema
from numpy.testing import assert_array_equal

from woodlot.data.column import Column
from woodlot.data.schema import TINY_TABLE, Schema

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NAN, DAY = np.nan, 86_400e6
# For each column: its cells, its kind, and the numbers they stand for.
MIXED = {
    "float": ([1.5, None, -np.inf, 1 + 2**-40], "number", [1.5, NAN, -np.inf, 1 + 2**-40]),
    "int": ([3, 4, None, -1], "number", [3, 4, NAN, -1]),
    "decimal": ([Decimal("1.25"), None, Decimal(2), Decimal(2)], "number", [1.25, NAN, 2, 2]),
    "bool": ([True, False, True, True], "boolean", [1, 0, 1, 1]),
    "bool with missing value": ([None, False, True, True], "boolean", [NAN, 0, 1, 1]),
    "text": (["z", "a", None, "z"], "category", [0, 1, -1, 0]),
    "blank": (["", "a", " ", "b"], "category", [-1, 0, -1, 1]),
    "date": (
        [date(1970, 1, 2), None, date(1969, 12, 31), date(1970, 1, 1)],
        "datetime",
        [DAY, NAN, -DAY, 0],
    ),
    "moment": ([None, *[datetime(1970, 1, 1, 0, 0, 1, 5)] * 3], "datetime", [NAN, *[1e6 + 5] * 3]),
    "utc": ([None, *[datetime(1970, 1, 2, tzinfo=UTC)] * 3], "datetime", [NAN, DAY, DAY, DAY]),
    "time": ([time(12), time(0, 0, 1), None, time(0)], "time", [DAY / 2, 1e6, NAN, 0]),
    "span": ([timedelta(-1), None, *[timedelta(0, 2)] * 2], "duration", [-DAY, NAN, 2e6, 2e6]),
    "empty": ([None] * 4, "ignored", [NAN] * 4),
}
CELLS = {name: cells for name, (cells, _, _) in MIXED.items()}
NUMBERS = np.array([numbers for _, _, numbers in MIXED.values()]).T


@pytest.mark.parametrize("repeats", [1, 200])
@pytest.mark.parametrize("container", TABLES)
def test_every_container_gives_the_same_schema_and_values(container, repeats):
    X = TABLES[container]({name: cells * repeats for name, cells in CELLS.items()})
    schema, table = learn_and_encode(X)
    assert schema == learn_schema(X)
    assert [c.kind for c in schema.columns] == [kind for _, kind, _ in MIXED.values()]
    assert [c.n_missing / repeats for c in schema.columns] == [
        1,
        1,
        1,
        0,
        1,
        1,
        2,
        1,
        1,
        1,
        1,
        1,
        4,
    ]
    assert [c.categories for c in schema.columns if c.categories] == [("z", "a"), ("a", "b")]
    assert [c.zone for c in schema.columns if c.zone] == ["UTC"]
    assert_array_equal(floats(table), np.tile(NUMBERS, (repeats, 1)))
    assert_array_equal(floats(schema.encode(X)), floats(table))


@pytest.mark.parametrize("container", TABLES)
def test_each_row_alone_is_encoded_as_in_the_whole_table(container):
    schema = learn_schema(TABLES[container](CELLS))
    for row in range(4):
        X = TABLES[container]({name: cells[row : row + 1] for name, cells in CELLS.items()})
        assert_array_equal(floats(schema.encode(X)), NUMBERS[row : row + 1])


@pytest.mark.parametrize("container", FRAMES)
def test_columns_are_matched_by_name(container):
    schema = learn_schema(pd.DataFrame(CELLS))
    X = FRAMES[container]({"extra": ["p"] * 4} | dict(reversed(CELLS.items())))
    assert_array_equal(floats(schema.encode(X)), NUMBERS)


def test_an_extra_column_is_never_read():
    X = pd.DataFrame({"notes": [[1], {}], "a": [1, 2]})
    assert_array_equal(floats(learn_schema(X[["a"]]).encode(X)), [[1], [2]])


@pytest.mark.parametrize("container", FRAMES)
def test_a_missing_column_is_named(container):
    schema = learn_schema(pd.DataFrame({"age": [1], "height": [2]}))
    with pytest.raises(ValueError, match=r"column 'height', which Tree .* Is 'Height ' meant"):
        schema.encode(FRAMES[container]({"age": [1], "Height ": [2]}), "Tree")


def test_an_ignored_column_may_be_absent_or_hold_anything():
    schema = learn_schema(pd.DataFrame({"a": [1, 2], "empty": [NAN, NAN]}))
    for X in (pd.DataFrame({"a": [3]}), pd.DataFrame({"a": [3], "empty": ["x"]})):
        assert_array_equal(floats(schema.encode(X)), [[3, NAN]])


@pytest.mark.parametrize("X", [np.zeros((1, 3)), [[0, 0, 0]], pd.DataFrame(np.zeros((1, 3)))])
def test_another_width_is_refused(X):
    with pytest.raises(ValueError, match="X has 3 features, but Tree is expecting 2 features"):
        learn_schema(np.eye(2)).encode(X, "Tree")


def test_names_that_training_lacked_bring_a_warning():
    with pytest.warns(UserWarning, match="fitted without any"):
        table = learn_schema(np.eye(2)).encode(pd.DataFrame({"b": [1], "a": [2]}))
    assert_array_equal(floats(table), [[1, 2]])


@pytest.mark.parametrize("container", TABLES)
def test_identifiers_are_ignored_as_text_and_kept_as_numbers(container):
    ids = range(TINY_TABLE + 1)
    columns = {"a": [f"id{i}" for i in ids], "b": [7 * i for i in ids], "c": [i / 3 for i in ids]}
    with pytest.warns(UserWarning, match="Column '(a|x0)' is ignored"):
        schema = learn_schema(TABLES[container](columns))
    assert [(c.kind, c.is_identifier) for c in schema.columns] == [
        ("ignored", True),
        ("number", True),
        ("number", False),
    ]
    tiny = learn_schema(TABLES[container]({name: cells[1:] for name, cells in columns.items()}))
    assert [c.kind for c in tiny.columns] == ["category", "number", "number"]
    assert not any(c.is_identifier for c in tiny.columns)


@pytest.mark.parametrize("make", [np.array, pd.DataFrame])
def test_one_late_repeat_means_a_column_is_no_identifier(make):
    ids = np.arange(5000)
    X = make(np.c_[ids, np.r_[ids[:-1], 0]])
    assert [c.is_identifier for c in learn_schema(X).columns] == [True, False]


def test_codes_in_digits_are_categories():
    codes = tuple(f"{i:05}" for i in range(20))
    assert learn_schema(pd.DataFrame({"a": codes * 2})).columns[0].categories == codes


def test_a_column_that_mixes_kinds_is_refused():
    with pytest.raises(ValueError, match=r"Column 'a' mixes values such as 1 and .*2020"):
        learn_schema(pd.DataFrame({"a": [1, date(2020, 1, 1)]}))


@pytest.mark.parametrize(
    ("choice", "categories"),
    [
        ("from_dtype", "bc"),
        (None, "c"),
        ([], "c"),
        (["a"], "ac"),
        (np.array([0, 1]), "abc"),
        (pd.Index(["a"]), "ac"),
        ([True, False, False], "ac"),
        (np.array([False, True, False]), "bc"),
    ],
)
def test_categorical_features(choice, categories):
    X = pd.DataFrame({"a": [1, 2], "b": pd.Categorical([1, 2]), "c": ["x", "y"]})
    columns = learn_schema(X, choice).columns
    assert "".join(c.name for c in columns if c.kind == "category") == categories


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("a", "must be None, 'from_dtype', or a list"),
        (0, "must be None"),
        ([0.0], "must be None"),
        (["z"], "holds 'z'"),
        ([2], "holds 2"),
        ([-1], "holds -1"),
        ([True], "mask of 1 values, but X has 2"),
        (["when"], "'when', which holds dates"),
    ],
)
def test_bad_categorical_features(choice, message):
    with pytest.raises(ValueError, match=message):
        learn_schema(pd.DataFrame({"a": [1], "when": [date(2020, 1, 1)]}), choice)


def test_taking_rows_of_a_table_composes():
    table = learn_and_encode(np.eye(5))[1].take(np.array([1, 3, 4])).take(np.array([0, 2]))
    assert (table.n_rows, table.rows.tolist()) == (2, [1, 4])


def test_a_schema_survives_json_and_pickle():
    X = pd.DataFrame(CELLS | {"odd": ["1", True, 2**70 + 1, 0.1], "inf": [np.inf, 1, 1, 2]})
    schema, table = learn_and_encode(X, ["inf"])
    text = json.dumps(schema.to_json(), allow_nan=False)
    for restored in (Schema.from_json(json.loads(text)), pickle.loads(pickle.dumps(schema))):
        assert repr(restored) == repr(schema)
        assert_array_equal(floats(restored.encode(X)), floats(table))


GOOD = Schema((Column("a", "category", ("x", 2)),), named=True).to_json()


@pytest.mark.parametrize(
    "data",
    [
        None,
        [],
        {},
        GOOD | {"more": 1},
        GOOD | {"named": 1},
        GOOD | {"gap_markers": "-999"},
        GOOD | {"gap_markers": [-999]},
        GOOD | {"columns": []},
        GOOD | {"columns": {"a": 1}},
        GOOD | {"columns": [None]},
        GOOD | {"columns": [{}]},
        GOOD | {"columns": GOOD["columns"] * 2},
    ],
)
def test_a_malformed_schema_is_refused(data):
    with pytest.raises(ValueError, match="schema"):
        Schema.from_json(data)


@pytest.mark.parametrize(
    "change",
    [
        {"more": 1},
        {"name": 1},
        {"kind": "colour"},
        {"kind": "number"},
        {"levels": []},
        {"levels": "xy"},
        {"levels": ["x", "x"]},
        {"levels": [1, 1.0]},
        {"levels": [None]},
        {"levels": [["x"]]},
        {"levels": [NAN]},
        {"levels": [np.inf]},
        {"levels": [2**1024 - 1]},
        {"zone": "UTC"},
        {"kind": "datetime", "levels": [], "zone": ""},
        {"n_gaps": -1},
        {"n_gaps": True},
        {"is_identifier": None},
    ],
    ids=lambda change: f"{change!r:.40}",
)
def test_a_malformed_column_is_refused(change):
    assert Schema.from_json(GOOD).names == ("a",)
    with pytest.raises(ValueError, match="schema's column"):
        Schema.from_json(GOOD | {"columns": [GOOD["columns"][0] | change]})


def test_a_wide_sparse_matrix_is_never_made_dense():
    X = scipy.sparse.random_array((50_000, 20_000), density=1e-4, rng=0, format="csr")
    tracemalloc.start()
    try:
        table = learn_schema(X, rows=np.arange(0, 50_000, 2)).encode(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (table.values != X).nnz == 0
    assert peak < 100 * X.nnz + 500 * X.shape[1]
