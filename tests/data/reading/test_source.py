import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from data.containers import FRAMES, TABLES, floats
from data.schemas import learn_and_encode, learn_schema
from numpy.testing import assert_array_equal
from scipy import sparse

from woodlot.data import limits
from woodlot.data.reading.source import count_rows, take_rows

MATRIX = np.array([[0, 1.5, 7], [2, 0, 7], [np.nan, -np.inf, 0], [2, np.inf, 3]])


def read_only(matrix):
    matrix = matrix.copy()
    matrix.flags.writeable = False
    return matrix


def unaligned(matrix):
    return np.frombuffer(b"\0" + matrix.tobytes(), matrix.dtype, offset=1).reshape(matrix.shape)


class ArrayLike:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


LAYOUTS = {
    "plain": np.array,
    "fortran": np.asfortranarray,
    "strided": lambda m: np.repeat(np.repeat(m, 2, axis=0), 3, axis=1)[::2, ::3],
    "backwards": lambda m: m[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda m: m.astype(">f8"),
    "big-endian single": lambda m: m.astype(">f4"),
    "half": lambda m: m.astype(np.float16),
    "long double": lambda m: m.astype(np.longdouble),
    "masked": lambda m: np.ma.array(np.where(np.isnan(m), 5, m), mask=np.isnan(m)),
    "objects": lambda m: m.astype(object),
    "lists": lambda m: m.tolist(),
    "tuples": lambda m: tuple(map(tuple, m.tolist())),
    "list of arrays": list,
    "array-like": ArrayLike,
    "pandas": pd.DataFrame,
    "pandas big-endian": lambda m: pd.DataFrame(m.astype(">f8")),
    "pandas sparse": lambda m: pd.DataFrame(m).astype(pd.SparseDtype(float, 0)),
    "polars": pl.DataFrame,
    "csr matrix": sparse.csr_matrix,
    **{f: getattr(sparse, f"{f}_array") for f in ("csr", "csc", "coo", "lil", "dok", "bsr")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_values(layout):
    X = LAYOUTS[layout](MATRIX)
    schema = learn_schema(X)
    assert [(c.kind, c.n_missing) for c in schema.columns] == [("number", n) for n in (1, 0, 0)]
    assert_array_equal(floats(schema.encode(X)), MATRIX)
    assert count_rows(X) == 4


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_can_hold_categories(layout):
    schema, table = learn_and_encode(LAYOUTS[layout](MATRIX), [0, 2])
    assert [c.categories for c in schema.columns] == [(2, 0), (), (7, 0, 3)]
    assert_array_equal(floats(table), np.c_[[1, 0, -1, 0], MATRIX[:, 1], [0, 0, 1, 2]])


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"pandas big-endian"}))
def test_rows_can_be_taken_from_every_layout(layout):
    X = LAYOUTS[layout](MATRIX)
    assert_array_equal(floats(learn_schema(X).encode(take_rows(X, [3, 0, 0]))), MATRIX[[3, 0, 0]])


@pytest.mark.parametrize(
    "make", [list, np.array, pd.Series, pd.Index, pd.array, pl.Series, pa.array]
)
def test_rows_can_be_taken_from_a_column(make):
    assert np.asarray(take_rows(make([5, 6, 7]), [2, 0])).tolist() == [7, 5]


@pytest.mark.parametrize("last", [np.int16, np.float32, "Int16"])
def test_a_few_rows_of_a_wide_frame_keep_their_values(last):
    values = np.arange(3 * 150, dtype=np.int16).reshape(3, 150)
    X = pd.DataFrame(values).rename(columns=str).astype({"149": last})
    schema = learn_schema(X)
    assert_array_equal(np.column_stack(schema.encode(X[X.columns[::-1]]).values), values)


def test_rows_can_be_taken_from_arrow_string_views():
    X = pa.table({"a": pa.array(["x", "y", "z"], pa.string_view())})
    assert take_rows(X, [2, 0]).column(0).to_pylist() == ["z", "x"]
    assert take_rows(X.column(0), [2, 0]).to_pylist() == ["z", "x"]


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", ">i2", "u4", ">i4", "i8", ">u8", "f4"])
def test_numeric_dtypes(dtype):
    X = np.array([[0, 1], [1, 1], [1, 0]], dtype)
    assert_array_equal(floats(learn_schema(X).encode(X)), X)


@pytest.mark.parametrize("layout", ["plain", "fortran", "strided", "read-only", "pandas"])
def test_numbers_are_not_copied(layout):
    X = LAYOUTS[layout](MATRIX)
    assert np.shares_memory(learn_schema(X).encode(X).values[0], np.asarray(X))


@pytest.mark.parametrize("categories", [None, [0, 2]])
@pytest.mark.parametrize("layout", ["plain", "big-endian", "objects", "lists", "pandas"])
def test_the_callers_table_is_unchanged(layout, categories):
    X = LAYOUTS[layout](MATRIX)
    learn_and_encode(X, categories, np.array([0, 2]))
    assert_array_equal(np.asarray(X, float), MATRIX)


@pytest.mark.parametrize("dtype", ["i8", "M8[ns]", "m8[s]"])
def test_the_callers_codes_and_dates_are_unchanged(dtype):
    X = np.array([[5], [7], [5]]).astype(dtype)
    learn_and_encode(X, [0] if dtype == "i8" else None)
    assert X.view("i8").tolist() == [[5], [7], [5]]


@pytest.mark.parametrize("make", [sparse.csc_array, sparse.csr_array])
def test_an_untidy_sparse_matrix_is_tidied_in_a_copy(make):
    X = make(([1.0, 2.0, 4.0, 0.0], np.array([1, 0, 1, 0]), np.array([0, 3, 4])), shape=(2, 2))
    before = copy.deepcopy(X)
    assert_array_equal(floats(learn_schema(X).encode(X)), before.toarray())
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(X, part), getattr(before, part), strict=True)


