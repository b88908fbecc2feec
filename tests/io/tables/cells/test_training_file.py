"""A later file is read as the training file was written, unless it plainly differs."""

from dataclasses import replace
from datetime import UTC, date, datetime

import polars as pl
import pytest
from data.schemas import learn_schema

import woodlot
from woodlot.data.column import Column
from woodlot.data.schema import Schema
from woodlot.io.tables import (
    ReadOptions,
    TableError,
    read_for_model,
    read_for_training,
    read_table,
)

COMMAS = "x\tz\n12\t0,5\n1.234,5\t1\n"
POINTS = "x\tz\n12\t0.5\n1,234.5\t1\n"
DAYS_FIRST = "x,z\n25/01/2024,26/01/2024\n"
FRACTIONS = [n / 100 for n in range(60)]
PERCENT = "x,z\n5%,1\n50%,1\n"


@pytest.fixture
def train(save):
    def train(content, roles=(), **options):
        contents = read_for_training(save(content), ReadOptions(**options), required=roles)
        X = contents.on_local_clocks().frame.drop(roles)
        schema = learn_schema(X, options.get("text", "from_dtype"))
        return Schema.from_json(replace(schema, training_file=contents.training_file).to_json())

    return train


@pytest.fixture
def later(save, model_with):
    def later(schema, content, required=(), **options):
        path = save(content) if isinstance(content, str) else content
        return read_for_model(path, model_with(schema), ReadOptions(**options), required=required)[
            0
        ].frame

    return later


@pytest.mark.parametrize(
    ("training", "content", "value"),
    [
        (COMMAS, "x\tz\n2.500\t1\n", 2500),
        (COMMAS, "x;z\n2,500;1\n", 2.5),
        (COMMAS, "x\tz\n2.5\t1\n", 2.5),
        (COMMAS, "x\tz\n2.500\t0.5\n", 2.5),
        (POINTS, "x\tz\n2,500\t1\n", 2500),
        (POINTS, "x\tz\n2,500\t0,5\n", 2.5),
        ("x;z\n0.5;1\n", "x;z\n2.500;1\n", 2.5),
        ("x\tz\n12\t0,5\n", "x\tz\n2.500\t1\n", 2500),
        ("x\tz\n1,5\t0.5\n", "x\tz\n2.500\t0.5\n", 2500),
        (DAYS_FIRST, "x,z\n03/02/2024,\n", date(2024, 2, 3)),
        (DAYS_FIRST, "x,z\n10-02-24,\n", date(2024, 2, 10)),
        (DAYS_FIRST, "x,z\n03/02/2024,01/26/2024\n", date(2024, 3, 2)),
        ("x,z\n01/25/2024,1\n", "x,z\n03/02/2024,1\n", date(2024, 3, 2)),
        (PERCENT, "x,z\n10%,1\n", 0.1),
        ("x,z\n0.05,1\n", "x,z\n10%,1\n", 0.1),
        *(
            (f"x,z\n2024-01-01T10:00{offset},1\n", "x,z\n2024-06-01 12:00,1\n", moment)
            for offset, moment in {
                "+05:00": datetime(2024, 6, 1, 7, tzinfo=UTC),
                "+0530": datetime(2024, 6, 1, 6, 30, tzinfo=UTC),
                "-03:30": datetime(2024, 6, 1, 15, 30, tzinfo=UTC),
                ":00Z": datetime(2024, 6, 1, 12, tzinfo=UTC),
            }.items()
        ),
    ],
    ids=str,
)
def test_what_a_later_cell_means(train, later, training, content, value):
    assert later(train(training), content)["x"][0] == value


def test_an_option_is_remembered_and_overrules_training(train, later):
    schema = train("x\tz\n1.250\t01/02/2024\n", decimal=",", day_first=True)
    content = "x\tz\n2.500\t03/04/2024\n"
    assert later(schema, content).row(0) == (2500, date(2024, 4, 3))
    assert later(schema, content, decimal=".", day_first=False).row(0) == (2.5, date(2024, 3, 4))


