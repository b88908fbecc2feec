"""Every estimator takes the tables that docs/input.md promises."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from data.containers import TABLES
from estimators.cases import answers, assert_same, mixed, numbers
from scipy import sparse

# The dates of these tables do bear on their targets.
pytestmark = [
    pytest.mark.filterwarnings("error"),
    pytest.mark.filterwarnings("ignore:The model leans on the date"),
]

STEPS = np.tile(np.arange(10), 12)
"""A column whose values from 5 up are to be told from those below."""


def test_every_container_of_numbers_gives_the_same_model(case):
    X, signal = numbers()
    X[abs(X) < 0.4], X[::11, 1] = 0, np.nan
    y = case.target(signal)
    expected = case.small().fit(X, y)
    frames = [make(dict(zip("abc", X.T, strict=True))) for make in (pd.DataFrame, pl.DataFrame)]
    matrices = [sparse.csr_array(X), sparse.csc_matrix(X), sparse.coo_array(X)]
    for table in [X.tolist(), pa.table(frames[0]), *frames, *matrices]:
        assert_same(case.small().fit(table, y.tolist()), table, expected, X)


def test_every_container_of_mixed_columns_gives_the_same_model(case):
    frame, signal = mixed()
    columns = {name: frame[name].tolist() for name in ("count", "colour")}
    columns["when"] = list(frame["when"].dt.to_pydatetime())
    for row, name in enumerate(columns):
        columns[name][row] = None
    tables, y = [make(columns) for make in TABLES.values()], case.target(signal)
    expected = case.small().fit(tables[0], y)
    for table in tables[1:]:
        assert_same(case.small().fit(table, y), table, expected, tables[0])


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(np.array(list("acegibdfhj"))[STEPS]),
        pd.Series(STEPS * 7 % 10, dtype="category"),
        pd.Series(STEPS >= 5, dtype="boolean"),
        pd.Series(STEPS, dtype="Int8"),
        pd.Series(STEPS / 3, dtype="Float32"),
        pd.Series([dt.date(2024, 3, 1 + step) for step in STEPS]),
        pd.Series(pd.to_datetime(STEPS, unit="h", utc=True)),
        pd.Series([dt.time(step, 30) for step in STEPS]),
        pd.Series(pd.to_timedelta(STEPS, "s")),
    ],
    ids=["text", "category", "boolean", "Int8", "Float32", "date", "datetime", "time", "duration"],
)
def test_every_kind_of_column_is_learnt_from_with_its_missing_values(case, column):
    frame, y = pd.DataFrame({"a": column.mask(STEPS == 0)}), case.target(np.sign(STEPS - 4.5))
    assert case.small().fit(frame, y).score(frame, y) > 0.99


def test_columns_are_matched_by_name(case):
    frame, signal = mixed()
    model = case.small().fit(frame, case.target(signal))
    assert_same(model, frame.assign(extra="x").iloc[:, ::-1], model, frame)
    assert model.feature_names_in_.tolist() == ["count", "colour", "when"]


def test_a_missing_or_duplicated_column_is_named(case):
    frame, signal = mixed()
    model, doubled = case.small().fit(frame, case.target(signal)), frame.iloc[:, [0, 1, 1, 2]]
    with pytest.raises(ValueError, match="missing the column 'colour'"):
        model.predict(frame.drop(columns="colour"))
    with pytest.raises(ValueError, match="2 columns called 'colour'"):
        model.predict(doubled)
    with pytest.raises(ValueError, match="2 columns called 'colour'"):
        model.fit(doubled, case.target(signal))


def test_another_dtype_gives_the_same_predictions(case):
    frame, signal = mixed()
    frame = frame.assign(when=frame["when"].dt.tz_localize("UTC")).astype({"colour": "category"})
    model = case.small().fit(frame, case.target(signal))
    for name, column in [
        ("colour", frame["colour"].cat.reorder_categories(["red", "grey", "blue", "green"])),
        ("colour", frame["colour"].cat.add_categories("pink")),
        ("colour", frame["colour"].astype(str)),
        ("count", frame["count"].astype(np.float32)),
        ("count", frame["count"].astype(str)),
        ("when", frame["when"].dt.as_unit("s")),
        ("when", frame["when"].dt.tz_convert("Asia/Tokyo")),
    ]:
        assert_same(model, frame.assign(**{name: column}), model, frame)


@pytest.mark.parametrize(("name", "value"), [("count", "many"), ("when", "soon"), ("when", 17)])
def test_a_value_that_cannot_be_converted_is_named(case, name, value):
    frame, signal = mixed()
    model = case.small().fit(frame, case.target(signal))
    with pytest.raises(ValueError, match=f"Column '{name}'.*{value}"):
        model.predict(frame.assign(**{name: value}))


def test_an_unseen_category_is_a_missing_value(case):
    frame, signal = mixed()
    model = case.small().fit(frame, case.target(signal))
    few = [frame.assign(colour=frame["colour"].mask(frame.index < 50, v)) for v in ("pink", None)]
    assert_same(model, few[0], model, few[1])
    with (
        pytest.warns(UserWarning, match="column 'colour' is missing in every row"),
        pytest.warns(UserWarning, match="column 'colour', 200 of 200 rows .* 'pink'"),
    ):
        assert_same(model, frame.assign(colour="pink"), model, frame.assign(colour=None))


@pytest.mark.parametrize("side", [-1, 1])
def test_the_side_of_a_missing_value_is_learnt(case, side):
    X = np.r_[STEPS, np.full(20, np.nan)][:, None]
    y = case.target(np.r_[np.sign(STEPS - 4.5), np.full(20, side)])
    model = case.one_tree().fit(X, y)
    assert_same(model, [[np.nan]], model, [[4.5 + side]])
    assert model.score(X, y) == pytest.approx(1)


@pytest.mark.parametrize(("weight_of_low", "heavier"), [(1, 9.0), (10, 0.0)])
def test_a_missing_value_that_training_lacked_takes_the_heavier_side(case, weight_of_low, heavier):
    weights = np.where(STEPS < 3, weight_of_low, 1)
    model = case.one_tree().fit(STEPS[:, None], case.target(np.sign(STEPS - 2.5)), weights)
    assert_same(model, [[np.nan]], model, [[heavier]])
    assert model.predict([[0]]) != model.predict([[9]])


def test_infinity_is_the_largest_or_smallest_value(case):
    X, signal = numbers()
    model = case.small().fit(X, case.target(signal))
    assert_same(model, [[np.inf] * 3, [-np.inf] * 3], model, [X.max(axis=0), X.min(axis=0)])

    ends = np.tile([-np.inf, -1, 1, np.inf], 30)[:, None]
    for alone in (-np.inf, np.inf):
        y = case.target(ends[:, 0] == alone)
        assert case.one_tree().fit(ends, y).score(ends, y) == pytest.approx(1)


@pytest.mark.parametrize(("unit", "offset"), [(1e-9, 0), (1e12, 0), (1, 1e9), (1e9, 1.7e18)])
def test_the_units_of_the_features_do_not_matter(case, unit, offset):
    X, signal = numbers()
    y, moved = case.target(signal), X * unit + offset
    if offset > 2**53:
        moved = moved.astype(np.int64)
    ordinary, model = case.small().fit(X, y), case.small().fit(moved, y)
    np.testing.assert_array_equal(ordinary.feature_importances_, model.feature_importances_)
    assert model.score(moved, y) == pytest.approx(ordinary.score(X, y), abs=0.01)


def test_few_distinct_values_give_the_split_that_sorting_would(case):
    random = np.random.default_rng(1)
    x = random.choice(random.lognormal(size=60), 300)
    y = case.target(np.log(x) + random.normal(size=300))
    # For two classes, the Gini impurity is twice the variance.
    values = np.unique(x)
    errors = [sum(y[side].var() * side.sum() for side in (x <= v, x > v)) for v in values[:-1]]
    middle = values[np.argmin(errors) :][:2].mean()

    model = case.one_tree(max_bins=len(values)).fit(x[:, None], y)
    assert model.apply([[middle * (1 - 2e-7)], [middle * (1 + 2e-7)]]).ravel().tolist() == [0, 1]


def test_a_threshold_is_in_the_middle_of_its_own_nodes_gap(case):
    counts = [10, 30, 30, 30, 30]
    X = np.array([[0, 0], [0, 10], [1, 1], [1, 2], [1, 11]]).repeat(counts, axis=0)
    y = np.repeat([0, 1, 0, 0, 0], counts)
    model = case.one_tree(max_depth=2).fit(X, y)
    assert model.predict([[0, 4.99], [0, 5.01]]) == pytest.approx([0, 1], abs=1e-5)


def test_text_identifiers_are_ignored_unless_the_table_is_tiny(case):
    frame, signal = mixed()
    y, tagged = case.target(signal), frame.assign(id=[f"row {i}" for i in range(200)])
    with pytest.warns(UserWarning, match="Column 'id' is ignored"):
        model = case.small().fit(tagged, y)
    assert_same(model, frame, case.small().fit(frame, y), frame)

    tiny = tagged[["id"]][:10]
    assert case.one_tree().fit(tiny, y[:10]).feature_importances_ == [1]


@pytest.mark.usefixtures("weak_trees")
def test_unique_numbers_are_kept(case):
    X = np.arange(200)[:, None]
    y = case.target(X[:, 0] - 99.5)
    assert case.small().fit(X, y).score(X, y) > 0.9


@pytest.mark.usefixtures("weak_trees")
def test_equal_gains_go_to_the_lowest_column_and_threshold(case):
    x = np.repeat([0, 1, 2], 20)
    model = case.one_tree().fit(np.c_[x, x], case.target(x == 1))
    assert model.feature_importances_.tolist() == [1, 0]
    assert model.apply([[0, 0], [1, 1], [2, 2]]).ravel().tolist() == [0, 1, 1]


@pytest.mark.usefixtures("weak_trees")
def test_sampled_columns_share_equal_gains(case):
    fits = [case.one_tree(max_features=2, random_state=seed) for seed in range(60)]
    X, y = np.tile(STEPS[:, None], 3), case.target(STEPS - 4.5)
    assert sum(fit.fit(X, y).feature_importances_ for fit in fits).min() > 8


@pytest.mark.usefixtures("weak_trees")
def test_a_tied_vote_goes_to_the_first_class(classifier):
    model = classifier.one_tree().fit(np.zeros((4, 1)), ["b", "a", "b", "a"])
    assert answers(model, [[0]]).tolist() == [[0.5, 0.5]]
    assert model.predict([[0]]) == ["a"]


def test_no_rows_get_no_predictions(case):
    frame, signal = mixed()
    model = case.small().fit(frame, case.target(signal))
    assert answers(model, frame[:0]).shape == (0, *answers(model, frame).shape[1:])
    assert model.predict([]).shape == (0,)
    assert len(model.apply(frame[:0])) == 0
