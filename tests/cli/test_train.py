import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import accuracy_score

import woodlot

PENGUINS = "train penguins.csv --target species"


@pytest.mark.parametrize(
    ("family", "kind"),
    [
        ("boosting", woodlot.GradientBoostingClassifier),
        ("forest", woodlot.RandomForestClassifier),
        ("extra_trees", woodlot.ExtraTreesClassifier),
        ("adaboost", woodlot.AdaBoostClassifier),
    ],
)
def test_the_model_is_the_one_that_python_fits(run, family, kind):
    run(f"{PENGUINS} --model {family} --set n_estimators=7 --drop year --out m")
    table = woodlot.read_table("penguins.csv")
    X = table.drop("species", "year")
    expected = kind(n_estimators=7).fit(X, table["species"]).predict_proba(X)
    np.testing.assert_array_equal(woodlot.load("m").predict_proba(X), expected)


def test_the_summary_names_the_task_the_kind_of_score_the_baseline_and_the_columns(run, houses):
    houses("h.csv", 200)
    out, err = run("train h.csv --target price --model forest --set n_estimators=20")
    for words in ("regression of price", "Out-of-bag score", "baseline", "size", "Not saved"):
        assert words in out
    assert err == ""


@pytest.mark.parametrize(
    ("flags", "n_rows", "kind"),
    [
        ("--model forest --set n_estimators=30", 1500, "out-of-bag"),
        ("--set n_estimators=40 --set n_folds=3", 1500, "out-of-fold"),
        ("--set n_estimators=60 --set n_iter_no_change=5 --set n_folds=1", 3000, "held-out"),
        ("--model tree", 1500, "cross-validated"),
        ("--model tree", 3000, "held-out"),
        ("--model adaboost", 1500, "cross-validated"),
    ],
)
def test_the_score_is_close_to_that_on_new_rows(run, houses, flags, n_rows, kind):
    houses("h.csv", n_rows)
    houses("new.csv", 3000, seed=1)
    score = run(f"train h.csv --target price {flags} --out m --json").json["score"]
    fresh = run("evaluate m new.csv --json").json
    assert score["kind"] == kind
    for figures in ("metrics", "baseline"):
        assert score[figures]["rmse"] == pytest.approx(fresh[figures]["rmse"], rel=0.15)


def test_the_out_of_bag_score_follows_the_users_weights_past_dropped_rows(run):
    table = woodlot.read_table("penguins.csv")
    weights = np.random.default_rng(0).integers(0, 4, 344)
    table.with_columns(w=weights).write_parquet("w.parquet")
    settings = "--set n_estimators=9 --set oob_score=true --set max_depth=1"
    flags = "--target species --weight w --model forest --out m --json"
    summary = run(f"train w.parquet {flags} {settings}")
    model = woodlot.load("m")
    votes = model.oob_decision_function_
    known = ~np.isnan(votes[:, 0])
    guesses = model.classes_[votes[known].argmax(axis=1)]
    expected = accuracy_score(
        table["species"].to_numpy()[known], guesses, sample_weight=weights[known]
    )
    assert summary.json["score"]["metrics"]["accuracy"] == pytest.approx(expected)
    assert "w" not in summary.json["importance"]


def test_the_task_can_be_given(run):
    line = "train penguins.csv --target year --model tree --json"
    assert run(f"{line} --task classification").json["classes"] == [2007, 2008, 2009]
    assert run(f"{line} --task regression").json["classes"] is None


def test_settings_are_literals_or_words(run):
    run(
        "train tax.csv --target Evade --model forest --out m "
        "--set voting=hard --set max_depth=none "
        """--set max_features=0.5 --set bootstrap=False --set 'class_weight={"Yes": 2}'"""
    )
    params = woodlot.load("m").get_params()
    names = ("voting", "max_depth", "max_features", "bootstrap", "class_weight")
    assert [params[name] for name in names] == ["hard", None, 0.5, False, {"Yes": 2}]


def test_rows_without_a_target_are_left_out_on_request(run):
    outcome = run("train penguins.csv --target sex --model tree --drop-missing-target --json")
    assert outcome.json["n_rows"] == 333
    assert "11 of 344" in outcome.err


def test_one_row_has_no_score(run):
    Path("one.csv").write_text("size,kind\n1,a\n")
    assert run("train one.csv --target kind --json").json["score"] is None


def test_a_terminal_gets_a_bar_and_the_same_file(run, monkeypatch):
    line = "train tax.csv --target Evade --model forest --set n_estimators=3"
    run(f"{line} --out plain")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "3/3" in run(f"{line} --out barred").err
    assert Path("plain").read_bytes() == Path("barred").read_bytes()


def test_the_best_preset_has_a_line_of_progress_for_each_candidate(run, houses, monkeypatch):
    houses("h.csv", 120)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "140")
    monkeypatch.setenv("TERM", "dumb")  # Only the last frame is then drawn.
    quick = "--set learning_rate=0.3 --set n_iter_no_change=3"
    out, err = run(f"train h.csv --target price --preset best {quick} --out m")
    about = woodlot.describe(woodlot.load("m"))
    tried = [c.name for c in about.candidates if c.name != "linear model"]
    assert about.params["preset"] == "best"
    assert [line.split("━")[0].strip() for line in err.splitlines() if "━" in line] == tried
    assert "each from the fold model that held it out" in out


def test_the_compact_preset_saves_one_model_and_says_where_its_score_is_from(run, houses):
    houses("h.csv", 120)
    out, _ = run("train h.csv --target price --preset compact --out m")
    assert woodlot.describe(woodlot.load("m")).n_fold_models == 1
    assert "each from a trial model that held it out" in out


def test_a_warning_is_one_plain_line(run, houses):
    frame = houses("h.csv", 50).with_columns(pl.Series("[bold]", [f"n{i}" for i in range(50)]))
    frame.write_csv("h.csv")
    err = run("train h.csv --target price --model tree").err
    assert err.startswith("Warning: Column '[bold]' is ignored")
    assert err.count("\n") == 1


def test_a_setting_needs_no_quotes_round_its_words(run):
    settings = "--set categorical_features=[Income] --set class_weight={Yes:2}"
    run(f"train tax.csv --target Evade --model tree {settings} --out m")
    params = woodlot.load("m").params_
    assert (params["categorical_features"], params["class_weight"]) == (["Income"], {"Yes": 2})


def test_a_model_keeps_its_na_values(run):
    rows = ["1,low", "2,low", "8,high", "9,high", "-999,high", "-999,high"]
    Path("marked.csv").write_text("\n".join(["x,y", *rows]))
    Path("new.csv").write_text("x\n-999\n-999.0\n-998\nunknown\n")
    run("train marked.csv --target y --model tree --na-values -999 --out m")
    predictions = run("predict m new.csv --na-values unknown").table["prediction"]
    assert predictions.to_list() == ["high", "high", "low", "high"]
    assert run("evaluate m marked.csv --json").json["metrics"]["accuracy"] == 1
    assert woodlot.read_table("marked.csv", model=woodlot.load("m"))["x"].null_count() == 2


def test_a_later_file_is_read_with_the_decimal_mark_of_the_first(run):
    Path("a.tsv").write_text("x\ty\n12\t0\n1.234,5\t1\n2.500\t2\n3.750\t3\n")
    Path("b.tsv").write_text("x\tnote\n2.500\tk\n")
    run("train a.tsv --target y --task regression --model tree --out m")
    assert run("predict m b.tsv").table["prediction"].to_list() == [2]
