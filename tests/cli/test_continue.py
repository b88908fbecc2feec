"""`woodlot train --continue`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import woodlot


@pytest.fixture(autouse=True)
def _months(_in_a_folder_of_tables):
    for seed, stores in enumerate([{"a": 0, "b": 1}, {"a": 0, "b": 1, "c": 10, "d": -10}]):
        random = np.random.default_rng(seed)
        store = random.choice(list(stores), 400)
        sales = [stores[name] for name in store] + random.normal(0, 0.1, 400)
        table = pl.DataFrame({"store": store, "rep": np.arange(400) % 20, "sales": sales})
        table.write_csv(f"{seed}.csv")


def test_it_gives_the_model_of_a_warm_start(run):
    run("train 0.csv --target sales --group rep --set learning_rate=0.3 --out m.woodlot")
    table, expected = pl.read_csv("1.csv"), woodlot.load("m.woodlot").set_params(warm_start=True)
    expected.fit(table.drop("sales"), table["sales"], groups="rep")
    summary = run("train 1.csv --continue m.woodlot --out m.woodlot --json").json
    assert (summary["target"], summary["score"]) == ("sales", None)
    model = woodlot.load("m.woodlot")
    assert_array_equal(model.predict(table), expected.predict(table))
    assert_allclose(model.predict({"store": ["c", "d"]}), [10, -10], atol=0.2)


def test_the_weights_of_the_first_fit_are_read_again(run, refusal):
    for name in "0.csv", "1.csv":
        table = pl.read_csv(name)
        wrong = table.with_columns(pl.col("sales") + 1000, trust=0)
        pl.concat([table.with_columns(trust=1), wrong]).write_csv(f"weighted{name}")
    run("train weighted0.csv --target sales --weight trust --set n_estimators=5 --out m.woodlot")
    more = "--continue m.woodlot --set learning_rate=0.5 --set n_estimators"
    for n_rounds in 20, 25:
        run(f"train weighted1.csv {more}={n_rounds} --out m.woodlot")
        predicted = woodlot.load("m.woodlot").predict({"store": ["c"], "rep": [0]})
        assert_allclose(predicted, 10, atol=0.5)
    assert "'trust'" in refusal(f"train 1.csv {more}=26")
    run(f"train 1.csv {more}=26 --drop trust --out m.woodlot")
    run(f"train 1.csv {more}=27")


def test_the_groups_may_have_another_name(run, refusal):
    run("train 0.csv --target sales --group rep --set learning_rate=0.3 --out m.woodlot")
    pl.read_csv("1.csv").rename({"rep": "agent"}).write_csv("renamed.csv")
    assert "give --group" in refusal("train renamed.csv --continue m.woodlot")
    run("train renamed.csv --continue m.woodlot --group agent --out renamed.woodlot")
    run("train 1.csv --continue m.woodlot --out m.woodlot")
    table = pl.read_csv("1.csv")
    assert_array_equal(*(woodlot.load(f"{n}.woodlot").predict(table) for n in ("renamed", "m")))


@pytest.mark.parametrize("flags", ["--model forest", "--preset textbook"])
def test_a_model_that_does_not_stop_early_gets_a_hundred_more_trees(run, flags):
    run(f"train 0.csv --target sales {flags} --set n_estimators=3 --out m.woodlot")
    assert "103 trees" in run("train 1.csv --continue m.woodlot").out
    assert "5 trees" in run("train 1.csv --continue m.woodlot --set n_estimators=5").out


def test_mistakes_are_named(run, refusal):
    run("train 0.csv --target sales --model tree --out m.woodlot")
    assert "is for boosting and forests" in refusal("train 1.csv --continue m.woodlot")
    assert "--model is for a first fit" in refusal("train 1.csv --continue m.woodlot --model tree")
    assert "--target" in refusal("train 1.csv")


@pytest.mark.parametrize("targets", [["sales"], ["sales", "rep"]])
def test_an_update_with_an_array_keeps_the_names_of_the_targets(run, refusal, targets):
    flags = " ".join(f"--target {name}" for name in targets)
    run(f"train 0.csv {flags} --set learning_rate=0.3 --out m.woodlot")
    table, model = pl.read_csv("1.csv"), woodlot.load("m.woodlot").set_params(warm_start=True)
    model.fit(table.drop(targets), table[targets].to_numpy().squeeze()).save("m.woodlot")
    assert run("evaluate m.woodlot 1.csv").out == run(f"evaluate m.woodlot 1.csv {flags}").out
    assert "This model was updated" in refusal("predict m.woodlot 1.csv --interval 0.9")
