"""A column that numbers the rows of a table sorted by its target is kept, but guarded."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import woodlot

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning",
    "ignore:X does not have valid",
    # Later rows lie beyond the training range, which is a fair warning for any column.
    "ignore:In this batch, column .* lies outside",
)

RNG, N = np.random.default_rng(0), 600
ROWS, NOISE = np.arange(N), RNG.normal(size=N)
TARGETS = {
    "two classes": ROWS >= 200,
    "labels in no order": np.repeat(["b", "c", "a"], N // 3),
    "rows added later": np.r_[ROWS[:-4] >= 200, [False, True] * 2],
    "descending numbers": -np.sort(RNG.normal(size=N)),
}


def fit(X, y, **arguments):
    is_number = y.dtype.kind == "f"
    family = woodlot.GradientBoostingRegressor if is_number else woodlot.GradientBoostingClassifier
    return family(n_estimators=3, random_state=0).fit(X, y, **arguments)


def warned_fit(X, y, **arguments):
    with pytest.warns(UserWarning, match="gives the target away"):
        return fit(X, y, **arguments)


def table(name, numbers=ROWS):
    return pd.DataFrame({name: numbers, "x": NOISE})


@pytest.mark.parametrize("name", ["id", "PassengerId", "Unnamed: 0", "row_number", "index", ""])
@pytest.mark.parametrize("target", TARGETS)
def test_a_random_split_is_predicted_as_ever_and_new_rows_are_refused(target, name):
    rows = RNG.permutation(N)[: N // 2]
    X, y = table(name), TARGETS[target]
    model, unguarded = warned_fit(X.iloc[rows], y[rows]), fit(table("t").iloc[rows], y[rows])
    assert_array_equal(model.predict(X), unguarded.predict(table("t")))
    for number in (-100, 700):
        with pytest.raises(ValueError, match=f"{name!r} holds {number}, .* without the column"):
            model.predict({name: number, "x": 0.0})


@pytest.mark.parametrize(
    "container", [np.array, csr_array, partial(pd.DataFrame, columns=["id", "x"])]
)
def test_a_saved_model_refuses_beyond_the_margin_in_any_container(container, tmp_path):
    warned_fit(table("id"), ROWS >= 200).save(tmp_path / "model.woodlot")
    model = woodlot.load(tmp_path / "model.woodlot")
    assert len(model.predict(container([[-25.0, 0], [624, 0], [np.nan, 0]]))) == 3
    with pytest.raises(ValueError, match="'id' holds 625, far outside the row numbers 0 to 599"):
        model.predict(container([[3.0, 0], [625, 0]]))


@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("year", ROWS**2.0),
        ("days_open", ROWS >= 200),
        ("day_id", ROWS >= 200),
        ("id", ROWS / 50 + NOISE),
        ("id", NOISE > 0),
        ("id", ROWS >= N - 2),
        ("id", np.zeros(N)),
    ],
)
def test_a_time_and_a_column_that_does_not_sort_the_target_are_ordinary(name, y):
    assert len(fit(table(name), y).predict(table(name, ROWS + N))) == N


@pytest.mark.parametrize("time", ["id", ROWS])
def test_a_counter_is_ordinary_in_a_fit_by_time(time):
    assert len(fit(table("id"), ROWS / 2, time=time).predict(table("id", ROWS + N))) == N


@pytest.mark.parametrize("y", [ROWS / 2, ROWS >= 200], ids=["a trend", "a pass mark"])
def test_what_may_be_a_measurement_is_warned_of_but_not_refused(y):
    assert len(warned_fit(table("n"), y).predict(table("n", ROWS + N))) == N


def test_rows_of_weight_zero_may_lie_beyond_the_range():
    X, y, weights = table("id"), ROWS >= 200, (ROWS < 400) * 1.0
    model = warned_fit(X, y, sample_weight=weights)
    assert len(woodlot.trace(model, X, y, weights).rounds) == 3
