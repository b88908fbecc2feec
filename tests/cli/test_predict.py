import io
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import woodlot


def test_classes_and_probabilities_are_the_models(run):
    run("train penguins.csv --target species --model forest --set n_estimators=5 --out m")
    result = run("predict m penguins.csv --keep year").table
    model, X = woodlot.load("m"), woodlot.read_table("penguins.csv")
    names = [f"probability_{name}" for name in ("Adelie", "Chinstrap", "Gentoo")]
    assert result.columns == ["year", "prediction", *names]
    assert result["year"].equals(X["year"])
    assert result["prediction"].to_list() == model.predict(X).tolist()
    np.testing.assert_array_equal(result[names], model.predict_proba(X))
    run("predict m penguins.csv --out p.parquet")
    assert pl.read_parquet("p.parquet").equals(result.drop("year"))


@pytest.mark.parametrize(
    ("first", "second", "written"),
    [
        ("false", "true", "false"),
        ("0", "1", "0"),
        ("01", "02", "01"),
        ("2024-01-31", "2024-02-01", "2024-01-31"),
        ("=1+1", "x", "'=1+1"),
    ],
)
def test_labels_come_back_as_they_were_and_stay_text(run, first, second, written):
    Path("t.csv").write_text("size,kind\n" + f"1,{first}\n2,{second}\n" * 3)
    run("train t.csv --target kind --model tree --out m")
    header, row, *_ = run("predict m t.csv").out.splitlines()
    assert header == f"prediction,probability_{first},probability_{second}"
    assert row == f"{written},1.0,0.0"
    assert run("evaluate m t.csv --json").json["metrics"]["accuracy"] == 1


def test_standard_input_is_a_table(run, monkeypatch):
    run("train tax.csv --target Evade --model tree --out m")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("tax.csv").read_bytes())))
    assert (
        run("predict m -").table["prediction"].to_list()
        == pl.read_csv("tax.csv")["Evade"].to_list()
    )


@pytest.mark.parametrize(("family", "flags"), [("forest", ""), ("adaboost", "--calibrate c.csv")])
def test_intervals_cover_their_share_of_new_rows(run, houses, family, flags):
    houses("h.csv", 1000)
    houses("c.csv", 1000, seed=1)
    price = houses("new.csv", 2000, seed=2)["price"]
    run(f"train h.csv --target price --model {family} --set n_estimators=30 --out m")
    result = run(f"predict m new.csv --interval 0.9 {flags}").table
    assert result.columns == ["prediction", "lower", "upper"]
    assert 0.86 < ((result["lower"] <= price) & (price <= result["upper"])).mean() < 0.94


def test_several_quantiles_are_calibrated(run, houses):
    houses("h.csv", 200)
    price = houses("c.csv", 1000, seed=1)["price"]
    run("train h.csv --target price --set quantile=[0.2,0.8] --set n_estimators=3 --out m")
    result = run("predict m c.csv --calibrate c.csv").table
    assert [(price <= column).mean() for column in result] == pytest.approx([0.2, 0.8], abs=0.01)


def test_an_interval_that_cannot_be_given_says_what_to_do(run, refusal, houses):
    houses("h.csv", 20)
    run("train h.csv --target price --model tree --out tree")
    run("train tax.csv --target Evade --model tree --out classes")
    assert "--calibrate" in refusal("predict tree h.csv --interval 0.9")
    assert "--interval 0.99 is more than 20" in refusal(
        "predict tree h.csv --interval 0.99 --calibrate h.csv"
    )
    assert "such as 0.9" in refusal("predict tree h.csv --interval 90")
    assert "without --interval" in refusal("predict tree h.csv --calibrate h.csv")
    assert "predicts classes" in refusal("predict classes tax.csv --interval 0.9")


def test_a_kept_column_cannot_hide_a_result(run, refusal):
    run("train tax.csv --target Evade --model tree --out m")
    pl.read_csv("tax.csv").rename({"Evade": "prediction"}).write_csv("new.csv")
    assert "Cannot keep 'prediction'" in refusal("predict m new.csv --keep prediction")