@pytest.mark.parametrize(
    ("training", "content", "cause"),
    [
        (COMMAS, "x,z\n2.500,1\n", "2.5 or 2500. The decimal mark may have changed"),
        (POINTS, "x;z\n2,500;1\n", "may have changed since training"),
        (COMMAS, "x\tz\tw\n2.500\t0.5\t0,5\n", "2.5 or 2500"),
        (DAYS_FIRST, "x,z,w\n03/02/2024,01/26/2024,26/01/2024\n", "day or its month"),
        (
            "x,z\n2024-01-01 10:00+01:00,1\n2024-07-01 10:00+02:00,1\n",
            "x,z\n2024-06-01 12:00,1\n",
            "no offset from UTC, and the training file had several",
        ),
    ],
    ids=str,
)
def test_a_conflict_is_named(train, later, training, content, cause):
    with pytest.raises(TableError, match=cause):
        later(train(training), content)


@pytest.mark.parametrize(
    ("training", "cell", "as_percent", "as_written"),
    [(PERCENT, "10", 0.1, 10), (PERCENT, "0.5", 0.005, 0.5), ("x,z\n5,1\n", "10%", 10, 0.1)],
)
def test_a_percent_sign_that_came_or_went(train, later, training, cell, as_percent, as_written):
    schema, content = train(training), f"x,z\n{cell},1\n"
    with pytest.raises(TableError, match=r"% sign.* in training. Use percent=True"):
        later(schema, content)
    assert later(schema, content, percent=True)["x"][0] == as_percent
    assert later(schema, content, percent=False)["x"][0] == as_written


def test_offsets_that_training_lacked_are_refused(train, later):
    with pytest.raises(TableError, match="had none in training"):
        later(train("x,z\n2024-01-01 10:00,1\n"), "x,z\n2024-01-01 10:00-03:30,1\n")


def fitted_on(values):
    return woodlot.DecisionTreeRegressor().fit({"x": values}, range(len(values)))


def test_a_model_of_a_frame_notices_a_lost_percent_sign(save):
    model = fitted_on(FRACTIONS)
    with pytest.raises(TableError, match="held fractions or percentages in training"):
        read_table(save("x\n5\n10\n"), model=model)
    assert read_table(save("x\n5\n10\n"), model=model, percent=True)["x"].to_list() == [0.05, 0.1]


@pytest.mark.parametrize(
    ("training", "cells"),
    [
        (FRACTIONS, [1.2]),
        (FRACTIONS, [0.1, 0.2, 50]),
        ([0.1, 0.2, 0.3], [50]),
        ([0, 1], [7]),
        ([1, 2, 3], [90]),
    ],
)
def test_but_not_in_values_that_are_only_large(save, training, cells):
    path = save("x\n" + "".join(f"{cell}\n" for cell in cells))
    assert read_table(path, model=fitted_on(training))["x"].to_list() == cells


def test_a_long_tail_that_no_tree_split_is_no_sign_of_percentages(save):
    y = [*range(60), 59]
    model = woodlot.DecisionTreeRegressor().fit({"x": [*FRACTIONS, 3.0]}, y)
    assert read_table(save("x\n12\n"), model=model).item() == 12


def test_a_saved_model_knows_that_a_column_held_fractions(save, tmp_path):
    fitted_on(FRACTIONS).save(tmp_path / "model")
    with pytest.raises(TableError, match="held fractions"):
        read_table(save("x\n3\n"), model=woodlot.load(tmp_path / "model"))


def test_a_model_of_a_frame_notices_a_new_percent_sign(save):
    path, model = save("x\n10%\n"), fitted_on(list(range(60)))
    with pytest.raises(TableError, match="had none in training"):
        read_table(path, model=model)
    assert read_table(path, model=model, percent=True).item() == 10
    assert read_table(path, model=fitted_on([3 * n for n in FRACTIONS])).item() == 0.1


@pytest.mark.parametrize("content", ["x\n2.500\n", "x\tz\n2.500\t1\n"])
def test_a_model_of_small_numbers_settles_a_point(save, content):
    assert read_table(save(content), model=fitted_on([1.5, 2.5, 3.5])).item() == 2.5


