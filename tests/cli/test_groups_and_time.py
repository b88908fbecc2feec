from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from tuning.samples import daily, noisy

import woodlot
from woodlot.cli.inputs import for_training
from woodlot.cli.options import ColumnRoles
from woodlot.io.tables import ReadOptions
from woodlot.tasks import REGRESSION

FLAGS = "visits.csv --target spent"


@pytest.fixture(autouse=True)
def visits(_in_a_folder_of_tables):
    """A table in which one customer is no number, which would be an error in a feature."""
    size = np.random.default_rng(0).uniform(size=200)
    frame = pl.DataFrame(
        {
            "customer": [*(str(n // 2) for n in range(199)), "walk-in"],
            "day": [date(2024, 1, 1) + timedelta(n) for n in range(200)],
            "size": size,
            "spent": 3 * size,
        }
    )
    frame.write_csv("visits.csv")
    return frame


@pytest.mark.parametrize(
    ("cells", "groups"),
    [("1 10 2", [1, 10, 2]), ("1 01 1.0", ["1", "01", "1.0"]), ("5kg 7% x", ["5kg", "7%", "x"])],
)
def test_different_texts_are_different_groups(cells, groups):
    Path("t.csv").write_text("g,x,y\n" + "".join(f"{cell},1,2\n" for cell in cells.split()))
    roles = ColumnRoles(("y",), row_arguments={"groups": "g"})
    rows = for_training("t.csv", ReadOptions(), roles, REGRESSION).given
    assert (rows.X["g"].to_list(), rows.groups) == (groups, "g")


@pytest.mark.parametrize(
    "flag",
    ["--group customer", "--time day --drop customer"],
)
def test_a_model_is_trained_traced_and_used_without_its_groups(run, visits, flag):
    assert run(f"train {FLAGS} {flag} --set n_estimators=3 --out m").err == ""
    assert list(woodlot.load("m").feature_names_in_) == ["day", "size"]
    assert run("trace m visits.csv --json").json["rounds"]
    visits.drop("customer").write_csv("new.csv")
    assert run("predict m new.csv") == run("predict m visits.csv")
    for file in ("new.csv", "visits.csv"):
        assert run(f"report m {file} --out r.html").err == "Wrote r.html.\n"


def test_a_date_brings_a_warning_and_a_score_on_the_latest_rows(run):
    X, y = daily(100)
    X.with_columns(sold=y).write_csv("sales.csv")
    line = "train sales.csv --target sold --set n_estimators=60 --set n_folds=3 --json"
    shuffled, by_time = run(line), run(f"{line} --time day")
    assert "give --time 'day'" in shuffled.err
    latest = shuffled.json["latest_score"]
    assert latest["n_rows"] == 120
    assert latest["metrics"]["rmse"] > 1.5 * shuffled.json["score"]["metrics"]["rmse"]
    assert (by_time.err, by_time.json["score"]["kind"]) == ("", "later-rows")
    assert by_time.json["score"]["metrics"]["rmse"] == pytest.approx(np.hypot(2, 0.5), rel=0.2)


def test_trace_needs_the_groups(run, refusal, visits):
    run(f"train {FLAGS} --group customer --set n_estimators=3 --out m")
    visits.drop("customer").write_csv("new.csv")
    assert "new.csv lacks the groups column 'customer'" in refusal("trace m new.csv")


def test_compare_takes_the_groups(run, visits):
    X, y = visits.drop("spent"), visits["spent"]
    printed = run(f"compare {FLAGS} --group customer --folds 2 --no-best --json").json
    expected = woodlot.compare(X, y, n_folds=2, groups="customer", best=False)
    assert [row["name"] for row in printed["standings"]] == [s.name for s in expected.standings]


@pytest.mark.parametrize("command", ["train", "compare"])
@pytest.mark.parametrize(
    ("row", "flags", "column"),
    [(",2025-01-01", "--group customer", "customer"), ("7,", "--time day --drop customer", "day")],
)
def test_a_missing_cell_is_reported_with_its_line(refusal, command, row, flags, column):
    with Path("visits.csv").open("a") as file:
        file.write(f"{row},0.5,1.5\n")
    message = refusal(f"{command} {FLAGS} {flags}")
    assert f"line 202: column '{column}' has a missing value" in message


def test_a_family_that_holds_no_rows_out_refuses_the_flags(refusal):
    assert "takes no --time. That is for boosting and random forest" in refusal(
        f"train {FLAGS} --time day --drop customer --model tree"
    )


@pytest.mark.parametrize("family", ["boosting", "forest"])
def test_a_table_of_copies_is_scored_for_new_rows_and_for_rows_that_recur(run, family):
    X, y = noisy(200, noise=2)
    pl.concat([pl.DataFrame(X).with_columns(y=y)] * 3).write_csv("thrice.csv")
    line = f"train thrice.csv --target y --model {family} --set n_estimators=60"
    line += " --set n_folds=3" * (family == "boosting")
    printed = run(f"{line} --json").json
    assert printed["score"]["kind"] == "new-rows"
    assert printed["score"]["metrics"]["rmse"] > 2 > printed["recurring_score"]["metrics"]["rmse"]
