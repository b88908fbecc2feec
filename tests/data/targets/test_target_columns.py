"""A y of several columns, in every container, and what is wrong with it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import woodlot
from woodlot.data.targets.target_columns import read_survival, target_columns

X = np.arange(4.0)[:, None]
FLAGS = {"a": [0, 1, 1, 0], "b": [1, 1, 0, 0]}
ROWS = np.transpose(list(FLAGS.values()))


@pytest.mark.parametrize(
    "y",
    [
        ROWS,
        ROWS.tolist(),
        list(ROWS),
        scipy.sparse.csr_array(ROWS),
        np.rec.fromarrays(ROWS.T, names="a,b"),
        pd.DataFrame(FLAGS),
        pd.DataFrame(FLAGS).astype({"a": bool, "b": "Int8"}),
        pd.DataFrame(FLAGS).astype({"a": bool, "b": object}),
        pl.DataFrame(FLAGS),
        pa.table(FLAGS),
    ],
    ids=lambda y: type(y).__name__,
)
def test_containers(y):
    columns = target_columns(y, 4)
    classes, labels = columns.labels(None)
    assert classes.tolist() == [0, 1]
    np.testing.assert_array_equal(labels, ROWS)
    np.testing.assert_array_equal(columns.numbers(), ROWS)
    np.testing.assert_array_equal(read_survival(y, 4)[1:], ROWS.T)


def test_a_later_frames_columns_are_found_by_name():
    columns = target_columns(pd.DataFrame(FLAGS)[["b", "a"]], 4)
    np.testing.assert_array_equal(columns.in_order(("a", "b")).numbers(), ROWS)
    with pytest.raises(ValueError, match="missing the column 'c'"):
        columns.in_order(("a", "c"))


def changed(**columns):
    return pd.DataFrame(FLAGS | columns)


@pytest.mark.parametrize(
    ("name", "y", "cause"),
    [
        ("DecisionTreeRegressor", changed(b=[1, None, 0, 0]), "column 'b' has a missing .* row 1"),
        ("DecisionTreeRegressor", changed(b=[1, np.inf, 0, 0]), "column 'b' contains infinity"),
        ("DecisionTreeRegressor", changed(b=list("1x00")), "column 'b' must hold numbers.*'x'"),
        ("DecisionTreeRegressor", ROWS[:3], "X has 4 rows but y has 3"),
        ("DecisionTreeRegressor", [[0, 1], [1], [0, 1], [1, 1]], "Row 1 of y has 1 values"),
        ("DecisionTreeRegressor", np.zeros((4, 2, 2)), r"shape is \(4, 2, 2\)"),
        ("DecisionTreeRegressor", np.zeros((4, 1001)), "1,001 columns; the limit"),
        ("DecisionTreeRegressor", changed().set_axis(["a", "a"], axis=1), "y has 2 columns called"),
        ("DecisionTreeRegressor", ROWS * 1j, "y.*[Cc]omplex"),
        ("DecisionTreeClassifier", changed(b=[1, None, 0, 0]), "column 'b'.* missing value"),
        ("DecisionTreeClassifier", changed(b=[1, 0.5, 0, 0]), "column 'b'.* 0.5 in row 1"),
        ("DecisionTreeClassifier", changed(b=[1, 2, 0, 0]), r"the same two in all.*\[0, 1, 2\]"),
        ("DecisionTreeClassifier", changed(b=list("ynyn")), "text in one column and not"),
        ("DecisionTreeClassifier", [["y", np.nan], *[["n", "y"]] * 3], "column 1.* missing value"),
        ("DecisionTreeClassifier", [["y", "y"]] * 4, "Every label in y is 'y'"),
        ("GradientBoostingSurvival", [1.0, 2, 3, 4], r"two columns, \(event, time\)"),
        ("GradientBoostingSurvival", changed(c=[1] * 4), "two columns"),
        ("GradientBoostingSurvival", changed(a=[9, 8, 7, 6]), "column 'a' holds 9 in row 0"),
        ("GradientBoostingSurvival", changed(b=[1, -2, 3, 4]), "negative.* 'b' holds -2 in row 1"),
        ("GradientBoostingSurvival", changed(b=[1, None, 3, 4]), "'b' has a missing value"),
        ("GradientBoostingSurvival", changed(b=pd.to_timedelta([1] * 4)), "not durations"),
        ("GradientBoostingSurvival", changed(a=[0] * 4), "event"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_targets(name, y, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(woodlot, name)().fit(X, y)
