"""`predict --reasons`, `evaluate --by` and `calibrate`."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import woodlot

FORMULA = "=late"


@pytest.fixture
def loans():
    """Write a table, and a model that reads two of its columns and learnt from other rows."""
    rng = np.random.default_rng(0)
    late, income = rng.integers(4, size=600), rng.integers(10, 90, size=600)
    table = pl.DataFrame(
        {
            FORMULA: late,
            "income": income,
            "sex": [("f", "m", None)[k % 3] for k in range(600)],
            "branch": np.arange(600) % 25,
            "day": [date(2024, 1, 1) + timedelta(k % 25) for k in range(600)],
            "outcome": np.where(late - income / 30 + rng.logistic(size=600) > 1, "bad", "good"),
        }
    )
    model = woodlot.DecisionTreeClassifier(max_depth=3, class_weight="balanced")
    model.fit(table[:300, :2], table["outcome"][:300]).save("m.woodlot")
    table[300:].write_csv("loans.csv")
    return model, table[300:]


def test_reasons_are_those_of_python_and_stay_text(run, loans):
    model, table = loans
    names = {"income": "Income = pay"}
    expected = woodlot.reasons(model, table, adverse="bad", names=names).to_frame()
    line = "predict m.woodlot loans.csv --adverse bad --reason-name 'income=Income = pay' --reasons"
    run(f"{line} --out out.xlsx")
    assert woodlot.read_table("out.xlsx")[:, 3:].equals(expected["reason_1", "reason_2"])
    out, err = run(f"{line} 1")
    assert (",'=late is 3\n" in out, ",=" in out, "reason_2" in out, err) == (
        True,
        False,
        False,
        "",
    )
    assert "raised the chance of good" in run("predict m.woodlot loans.csv --reasons").err
    flagged = run("predict m.woodlot loans.csv --reasons 1 --threshold 0.5 --pos-label bad").table
    assert flagged["reason_1"].is_null().equals(expected["reason_1"].is_null())


def test_reasons_are_the_same_from_a_file_that_is_read_in_pieces(run, loans, as_if_large):
    loans[1].write_parquet("loans.parquet")
    whole = run("predict m.woodlot loans.parquet --reasons --keep day").out
    with as_if_large():
        assert run("predict m.woodlot loans.parquet --reasons --keep day").out == whole


@pytest.mark.parametrize("by", ["sex", "branch", "day", "income", "outcome"])
def test_groups_are_those_of_python(run, loans, by):
    model, table = loans
    expected = woodlot.evaluate(model, table, table["outcome"], by=by, threshold=0.3).to_dict()
    assert run(f"evaluate m.woodlot loans.csv --by {by} --threshold 0.3 --json").json == expected


def test_codes_are_not_cut_into_ranges_and_rows_without_a_target_are_in_no_group(run, loans):
    table = loans[1].with_columns(outcome=pl.when(pl.col("branch") > 0).then("outcome"))
    table.write_csv("loans.csv")
    found = run(
        "evaluate m.woodlot loans.csv --by branch --text branch --drop-missing-target --json"
    )
    sizes = {name: group["n_rows"] for name, group in found.json["by_group"].items()}
    assert sizes == {str(branch): 12 for branch in range(1, 25)}


def test_calibration_is_that_of_python(run, loans):
    model, table = loans
    expected = model.calibrate(table, table["outcome"]).predict_proba(table)[:, 0]
    assert (
        run("predict m.woodlot loans.csv --calibrate loans.csv").table["probability_bad"].to_list()
        == expected.tolist()
    )
    run("calibrate m.woodlot loans.csv --out m.woodlot")
    np.testing.assert_array_equal(woodlot.load("m.woodlot").predict_proba(table)[:, 0], expected)
    assert "calibrated on 300 rows" in run("describe m.woodlot").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict --adverse bad", "--adverse has no effect without --reasons"),
        ("predict --reasons --adverse awful", "--adverse awful is not among the classes"),
        ("predict --reasons --reason-name income", "takes COLUMN=WORDS"),
        ("predict --reasons --reason-name incme=Pay", "Is 'income' meant"),
        ("predict --reasons --reasons-for a", "--reasons-for is for a model of several"),
        ("evaluate --by sx", "Is 'sex' meant"),
        ("calibrate --out loans.csv", "would be overwritten"),
    ],
)
def test_a_mistake_is_named(refusal, loans, line, message):
    command, _, flags = line.partition(" ")
    assert message in refusal(f"{command} m.woodlot loans.csv {flags}")
    assert Path("loans.csv").read_text().startswith(FORMULA)
