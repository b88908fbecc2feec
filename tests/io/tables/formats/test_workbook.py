from datetime import date, datetime, time, timedelta

import openpyxl
import pytest
import xlsxwriter

from woodlot.io.tables import TableError, read_table
from woodlot.io.tables.formats import limits


@pytest.mark.parametrize(
    "values",
    [
        [1e-12, 0.123456789012345, 1e20],
        [1.234, 2.345],
        ["01234", "7"],
        [True, False],
        [date(2024, 1, 2), date(1950, 12, 31)],
        [datetime(2024, 1, 2, 3, 4, 5), datetime(2024, 1, 2)],
        [time(8, 30), time(0, 0)],
        [timedelta(hours=36), timedelta(minutes=5)],
    ],
    ids=str,
)
def test_stored_values_come_back(save_workbook, values):
    path = save_workbook(Data=[["x", "y"], *([value, "q"] for value in values)])
    assert read_table(path)["x"].to_list() == values


def test_an_error_cell_is_a_missing_value(save_workbook):
    path = save_workbook(Data=[["x", "y"], ["#DIV/0!", "#N/A"], [1.5, "q"], [2, "#REF!"]])
    assert read_table(path).rows()[-2:] == [(1.5, "q"), (2, None)]


def test_a_message_has_the_row_number_of_the_sheet(save_workbook):
    path = save_workbook(Data=[[], [None, "x", "y"], [None, 1, 2], [None, "tbd", 2], [None, 3, 2]])
    with pytest.raises(TableError, match="row 4: 'tbd' in column 'x'"):
        read_table(path)


def test_text_with_decimal_commas_beside_stored_numbers(save_workbook):
    path = save_workbook(Data=[["x", "y", "z"], ["12.000", "0,5", 1.234]])
    with pytest.raises(TableError, match="decimal=','"):
        read_table(path)
    assert read_table(path, decimal=",").row(0) == (12000, 0.5, 1.234)


def test_several_sheets(save_workbook):
    path = save_workbook(May=[["x"], [1]], June=[["x"], [2]])
    with pytest.raises(TableError, match=r"several sheets: 'May', 'June'. Use sheet="):
        read_table(path)
    with pytest.raises(TableError, match="no sheet 'July'"):
        read_table(path, sheet="July")
    assert read_table(path, sheet="june").item() == 2


def test_a_formula_without_a_result(save_workbook):
    path = save_workbook(Plain=[["x"], [1]], Data=[[], [None, "x", "y"], [None, 1, "=B3*2"]])
    with pytest.raises(TableError, match=r"cell C3 has a formula .* drop=\['y'\]"):
        read_table(path, sheet="Data")
    assert read_table(path, sheet="Data", drop=["y"]).item() == 1
    assert read_table(path, sheet="Plain").item() == 1


def test_the_zeros_that_xlsxwriter_saves_are_no_results(tmp_path):
    for name, result in {"bare": 0, "calculated": 2}.items():
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["x", 1])
            sheet.write("B1", "y")
            sheet.write_formula("B2", "=A2*2", None, result)
    assert read_table(tmp_path / "calculated").row(0) == (1, 2)
    with pytest.raises(TableError, match="cell B2 has a formula"):
        read_table(tmp_path / "bare")


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(save_workbook):
    path = save_workbook(Data=[["x"], *[[]] * 5000, {"XFD": 1}])
    with pytest.raises(TableError, match="5,002 rows and 16,384 columns"):
        read_table(path)


def test_past_the_unpacked_limit(save_workbook, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(TableError, match="more than the limit"):
        read_table(save_workbook(Data=[["x"], [1]]))


@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)], ids=str)
def test_times_and_long_durations_are_no_dates(tmp_path, epoch):
    rows = [
        (date(1910, 3, 10), timedelta(days=70), time(8, 30), date(2024, 1, 2)),
        (date(1905, 1, 1), timedelta(days=4000, hours=1), time(0, 0), None),
    ]
    book = openpyxl.Workbook()
    book.epoch = epoch
    sheet = book.create_sheet("Second")
    for row in [("born", "wait", "at", "day"), *rows]:
        sheet.append([None, *row])
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").rows() == rows


@pytest.mark.parametrize(
    "note", [[["Exported in May"]], [["Notes"], [], ["From the till"], ["By Ann"]]]
)
def test_a_sheet_of_notes_is_no_table(save_workbook, note):
    assert read_table(save_workbook(About=note, Data=[["x", "y"], [1, 2]])).rows() == [(1, 2)]
