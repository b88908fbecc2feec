"""The commands neither guess what is ambiguous nor write over a model."""

import io
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import woodlot
from woodlot.cli.task import may_be_counts
from woodlot.estimators.base import model_of

QUICK = "--set n_estimators=3"


@pytest.fixture
def _counts():
    x = np.random.default_rng(0).normal(size=90)
    pl.DataFrame({"x": x, "claims": np.arange(90) % 3, "any": x > 0}).write_csv("c.csv")


@pytest.mark.usefixtures("_counts")
@pytest.mark.parametrize("command", ["train", "compare"])
def test_a_few_whole_numbers_need_a_task(refusal, command):
    message = refusal(f"{command} c.csv --target claims")
    assert "holds 0, 1, 2" in message
    assert "--task regression" in message


@pytest.mark.parametrize(
    ("name", "first", "n_rows", "is_asked"),
    [
        ("y", 0, [440, 130, 25, 5], True),
        ("y", 0, [14, 27, 27, 18, 9, 4, 1], True),
        ("y", 0, [600, 50, 100, 120, 80, 40], True),
        ("y", 0, [400, 250, 150, 80, 120], True),
        ("quality", 3, [30, 216, 2138, 2836, 1079, 193, 5], True),
        ("n_rooms", 1, [50, 50, 50], True),
        ("y", 0, [900, 100], False),
        ("y", 0, [152, 68, 124], False),
        ("y", 0, [18, 22, 17, 21, 19, 16, 20, 23, 18, 15], False),
        ("y", 1, [700, 200, 100], False),
        ("y", -1, [700, 200, 100], False),
        ("cover", 1, [3650, 4880, 620, 50, 160, 300, 350], False),
        ("status", 1, [50, 50, 50], False),
        ("RiskClass", 0, [440, 130, 25, 5], False),
    ],
)
def test_only_what_looks_like_counts_is_asked_about(name, first, n_rows, is_asked):
    target = pl.Series(name, np.repeat(first + np.arange(len(n_rows)), n_rows))
    assert may_be_counts(target) == is_asked


def test_numbered_classes_train_without_a_question(run):
    pl.DataFrame({"x": np.arange(90), "y": np.arange(90) // 30 + 1}).write_csv("c.csv")
    assert "Task: classification" in run("train c.csv --target y --model tree")[0]


def test_a_class_with_two_spellings(run, refusal):
    Path("c.csv").write_text("x,y\n1,Yes\n2,No\n3,yes\n4,No\n")
    assert "line 4: 'yes' in column 'y' and 'Yes' differ" in refusal("train c.csv --target y")
    run("train c.csv --target y --text y --model tree --out m.woodlot")
    assert woodlot.load("m.woodlot").classes_.tolist() == ["No", "Yes", "yes"]


@pytest.mark.usefixtures("_counts")
@pytest.mark.parametrize("answer", ["regression", "classification"])
def test_a_terminal_is_asked_for_the_task(run, monkeypatch, answer):
    keyboard = type("Keyboard", (io.StringIO,), {"isatty": lambda _: True})(f"what\n{answer}\n")
    monkeypatch.setattr(sys, "stdin", keyboard)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    out, err = run("train c.csv --target claims --model tree")
    assert "may be counts or classes" in err
    assert f"Task: {answer}" in out


@pytest.mark.parametrize("command", ["predict", "report"])
@pytest.mark.parametrize("name", ["b.woodlot", "b.csv", "b.onnx", "lgb.txt", "xgb", "pickled"])
def test_no_result_replaces_a_model_file(run, refusal, command, name):
    run("train tax.csv --target Evade --model tree --out a.woodlot")
    others = {"lgb.txt": b"tree\nversion=v4\n", "xgb": b'{"learner":', "pickled": pickle.dumps(1)}
    Path(name).write_bytes(before := others.get(name, Path("a.woodlot").read_bytes()))
    assert "names a model file" in refusal(f"{command} a.woodlot tax.csv --out {name}")
    assert Path(name).read_bytes() == before


def test_nor_does_a_report_from_python():
    model = woodlot.DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    model.save("model")
    with pytest.raises(ValueError, match="names a model file"):
        woodlot.report(model, [[0], [1]], [0, 1], "model")
    assert woodlot.load("model").predict([[1]]) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="It limits the size of files as Linux does.")
@pytest.mark.parametrize("name", ["p.xlsx", "p.parquet"])
def test_a_full_disk_is_one_line(run, houses, name):
    import resource

    houses("h.csv", 2000)
    run("train h.csv --target price --model tree --out m.woodlot")
    done = subprocess.run(
        [sys.executable, "-m", "woodlot", "predict", "m.woodlot", "h.csv", "--out", name],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000)),
    )
    assert (done.returncode, done.stderr) == (2, f"Error: {name}: File too large.\n")
    assert not Path(name).exists()


def test_events_in_words(run, refusal):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.normal(size=60), "days": rng.integers(1, 900, 60)})
    has_event, scores = rng.random(60) < 0.6, []
    train = f"train s.csv --target days --event status {QUICK} --out m.woodlot"
    for yes, no, flag in [
        (1, 0, ""),
        ("Dead", "censored", ""),
        (0, 1, "0"),
        ("left", "here", "left"),
    ]:
        frame.with_columns(status=pl.Series(np.where(has_event, yes, no))).write_csv("s.csv")
        run(f"{train} --event-value {flag}" if flag else train)
        scores.append(run("evaluate m.woodlot s.csv --json").json)
    assert all(score == scores[0] for score in scores)
    assert "Give --event-value" in refusal(train)
    assert "It has 'here', 'left'" in refusal(f"{train} --event-value gone")


def test_an_arff_files_weights_weigh_its_rows(run):
    header = "@relation r\n@attribute x real\n@attribute y real\n@data\n"
    Path("w.arff").write_text(header + "1,0.5\n1,4.5,{3}\n" * 10)
    run("train w.arff --target y --model tree --out m.woodlot")
    assert run("predict m.woodlot w.arff").table["prediction"][0] == pytest.approx(3.5)


def test_text_stays_categories_and_amounts_are_read_again_as_in_training(run):
    rows = "".join(f"{n}.5,{n % 15} kg,{n % 15}.5\n" for n in range(60))
    Path("t.csv").write_text("version,mass,y\n" + rows)
    run("train t.csv --target y --text Version --set max_depth=9 --model tree --out m.woodlot")
    kinds = [column.kind for column in model_of(woodlot.load("m.woodlot")).schema.columns]
    assert kinds[0] != "number"
    assert kinds[1] == "number"
    assert run("predict m.woodlot t.csv").table["prediction"][14] == pytest.approx(14.5)