@pytest.mark.parametrize("container", FRAMES)
def test_odd_column_names_are_kept(container):
    names = ("a b", " a b", "[x]", "p,q", '"', "città", "年齢", "", "^a.*$", "*", "A B", "0")
    X = FRAMES[container]({name: [j, -j] for j, name in enumerate(names)})
    reordered = FRAMES[container]({n: [j, -j] for j, n in reversed(list(enumerate(names)))})
    schema = learn_schema(X)
    assert schema.named
    assert schema.names == names
    assert floats(schema.encode(reordered))[0].tolist() == list(range(len(names)))


@pytest.mark.parametrize("labels", [[10, 0], [1, 0], ["a", 0], [("a", "x"), ("a", "y")]])
def test_columns_whose_names_are_not_text_are_still_matched_by_name(labels):
    X = pd.DataFrame([[1, 2], [3, 4]], columns=pd.Index(labels))
    schema = learn_schema(X)
    assert not schema.named
    assert_array_equal(floats(schema.encode(X.iloc[:, ::-1])), [[1, 2], [3, 4]])


@pytest.mark.parametrize("index", [[2, 0, 1], [0, 0, 0], ["c", "a", "b"]])
def test_the_index_plays_no_part(index):
    X = pd.DataFrame({"a": [1, 2, 3], "b": ["x", "y", "x"]}, index=index)
    schema, table = learn_and_encode(X)
    assert_array_equal(floats(table), [[1, 0], [2, 1], [3, 0]])
    assert_array_equal(floats(schema.encode(take_rows(X, [1]))), [[2, 1]])


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame([[1, 2, 3]], columns=["age", "b", "age"]),
        pa.table([[1], [2], [3]], names=["age", "b", "age"]),
    ],
)
def test_a_repeated_name_is_named(X):
    with pytest.raises(ValueError, match="2 columns called 'age'"):
        learn_schema(X)
    with pytest.raises(ValueError, match="2 columns called 'age'"):
        learn_schema(pd.DataFrame({"age": [1], "b": [2]})).encode(X)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (None, TypeError, "not NoneType"),
        ("table.csv", TypeError, "not str"),
        (pl.LazyFrame({"a": [1]}), TypeError, "Collect it first"),
        ([1, 2], ValueError, "Reshape your data"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (np.zeros((2, 2, 2)), ValueError, r"shape is \(2, 2, 2\)"),
        ([[1, 2], [3, 4], [5]], ValueError, "Row 2 of X has 1 values, but row 0 has 2"),
        ([], ValueError, "no rows"),
        (np.zeros((0, 3)), ValueError, "no rows"),
        (sparse.csr_array((0, 3)), ValueError, "no rows"),
        (pd.DataFrame({"a": []}), ValueError, "no rows"),
        (np.zeros((3, 0)), ValueError, r"0 feature\(s\)"),
        (np.ones((2, 2), complex), ValueError, "Complex data"),
        (pd.DataFrame({"a": [1j]}), ValueError, "Column 'a'.*Complex data"),
        (pd.DataFrame({"a": ["x", [1]]}), TypeError, r"Column 'a'.*list \[1\]"),
        (pd.DataFrame({"a": ["x", ([1],)]}), TypeError, "Column 'a'.*tuple"),
        (pd.DataFrame({"a": [object()]}), TypeError, "Column 'a'.*object"),
        (pl.DataFrame({"a": [[1]]}), TypeError, "Column 'a'.*list"),
        (pa.table({"a": [{"b": 1}]}), TypeError, "Column 'a'.*dict"),
    ],
)
def test_what_is_not_a_table_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        learn_schema(X)


@pytest.mark.parametrize("container", TABLES)
def test_no_rows_at_predict_is_an_empty_table(container):
    X = TABLES[container]({"a": [1.5, 2], "b": ["x", "y"], "c": [True, False]})
    assert floats(learn_schema(X).encode(take_rows(X, []))).shape == (0, 3)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.broadcast_to(0.0, (limits.MAX_ROWS + 1, 1)), "2,147,483,648 rows; the limit"),
        (sparse.coo_array((2**40, 1)), "rows; the limit"),
        (np.broadcast_to(0.0, (1, limits.MAX_COLUMNS + 1)), "1,000,001 columns; the limit"),
        (sparse.csr_array((1, 2**40)), "columns; the limit"),
    ],
    ids=["rows", "sparse rows", "columns", "sparse columns"],
)
def test_a_table_past_a_limit_is_refused(X, message):
    with pytest.raises(ValueError, match=message):
        learn_schema(X)
    with pytest.raises(ValueError, match=message):
        learn_schema([[1.0]]).encode(X)


def test_too_many_stored_values_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_VALUES", 2)
    with pytest.raises(ValueError, match="stores 3 values; the limit is 2"):
        learn_schema(sparse.eye_array(3))


def test_arrays_need_no_library_but_numpy():
    # The package's own __init__ may import what it likes, so a bare one stands in for it.
    script = """
import importlib.util, sys
sys.modules["woodlot"] = importlib.util.module_from_spec(importlib.util.find_spec("woodlot"))
from woodlot.data import profile, schema
from woodlot.data.targets import labels, weights
schema.Schema.from_profile(profile.profile([[1, "a"]])).encode([[1, "a"]])
labels.read_labels(["a"], 1), weights.read_weights([1], 1)
print(*{"sklearn", "scipy", "pandas", "polars", "pyarrow", "narwhals"} & sys.modules.keys())
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.stderr, result.stdout.strip()) == ("", "")
