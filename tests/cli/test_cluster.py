from pathlib import Path

import pytest
from distributed import LocalCluster

import woodlot


@pytest.fixture(scope="module")
def address():
    how = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", **how
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(autouse=True)
def _parts(_in_a_folder_of_tables):
    """Parquet files, of which the first has no rows and the second only one species."""
    table = woodlot.read_table("penguins.csv")
    Path("parts").mkdir()
    for number, (start, n_rows) in enumerate([(0, 0), (0, 100), (100, 244)]):
        table.slice(start, n_rows).write_parquet(f"parts/{number}.parquet")


@pytest.mark.parametrize(
    "flags",
    [
        "--target species --model forest --drop year",
        "--target body_mass_g --drop-missing-target --weight year --set n_folds=2",
        "--target body_mass_g --target year --drop-missing-target --set n_folds=2",
    ],
)
def test_the_model_and_its_score_are_those_of_one_machine(run, address, flags):
    flags += " --set n_estimators=4"
    alone = run(f"train penguins.csv {flags} --out alone --json")
    shared = run(f"train 'parts/*.parquet' {flags} --scheduler {address} --out shared --json")
    assert run("predict shared penguins.csv").out == run("predict alone penguins.csv").out
    assert shared.json["score"]["metrics"] == pytest.approx(alone.json["score"]["metrics"])
    assert shared.err == alone.err


@pytest.mark.parametrize(
    "flags", ["--target year --event male", "--target male --task ranking --group island"]
)
def test_survival_and_ranking_give_the_model_of_one_machine(run, address, flags):
    table = woodlot.read_table("penguins.csv")
    table = table.with_columns(male=table["sex"] == "male").drop("sex")
    table.write_parquet("all.parquet")
    table[:100].write_parquet("parts/1.parquet")
    table[100:].write_parquet("parts/2.parquet")
    Path("parts/0.parquet").unlink()
    flags += " --drop-missing-target --set n_estimators=3"
    run(f"train all.parquet {flags} --out alone")
    run(f"train parts {flags} --scheduler {address} --out shared")
    assert run("predict shared all.parquet").out == run("predict alone all.parquet").out


def test_mistakes_name_the_file(refusal, address):
    on_cluster = f"--scheduler {address} --target"
    missing = refusal(f"train parts/1.parquet {on_cluster} sex --task classification")
    assert "1.parquet, row 4: the target 'sex' has a missing value" in missing
    assert "Is 'species' meant?" in refusal(f"train parts {on_cluster} specie")
    assert "needs Parquet" in refusal(f"train tax.csv {on_cluster} Evade")
    assert "No Parquet file" in refusal(f"train 'none/*' {on_cluster} Evade")
    assert "--scheduler local" in refusal("train 'parts/*.parquet' --target species")
