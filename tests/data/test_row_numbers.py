"""A column that numbers the rows of a table sorted by its target is not learnt from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import woodlot

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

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


def kind_of_first(model):
    return woodlot.describe(model).columns[0].kind


@pytest.mark.parametrize("name", ["id", "PassengerId", "Unnamed: 0", "row_number", "index", ""])
@pytest.mark.parametrize("target", TARGETS)
def test_a_row_number_is_ignored_after_a_shuffle_and_a_split(target, name):
    rows = RNG.permutation(N)[: N // 2]
    X, y = pd.DataFrame({name: ROWS + 1, "x": NOISE}).iloc[rows], TARGETS[target][rows]
    with pytest.warns(UserWarning, match="is ignored: it numbers the rows"):
        model = fit(X, y)
    assert kind_of_first(model) == "ignored"
    assert_array_equal(model.predict(X[["x"]]), model.predict(X))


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
def test_a_time_and_a_column_that_does_not_sort_the_target_are_kept(name, y):
    assert kind_of_first(fit(pd.DataFrame({name: ROWS, "x": NOISE}), y)) == "number"


def test_the_time_column_is_kept_whatever_its_name():
    assert (
        kind_of_first(fit(pd.DataFrame({"id": ROWS, "x": NOISE}), ROWS / 2, time="id")) == "number"
    )


def test_a_column_that_may_be_a_measurement_is_kept_with_a_warning():
    with pytest.warns(UserWarning, match="the target is sorted by it"):
        assert kind_of_first(fit(pd.DataFrame({"dose": ROWS, "x": NOISE}), ROWS >= 200)) == "number"
