import enum
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from woodlot.data.limits import MAX_CLASSES
from woodlot.data.targets.labels import encode_labels, read_labels, read_numbers, target_name

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

VECTORS = {
    "list": list,
    "tuple": tuple,
    "numpy": np.array,
    "objects": lambda cells: np.array(cells, object),
    "pandas": lambda cells: pd.Series(cells, index=range(len(cells), 0, -1)),
    "pandas nullable": lambda cells: pd.Series(pd.array(cells)),
    "pandas array": pd.array,
    "pandas index": pd.Index,
    "pandas category": pd.Categorical,
    "polars": pl.Series,
    "pyarrow": pa.array,
    "pyarrow chunks": lambda cells: pa.chunked_array([cells[:1], cells[1:]], pa.array(cells).type),
}
every_vector = pytest.mark.parametrize("make", VECTORS.values(), ids=VECTORS)
Colour = enum.Enum("Colour", ["BLUE", "RED"])
Size = enum.IntEnum("Size", ["SMALL", "LARGE"])
Answer = enum.StrEnum("Answer", ["NO", "YES"])


@every_vector
@pytest.mark.parametrize("cells", [[1e-9, 1e12, 1e9 + 2**-20], [3, -1, 0], [True, False, True]])
def test_numbers_are_read_exactly(make, cells):
    assert_array_equal(read_numbers(make(cells), 3), np.array(cells, float), strict=True)


def test_numbers_are_contiguous_and_native():
    numbers = read_numbers(np.arange(6, dtype=">f8")[::2], 3)
    assert numbers.tolist() == [0, 2, 4]
    assert numbers.flags.c_contiguous
    assert numbers.dtype.isnative


@every_vector
@pytest.mark.parametrize("read", [read_numbers, read_labels])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1.0, None, 2.0], "y has a missing value .* in 1 of its rows, first in row 1"),
        ([1.0, 2.0, np.nan], "y has a missing value .* first in row 2"),
        ([1.0, -np.inf, 2.0], "y contains infinity, first in row 1"),
        ([1.0, 2.0], "X has 3 rows but y has 2"),
    ],
)
def test_a_bad_target_is_refused(make, read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(make(cells), 3)


@pytest.mark.parametrize(
    ("read", "y", "message"),
    [
        (read_numbers, None, "requires y to be passed"),
        (read_numbers, np.eye(2), r"1d array .* shape is \(2, 2\)"),
        (read_numbers, ["1", "two"], "row 1 holds 'two'. To predict labels, use a Classifier"),
        (read_numbers, np.array([1, 2], "M8[D]"), "must hold numbers, not datetimes"),
        (read_numbers, np.ma.array([1, 2], mask=[0, 1]), "missing value"),
        (read_numbers, [1j, 2j], "Complex data"),
        (read_labels, ["a", None], "missing value"),
        (read_labels, ["a", " "], "missing value"),
        (read_labels, [1.0, 2.5], "continuous. y holds 2.5 in row 1"),
        (read_labels, [1, "1"], "mixes types of label: 1 in row 0 and '1' in row 1"),
    ],
)
def test_a_target_of_the_wrong_sort_is_refused(read, y, message):
    with pytest.raises(ValueError, match=message):
        read(y, 2)


@every_vector
@pytest.mark.parametrize(
    ("low", "high"), [("no", "yes"), (-1, 7), (False, True), (1.0, 2.0), (2**53, 2**53 + 1)]
)
def test_labels_keep_their_type(make, low, high):
    y = make([high, low, high])
    classes, codes = read_labels(y, 3)
    assert repr(classes.tolist()) == repr([low, high])
    assert_array_equal(codes, np.int32([1, 0, 1]), strict=True)
    assert_array_equal(encode_labels(y, classes, 3), codes, strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        list(Colour),
        list(Size),
        list(Answer),
        [b"a", b"b"],
        [-1, 2**63 + 1],
        [Decimal(1), Decimal(2)],
        [date(2020, 1, 1), date(2021, 1, 1)],
    ],
)
def test_unusual_labels_keep_their_type(labels):
    classes, codes = read_labels(labels[::-1], 2)
    assert repr(classes.tolist()) == repr(labels)
    assert codes.tolist() == encode_labels(labels[::-1], classes, 2).tolist() == [1, 0]


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4", "U3", "S3", "M8[D]", "m8[ns]"])
def test_an_arrays_labels_keep_their_dtype(dtype):
    y = np.array([2, 1, 2]).astype(dtype)
    classes, codes = read_labels(y, 3)
    assert_array_equal(classes[codes], y, strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        [date(2021, 1, 1), date(2020, 1, 1)],
        [datetime(2021, 1, 1, tzinfo=UTC), datetime(2020, 1, 1, tzinfo=UTC)],
        [time(9), time(8)],
    ],
)
def test_dates_and_times_as_labels_match_across_libraries(labels):
    vectors = [make(labels) for make in (list, pd.Series, pl.Series, pa.array)]
    for first in vectors:
        classes, _ = read_labels(first, 2)
        assert [encode_labels(y, classes, 2).tolist() for y in vectors] == [[1, 0]] * 4


@pytest.mark.parametrize(
    "y",
    [
        pd.Categorical(["b", "a"], ["unused", "b", "a"]),
        pl.Series(["b", "a"], dtype=pl.Enum(["unused", "b", "a"])),
        pa.array(["unused", "b", "a"]).dictionary_encode()[1:],
        pa.array(["b", "a"], pa.string_view()),
    ],
)
def test_classes_are_the_labels_that_occur_in_sorted_order(y):
    classes, codes = read_labels(y, 2)
    assert (classes.tolist(), codes.tolist()) == (["a", "b"], [1, 0])


def test_later_labels_are_found_among_the_classes():
    classes = np.array([3, 5, 9])
    assert encode_labels([9.0, 5.0], classes, 2).tolist() == [2, 1]
    with pytest.raises(ValueError, match=r"label 4 in row 1, .* classes: \[3, 5, 9\]"):
        encode_labels([9, 4], classes, 2)
    with pytest.raises(ValueError, match="label '9' in row 0"):
        encode_labels(["9"], classes, 1)


def test_the_number_of_classes_is_limited():
    assert len(read_labels(np.arange(20_000) % MAX_CLASSES, 20_000)[0]) == MAX_CLASSES
    for y in (np.arange(20_000), np.arange(20_020) // 20):
        with pytest.raises(ValueError, match="more than 1,000 different labels"):
            read_labels(y, len(y))


def test_an_identifier_is_no_target_unless_the_table_is_tiny():
    with pytest.raises(ValueError, match="200 different labels in 200 rows"):
        read_labels(np.arange(200), 200)
    assert len(read_labels(np.arange(200), 200, np.arange(20))[0]) == 200


@pytest.mark.parametrize(
    "y",
    [
        [[1], [2]],
        np.c_[[1, 2]],
        *(f({"y": [1, 2]}) for f in (pd.DataFrame, pl.DataFrame, pa.table)),
    ],
)
def test_one_column_is_flattened_with_a_warning(y):
    with pytest.warns(DataConversionWarning):
        assert read_numbers(y, 2).tolist() == [1, 2]
    with pytest.warns(DataConversionWarning):
        assert read_labels(y, 2)[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("y", "name"),
    [
        (pd.Series([1], name="price"), "price"),
        (pl.Series("price", [1]), "price"),
        *((make({"price": [1]}), "price") for make in (pd.DataFrame, pl.DataFrame, pa.table)),
        (pd.Series([1], name=0), None),
        (pl.Series([1]), None),
        ([1], None),
    ],
)
def test_target_name(y, name):
    assert target_name(y) == name
