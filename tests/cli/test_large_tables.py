"""`train` and `predict` give the same results whether or not the table stays on disk."""

import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from woodlot.streaming import PieceByPiece

N_ROWS = 240
QUICK = "--set learning_rate=0.3 --set n_iter_no_change=2 --set blend=none"


@pytest.fixture(autouse=True)
def _sales(_in_a_folder_of_tables):
    rng, row = np.random.default_rng(0), np.arange(N_ROWS)
    size = rng.normal(size=N_ROWS)
    start = datetime.datetime(2020, 1, 1, tzinfo=datetime.timezone(datetime.timedelta(hours=5)))
    frame = pl.DataFrame(
        {
            "size": np.where(row % 31, size, -999),
            "zip": rng.integers(10, 14, N_ROWS),
            "sold": [(start + datetime.timedelta(hours=71 * int(i))).isoformat() for i in row],
            "weight": rng.integers(3, size=N_ROWS),
            "price": 3 * size + 20,
            # One whole piece has no target.
            "kind": [None if 60 < i < 150 else "ab"[int(size[i] > 0)] for i in row],
        }
    )
    frame.write_csv("sales.csv")
    frame.with_columns(pl.col("sold").str.to_datetime(time_zone="UTC")).write_parquet(
        "sales.parquet", row_group_size=100
    )


@pytest.mark.parametrize(
    "arguments",
    [
        f"sales.csv --target price --drop kind --na-values -999 --text zip {QUICK}",
        f"sales.parquet --target price --na-values -999 --time sold --weight weight {QUICK}",
        "sales.csv --target kind --drop-missing-target --weight weight --set n_estimators=3",
        "sales.parquet --target kind --drop-missing-target --text zip --model tree",
        "sales.csv --target price --event kind --event-value a --drop-missing-target "
        "--drop sold --set n_estimators=3",
    ],
)
def test_train_saves_and_prints_the_same(run, as_if_large, monkeypatch, arguments):
    line = f"train {arguments} --set random_state=0 --json --out model.woodlot"
    expected = run(line), Path("model.woodlot").read_bytes()
    assert expected[0].json["score"]
    fits, run_job = [], PieceByPiece.run
    monkeypatch.setattr(PieceByPiece, "run", lambda *given: fits.append(1) or run_job(*given))
    with as_if_large():
        assert (run(line), Path("model.woodlot").read_bytes()) == expected
    assert fits


def test_a_model_is_continued_in_the_same_way(run, as_if_large):
    run("train sales.csv --target price --target size --set n_estimators=2 --out first.woodlot")
    line = "train sales.csv --continue first.woodlot --set n_estimators=4 --out model.woodlot"
    expected = run(line), Path("model.woodlot").read_bytes()
    with as_if_large():
        assert (run(line), Path("model.woodlot").read_bytes()) == expected


def test_a_fault_in_a_late_row_is_reported_with_its_line(refusal, as_if_large):
    with open("sales.csv", "a") as file:
        file.write("1,10,2024-01-01T10:00:00+05:00,-1,5,a\n")
    with as_if_large():
        assert f"line {N_ROWS + 2}" in refusal("train sales.csv --target price --weight weight")


def test_a_target_that_is_always_missing_is_refused(refusal, as_if_large):
    pl.read_csv("sales.csv").with_columns(price=None).write_csv("sales.csv")
    with as_if_large():
        line = "train sales.csv --target price --drop-missing-target --task regression"
        assert "only missing values" in refusal(line)


@pytest.mark.parametrize("data", ["sales.csv", "sales.parquet"])
def test_predict_writes_the_same(run, as_if_large, data):
    run(f"train {data} --target price --time sold --text zip --out model.woodlot {QUICK}")
    line = f"predict model.woodlot {data} --interval 0.8 --keep price --keep zip"
    expected = run(line).out
    run(f"{line} --out whole.parquet")
    with as_if_large():
        assert run(line).out == expected
        run(f"{line} --out pieces.parquet")
        run(f"{line} --out pieces.xlsx")
        assert run(f"predict model.woodlot {data}").table.shape == (N_ROWS, 1)
    assert pl.read_parquet("pieces.parquet").equals(pl.read_parquet("whole.parquet"))


def test_a_warning_that_every_piece_gives_is_shown_once(run, as_if_large):
    run("train sales.csv --target price --text zip --model tree --out model.woodlot")
    pl.read_csv("sales.csv").with_columns(zip=pl.row_index() + 100).write_csv("later.csv")
    with as_if_large():
        assert run("predict model.woodlot later.csv").err.count("not seen in training") == 1


def test_a_late_piece_that_the_model_refuses_leaves_no_output(run, refusal, as_if_large):
    pl.DataFrame({"id": range(N_ROWS), "x": 1, "y": range(N_ROWS)}).write_csv("sorted.csv")
    run("train sorted.csv --target y --model tree --out model.woodlot")
    pl.DataFrame({"id": [*range(N_ROWS), 10**6], "x": 1}).write_csv("later.csv")
    Path("old.csv").write_text("old")
    before = set(Path().iterdir())
    with as_if_large():
        for out in ("-", "old.csv", "new.parquet"):
            assert "far outside" in refusal(f"predict model.woodlot later.csv --out {out}")
    assert (set(Path().iterdir()), Path("old.csv").read_text()) == (before, "old")
