"""At prediction, the model's schema decides how each column is read."""

from dataclasses import replace
from datetime import date, time, timedelta

import numpy as np
import polars as pl
import pytest

import woodlot
from woodlot.data.column import Column
from woodlot.data.schema import Schema
from woodlot.estimators.base import model_of, set_model
from woodlot.io.tables import ReadOptions, TableError, TableWarning, read_for_model, read_table
from woodlot.tasks import CLASSIFICATION


def fitted(columns, classes=None):
    X = pl.DataFrame(columns) if isinstance(columns, dict) else columns
    model = woodlot.DecisionTreeRegressor().fit(X, np.zeros(len(X)))
    if classes is not None:
        set_model(model, replace(model_of(model), task=CLASSIFICATION, classes=classes))
    return model


@pytest.mark.parametrize(
    ("training", "cells", "values"),
    [
        (["01234", "SW1"], ["01234"], ["01234"]),
        (["01234", "90210"], ["1234", "90210.0"], ["01234", "90210"]),
        (["7", "x"], ["7"], ["7"]),
        (["New York", "Oslo"], [" new york", "NEWYORK", "Rome"], ["New York", "New York", "Rome"]),
        (["WD ", "New"], ["WD", "WD "], ["WD ", "WD "]),
        (["round", "Inc."], ["round.", "Inc"], ["round", "Inc."]),
        (["NA", "EU"], ["NA"], ["NA"]),
        (["Na", "Cl"], ["NA", "na"], [None, "Na"]),
        (["2024-01-15", "x"], ["2024-01-15"], ["2024-01-15"]),
        ([1.5, 2.5], ["007", "n/a"], [7, None]),
        ([True, False], ["Yes", "0", "F"], [True, False, False]),
        ([date(2024, 1, 1)], ["20240115"], [date(2024, 1, 15)]),
        ([date(2024, 1, 1)], ["2024-02", "Mar 2024"], [date(2024, 2, 1), date(2024, 3, 1)]),
        (["2024-01", "x"], ["2024-01"], ["2024-01"]),
        ([time(1)], ["8:30"], [time(8, 30)]),
        ([timedelta(1)], ["8:30"], [timedelta(hours=8.5)]),
    ],
    ids=str,
)
def test_cells_are_read_as_in_training(save, training, cells, values):
    path = save("x,y\n" + "".join(f"{cell},q\n" for cell in cells))
    assert read_table(path, model=fitted({"x": training}))["x"].to_list() == values


@pytest.mark.parametrize("value", ["a", 1.5, True, date(2024, 1, 1), time(1), timedelta(1)])
def test_one_row_with_a_missing_value_can_be_encoded(save, value):
    model = fitted({"x": [value], "y": [1]})
    frame = read_table(save("x,y\n,1\n"), model=model)
    assert frame.rows() == [(None, 1)]
    assert model_of(model).schema.encode(frame).n_rows == 1


def test_columns_are_matched_by_name_and_others_are_not_parsed(save):
    path = save("when, BODY MASS ,Sex\n01/02/2024,3,MALE\n")
    frame = read_table(path, model=fitted({"sex": ["male"], "body mass": [1]}))
    assert frame.to_dict(as_series=False) == {"sex": ["male"], "body mass": [3]}


def test_names_that_differ_only_in_case_stay_apart(save):
    assert read_table(save("X,x\n1,2\n"), model=fitted({"x": [0], "X": [0]})).row(0) == (2, 1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("mas,y\n1,2\n", "lacks the column 'mass'. Is 'mas' meant?"),
        ("mass,mass\n1,2\n", "columns 1 and 2 share the name 'mass'"),
        ("mass,y\n1,2\nheavy,2\n3,2\n", "line 3: 'heavy' in column 'mass' is not a number"),
        ("mass,y\n1,p\n2,q\n3,Total\n", "totals row"),
    ],
)
def test_what_cannot_be_read(save, content, cause):
    with pytest.raises(TableError, match=cause):
        read_table(save(content), model=fitted({"mass": [1]}))


def test_a_cell_between_two_categories(save):
    with pytest.warns(TableWarning, match="could be the category"):
        frame = read_table(save("x,y\nAB,1\n"), model=fitted({"x": ["ab", "Ab"]}))
    assert frame["x"].to_list() == ["AB"]


