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
