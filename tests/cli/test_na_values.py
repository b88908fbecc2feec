"""Cells that the user names as missing values, on the command line and in `read_table`."""

from pathlib import Path

import pytest

import woodlot


@pytest.fixture(autouse=True)
def _marked_table(_in_a_folder_of_tables):
    Path("t.csv").write_text("x,y\n1,1.5\n-999,2.5\n-1,0.5\n4,\n5,-999\n6,7.5\n")


def test_a_marked_target_is_missing(run):
    flags = "--na-values -999 --na-values -1 --drop-missing-target"
    err = run(f"train t.csv --target y --model tree {flags}").err
    assert err == "Left out 2 of 6 rows for a missing target.\n"


@pytest.mark.parametrize("markers", [[-999, -1], ["-999", "-1"]])
def test_markers_may_be_numbers_or_text(markers):
    assert woodlot.read_table("t.csv", na_values=markers)["x"].to_list() == [1, None, None, 4, 5, 6]


def test_na_values_by_column_are_refused():
    with pytest.raises(ValueError, match="not a dict"):
        woodlot.read_table("t.csv", na_values={"x": [-999]})