def test_a_model_of_thousands_does_not_take_a_point_for_granted(save):
    path = save("x,z\n2.500,1\n")
    assert read_table(path, model=fitted_on([1, 2, 3])).item() == 2.5
    with pytest.raises(TableError, match=r"2\.5 or 2500"):
        read_table(path, model=fitted_on([1000, 2000, 3000]))


def test_a_model_of_a_frame_does_not_guess_the_clock(later):
    schema = learn_schema({"x": [datetime(2024, 1, 1, tzinfo=UTC)]})
    with pytest.raises(TableError, match="no offsets from UTC, but had them in training"):
        later(schema, "x,z\n2024-06-01 12:00,1\n")


@pytest.mark.parametrize("option", ["drop", "text"])
@pytest.mark.parametrize(
    ("first", "other", "cell", "value"),
    [
        ("1.234,5", "1.2", "2.500", 2500),
        ("25/01/2024", "01/26/2024", "03/02/2024", date(2024, 2, 3)),
    ],
)
def test_a_column_that_training_did_not_parse_does_not_overrule_it(
    train, later, option, first, other, cell, value
):
    schema = train(f"x;z\n{first};{other}\n", **{option: ["z"]})
    content = f"x;z\n{cell};{other}\n"
    with pytest.raises(TableError, match="may have changed since training"):
        later(schema, content)
    assert later(schema, content, decimal=",", day_first=True)["x"][0] == value


def test_a_sheet_stores_a_percentage_as_a_fraction(train, later, save_workbook):
    assert later(train(PERCENT), save_workbook(Data=[["x", "z"], [0.1, 1]]))["x"][0] == 0.1


def test_calendar_parts_are_on_the_clock_that_the_file_gave(train):
    assert train("x,z\n2024-01-01T10:00-05:00,1\n").columns[0].calendar_zone == "-05:00"


def test_read_table_gives_times_that_compare_with_those_in_utc(save):
    path = save("x,z\n2024-01-01T10:00+05:00,1\n")
    model = woodlot.DecisionTreeRegressor().fit(read_table(path), [0])
    for frame in (read_table(path), read_table(path, model=model)):
        assert frame.filter(pl.col("x") == datetime(2024, 1, 1, 5, tzinfo=UTC)).height == 1


@pytest.fixture
def headerless(train):
    """A model of a file whose columns are target, feature, weight, a dropped one and feature."""
    return train("0,1,2,3,4\n", ["column_1", "column_3"], header_line=0, drop=["column_4"])


@pytest.mark.parametrize(
    "content", ["0,1,2,3,4\n", "1,2,3,4\n", "1,3,4\n", "1,4\n", "column_5,column_2\n4,1\n"]
)
def test_without_a_header_nothing_shifts(headerless, later, content):
    assert later(headerless, content).rows() == [(1, 4)]


def test_without_a_header_the_target_and_empty_columns_keep_their_places(headerless, later):
    assert later(headerless, "0,1,3,4\n", [Column("column_1", "number")]).rows() == [(1, 4, 0)]
    assert later(headerless, "0,,2,3,4\n").rows() == [(None, 4)]
    assert later(headerless, "0,1,2,3,4,\n").rows() == [(1, 4)]
    for content in ("0,1,2,3,4,5\n", "1,2,3,4,\n"):
        with pytest.raises(TableError, match=r"not clear which is which.* 4 without 'column_1'"):
            later(headerless, content)


@pytest.mark.parametrize(
    "change",
    [{"notations": 3}, {"notations": [{}]}, {"width_without_header": 10**12}, {"roles": [1]}],
    ids=str,
)
def test_a_damaged_account_is_refused(train, change):
    data = train(COMMAS).to_json()
    with pytest.raises(ValueError, match="training file is not valid"):
        Schema.from_json(data | {"file": data["file"] | change})


def test_stored_numbers_have_no_sign_to_lose(tmp_path):
    pl.DataFrame({"x": [5.0]}).write_parquet(tmp_path / "later")
    assert read_table(tmp_path / "later", model=fitted_on(FRACTIONS)).item() == 5