@pytest.mark.parametrize(
    ("classes", "cell", "value"),
    [
        (["No", "Yes"], "YES", "Yes"),
        (["0", "1"], "1", "1"),
        ([0, 1], "1.0", 1),
        ([False, True], "true", True),
    ],
)
def test_the_target_is_read_as_the_classes(save, classes, cell, value):
    model = fitted({"x": [1]}, classes=np.array(classes))
    assert read_table(save(f"y,x\n{cell},2\n"), model=model, target="y").row(0) == (2, value)


def test_a_regressor_has_numbers_for_a_target(save):
    assert read_table(save("y;x\n1,5;2\n"), model=fitted({"x": [1]}), target="y").row(0) == (2, 1.5)


def test_kept_columns_are_as_written_and_an_ignored_one_may_be_absent(save, model_with):
    schema = Schema((Column("x", "number"), Column("name", "ignored")), named=True)
    contents, kept = read_for_model(
        save("id,x\n007,1.50\n"), model_with(schema), ReadOptions(), keep=["id", "x"]
    )
    assert contents.frame.row(0) == (1.5, None)
    assert kept.row(0) == ("007", "1.50")


def test_a_row_that_gets_no_prediction_is_named(save):
    with pytest.warns(TableWarning, match="line 3 is empty"):
        frame = read_table(save("x,y\n1,2\n,\n3,4\n"), model=fitted({"x": [1]}))
    assert frame["x"].to_list() == [1, 3]


def test_parquet_of_other_types(tmp_path):
    pl.DataFrame({"zip": [1234.0, float("nan")], "x": ["1.5", "NA"]}).write_parquet(tmp_path / "t")
    frame = read_table(tmp_path / "t", model=fitted({"zip": ["01234", "90210"], "x": [1, 2]}))
    assert frame.rows() == [("01234", 1.5), (None, None)]


def test_an_unfitted_model(save):
    with pytest.raises(TypeError, match="fitted Woodlot estimator"):
        read_table(save("x\n1\n"), model=object())


@pytest.mark.parametrize("model", [None, fitted({"x": [1.5]})], ids=["training", "model"])
@pytest.mark.parametrize("cell", ["-999", "-999.0", "-999,00"])
def test_a_number_that_stands_for_a_missing_value_in_any_spelling(save, model, cell):
    frame = read_table(save(f"x;y\n{cell};q\n7;q\n"), model=model, na_values=["-999"])
    assert frame["x"].to_list() == [None, 7]


def test_a_spreadsheets_count_of_days_is_named(save):
    with pytest.raises(TableError, match=r"'45324' .* format the column as dates"):
        read_table(save("x,y\n45324,q\n"), model=fitted({"x": [date(2024, 1, 1)]}))


def test_a_model_without_names_takes_columns_in_order(save):
    model = fitted(np.eye(2))
    assert read_table(save("3,4\n"), model=model, header_line=0).row(0) == (3, 4)
    assert read_table(save("x1,x0\n3,4\n"), model=model).row(0) == (4, 3)
    path = save("y,id,b,a\n1,2,3,4\n")
    with pytest.warns(TableWarning, match="taken in their order"):
        assert read_table(path, model=model, target="y", drop=["id"]).row(0) == (3, 4, 1)
    with pytest.raises(TableError, match="its 2 columns in order, but there are 4"):
        read_table(path, model=model)
    with pytest.raises(TableError, match="lacks the columns 'x0', 'x1'"):
        read_table(save("a,b\n3,4\n"), model=fitted({"x0": [1], "x1": [1]}))


def test_a_file_that_is_said_to_have_no_header_gives_its_columns_in_order(save):
    model = fitted({"town": ["7", "x"], "age": [1, 2]})
    frame = read_table(save("7,30\n"), model=model, header_line=0)
    assert frame.to_dicts() == [{"town": "7", "age": 30}]
    with pytest.raises(TableError, match="its 2 columns in order, but there are 3"):
        read_table(save("7,30,1\n"), model=model, header_line=0)


def test_a_name_may_have_spaces_for_underscores(save):
    assert read_table(save("Sold On,y\n1,2\n"), model=fitted({"sold_on": [1]})).item() == 1


def test_amounts_that_fit_was_given_as_text(save):
    model = woodlot.DecisionTreeRegressor().fit({"x": [f"{n}%" for n in range(300)]}, range(300))
    assert model.predict(read_table(save("x\n250%\n"), model=model)) == 250
    with pytest.raises(TableError, match="has no % sign, as the column had in training"):
        read_table(save("x\n250\n"), model=model)
