"""The command `woodlot scorecard`."""

import polars as pl

import woodlot

TRAIN = "train penguins.csv --target sex --drop-missing-target --preset additive --set blend=None"


def test_it_prints_and_writes_the_librarys_scorecard(run, refusal):
    run(f"{TRAIN} --set n_interactions=0 --out m")
    model = woodlot.load("m")
    assert run("scorecard m").out == f"{woodlot.scorecard(model)}\n"

    card = woodlot.scorecard(model, points_to_double=20, adverse="male", base_odds=2, decimals=0)
    scale = "--points-to-double 20 --adverse male --base-odds 2 --decimals 0"
    assert run(f"scorecard m {scale} --out card.csv --json").json == card.to_dict()
    assert pl.read_csv("card.csv")["points"].equals(card.to_frame()["points"])

    assert "need both" in refusal("scorecard m --base-odds 2")
    assert "would be overwritten" in refusal("scorecard m --out m")
