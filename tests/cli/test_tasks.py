"""Ranking, survival, several targets, quantiles and text, against the same calls in Python."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import woodlot

RNG = np.random.default_rng(0)
SIZE, TOWN = RNG.normal(size=200), RNG.choice(["Ash", "Elm", "Oak"], 200)
X = pl.DataFrame({"size": SIZE, "town": TOWN})
COLUMNS = pl.DataFrame(
    {
        "query": [f"q{n % 20}" for n in range(200)],
        "grade": np.digitize(SIZE + RNG.normal(size=200), [0, 1]),
        "days": RNG.exponential(np.exp(-SIZE)).round(3),
        "died": RNG.random(200) < 0.7,
        "rent": 100 * SIZE + RNG.normal(size=200),
        "age": RNG.normal(size=200) + (TOWN == "Oak"),
        "big": (SIZE > 0).astype(int),
        "oak": (TOWN == "Oak").astype(int),
    }
)
FEW = {"n_estimators": 5, "n_folds": 2}
SET = "--set n_estimators=5 --set n_folds=2"
CASES = {
    "ranking": ("--target grade --task ranking --group query", "grade"),
    "survival": ("--target days --event died", ["died", "days"]),
    "multioutput": ("--target rent --target age", ["rent", "age"]),
    "multilabel": ("--target big --target oak", ["big", "oak"]),
    "quantiles": ("--target rent --set quantile=[0.1,0.5,0.9]", "rent"),
}


def in_python(task):
    y = COLUMNS[CASES[task][1]]
    if task == "ranking":
        return woodlot.GradientBoostingRanker(**FEW).fit(X, y, groups=COLUMNS["query"])
    return {
        "survival": woodlot.GradientBoostingSurvival(**FEW),
        "multioutput": woodlot.GradientBoostingRegressor(**FEW),
        "multilabel": woodlot.GradientBoostingClassifier(**FEW),
        "quantiles": woodlot.GradientBoostingRegressor(quantile=[0.1, 0.5, 0.9], **FEW),
    }[task].fit(X, y)


@pytest.fixture
def train(run):
    def train(task, more=""):
        flags = CASES[task][0]
        X.hstack(COLUMNS[[name for name in COLUMNS.columns if name in flags]]).write_csv("t.csv")
        return run(f"train t.csv {flags} {SET} --out m {more}")

    return train


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("ranking", "prediction"),
        ("survival", "prediction"),
        ("multioutput", "prediction_rent prediction_age"),
        ("multilabel", "prediction_big prediction_oak"),
        ("quantiles", "quantile_0.1 quantile_0.5 quantile_0.9"),
    ],
)
def test_the_predictions_and_the_evaluation_are_pythons(run, train, task, names):
    summary, model = train(task, "--json").json, in_python(task)
    assert (summary["task"], summary["score"]["kind"]) == (task, "out-of-fold")
    X.write_csv("new.csv")
    assert_array_equal(
        run("predict m new.csv").table[names.split()], model.predict(X).reshape(200, -1)
    )
    groups = COLUMNS["query"] if task == "ranking" else None
    expected = woodlot.evaluate(model, X, COLUMNS[CASES[task][1]], groups=groups)
    assert run("evaluate m t.csv --json").json == expected.to_dict()


@pytest.mark.parametrize("task", CASES)
def test_every_other_command_takes_the_model(run, train, task):
    out = train(task).out
    assert f" of {CASES[task][0].split()[1]}" in out.splitlines()[0]
    assert "Out-of-fold score on 200 rows" in out
    model = woodlot.load("m")
    assert run("describe m").out == f"{woodlot.describe(model)}\n"
    assert run("explain m t.csv --row 2").out == f"{woodlot.explain(model, X[1])}\n"
    assert run("report m t.csv --out r.html").err == "Wrote r.html.\n"
    assert run("export m --out m.onnx").err == "Wrote m.onnx.\n"


@pytest.mark.parametrize("task", CASES)
def test_the_training_is_traced(run, train, task):
    train(task)
    assert len(run("trace m t.csv --json").json["rounds"]) == 5


@pytest.mark.parametrize("task", ["ranking", "survival", "multioutput"])
def test_a_model_that_holds_no_rows_out_is_cross_validated(train, task):
    assert train(task, "--set n_folds=1 --json").json["score"]["kind"] == "cross-validated"


def test_survival_curves_and_their_brier_score_are_at_the_given_times(run, train):
    train("survival")
    curves = run("predict m t.csv --at 1 --at 0.25").table
    assert curves.columns == ["prediction", "survival_0.25", "survival_1"]
    assert_array_equal(curves[:, 1:], in_python("survival").predict_survival(X, [0.25, 1]))
    assert len(run("evaluate m t.csv --at 1 --json").json["breakdown"]) == 1


@pytest.mark.parametrize("words", [("0", "1"), ("No", "Yes"), ("0.0", "1.0")])
def test_an_event_may_be_spelt_in_several_ways_and_named_otherwise_later(run, train, words):
    train("survival")
    spelt = pl.Series("end", words).gather(COLUMNS["died"].cast(int))
    X.with_columns(spelt, t=COLUMNS["days"]).write_csv("other.csv")
    assert run("evaluate m other.csv --target t --event end") == run("evaluate m t.csv")
    run(f"train other.csv --target t --event end {SET} --out other")
    assert run("predict other t.csv") == run("predict m t.csv")


def test_queries_may_be_named_otherwise_later(run, refusal, train):
    train("ranking")
    pl.read_csv("t.csv").rename({"query": "q"}).write_csv("other.csv")
    assert "If it has another name, give --group" in refusal("evaluate m other.csv")
    assert run("evaluate m other.csv --group q") == run("evaluate m t.csv")


def test_each_target_has_its_interval_and_each_label_its_probability(run, train):
    train("multioutput")
    result, bounds = run("predict m t.csv --interval 0.8").table, in_python("multioutput")
    names = ["lower_rent", "upper_rent", "lower_age", "upper_age"]
    assert_array_equal(result[names], bounds.predict_interval(X, 0.8).reshape(200, 4))
    train("multilabel")
    result = run("predict m t.csv --threshold 0.3").table
    chances = in_python("multilabel").predict_proba(X)[1][:, 1]
    assert_array_equal(result["probability_oak"], chances)
    assert_array_equal(result["prediction_oak"], chances >= 0.3)


def test_targets_that_have_their_names_in_training_may_come_in_any_order(run, train):
    train("multioutput")
    assert run("evaluate m t.csv --target age --target rent").out == run("evaluate m t.csv").out


def test_a_message_about_several_targets_reads_as_a_sentence(refusal):
    line = "train penguins.csv --target species --target island"
    assert "A target of several columns must" in refusal(line)


def test_times_with_an_offset_are_local_and_can_be_traced(run):
    rows = (f"2024-01-{n % 28 + 1:02}T{n % 24:02}:00+05:00,{n % 24}.5" for n in range(200))
    Path("t.csv").write_text("\n".join(["at,y", *rows]))
    run(f"train t.csv --target y {SET} --out m")
    assert "zone +05:00" in run("describe m").out
    assert "Tracing" in run("trace m t.csv --rounds 1").out


def test_several_columns_of_small_counts_are_numbers(run):
    X.hstack(COLUMNS[["grade", "big"]]).write_csv("t.csv")
    line = "train t.csv --target grade --target big --model tree --json"
    assert run(line).json["task"] == "multioutput"


def test_a_row_that_lacks_any_target_is_left_out_on_request(run, refusal):
    Path("t.csv").write_text("x,a,b\n1,1.5,\n2,,2.5\n3,1.5,3.5\n4,2.5,4.5\n")
    line = "train t.csv --target a --target b --model tree --json"
    assert "line 3: the target 'a' has a missing value" in refusal(line)
    assert run(f"{line} --drop-missing-target").json["n_rows"] == 2


def test_a_column_of_prose_is_read_as_words(run):
    filler = RNG.choice(["the", "shop", "sold", "us", "a", "loaf", "on", "day"], (200, 9))
    is_stale = np.arange(200) % 2 == 0
    texts = [
        " ".join([*words, "stale" * int(bad)]) for words, bad in zip(filler, is_stale, strict=True)
    ]
    pl.DataFrame({"review": texts, "bad": is_stale}).write_csv("t.csv")
    run("train t.csv --target bad --model tree --out m")
    Path("new.csv").write_text("review,id\nrather stale,1\nquite a fresh loaf,2\n")
    assert run("predict m new.csv").table["prediction"].to_list() == [True, False]
    assert 'review contains "stale"' in run("explain m new.csv --row 1").out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--target grade --task ranking", "--task ranking needs --group"),
        ("--target days --task survival", "--task survival needs --event"),
        ("--target days --event died --task regression", "--event is for survival"),
        ("--target days --target age --event died", "only one --target"),
        ("--target days --event died --model forest", "needs --model boosting, not forest"),
        (
            "--target days --event grade",
            "column 'grade' holds '2', but an event is 1, true, yes or dead",
        ),
        ("--target rent --event died", "line 3: column 'rent' holds '-1"),
        ("--target town --task ranking --group query", "line 2: column 'town' holds"),
        ("--target grade --task ranking --group query --time days", "takes no --time"),
        ("--target rent --target rent", "'rent' cannot be given twice"),
        ("--target rent --target town", "column 'town' holds"),
        ("--target rent --target age --offset days", "only one --target"),
        ("--target rent --target age --model adaboost", "adaboost takes only one --target"),
        ("--target rent --preset best --model forest", "--preset needs --model boosting"),
        ("--target rent --preset best --set preset=tuned", "Give only one"),
    ],
)
def test_mistakes_in_training(refusal, flags, words):
    X.hstack(COLUMNS).write_csv("t.csv")
    assert words in refusal(f"train t.csv {flags}")


@pytest.mark.parametrize(
    ("task", "line", "words"),
    [
        ("ranking", "predict --interval 0.9", "this model is for ranking"),
        ("quantiles", "predict --interval 0.9", "this model is for quantiles"),
        ("ranking", "predict --at 3", "--at is for survival"),
        ("ranking", "evaluate --event x", "--event is for survival"),
        ("survival", "predict --threshold 0.5", "--threshold is for a classifier"),
        ("survival", "evaluate --at 1e9", "--at must be numbers from 0 to below"),
        ("survival", "evaluate --group town", "--group is for a ranker"),
        ("multioutput", "evaluate --target rent", "once for each of its 2 targets"),
        ("multilabel", "predict --threshold 0.5 --pos-label 0", "one column of classes"),
    ],
)
def test_a_flag_of_another_task_is_refused(refusal, train, task, line, words):
    train(task)
    assert words in refusal(f"{line} m t.csv")
