import polars as pl
import pytest
from model.samples import FIXTURES, table


@pytest.fixture(autouse=True)
def _a_model_and_a_file_in_metres(_in_a_folder_of_tables, run):
    run("train penguins.csv --target body_mass_g --model forest --drop-missing-target --out m")
    penguins = pl.read_csv("penguins.csv", null_values="NA").drop("body_mass_g")
    penguins.with_columns(pl.col("flipper_length_mm") / 1000).write_csv("metres.csv")


def test_drift_names_the_column_and_the_cause(run):
    assert "no column stands out" in run("drift m penguins.csv --fail").out
    assert "another unit: values are about 1,000 times smaller" in run("drift m metres.csv").out
    assert run("drift m metres.csv --json --fail", 3).json["drifted"] == ["flipper_length_mm"]
    assert "Ignored: flipper" in run("drift m metres.csv --fail --ignore flipper_length_mm").out
    assert run("drift m metres.csv --json --reference metres.csv").json["drifted"] == []


def test_predict_warns_and_names_the_command(run):
    err = run("predict m metres.csv --interval 0.9").err
    assert err.startswith("Warning: In this batch, column 'flipper_length_mm' lies outside")
    assert err.endswith("run woodlot drift.\n")
    assert err.count("\n") == 1


def test_an_old_model_is_refused_with_the_flag_to_give(refusal):
    table()[0].write_parquet("rows.parquet")
    old = (FIXTURES / "version_2" / "forest_classifier.woodlot").as_posix()
    assert "give --reference a file of those rows" in refusal(f"drift '{old}' rows.parquet")
