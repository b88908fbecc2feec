import os
import re
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest

import woodlot
from woodlot.io.tables import ReadOptions

TAX = "train tax.csv --target Evade --model tree"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train X --target Evade", "There is no file X."),
        ("train tax.csv", "Missing option '--target'"),
        ("train tax.csv --target Evad", "Is 'Evade' meant?"),
        ("trian", "No such command"),
        (f"{TAX} --set max_dept=3", "Is 'max_depth' meant?"),
        (f"{TAX} --set num_leaves=3", "Woodlot calls it max_leaf_nodes."),
        (f"{TAX} --set max_depth=deep", "max_depth must be a whole number"),
        (f"{TAX} --set max_depth", "NAME=VALUE"),
        (f"{TAX} --drop Evade", "cannot be dropped"),
        (f"{TAX} --drop Income --drop Marital --drop Refund", "no other column"),
        (f"{TAX} --weight Evade", "both target and weight"),
        (f"{TAX} --weight Marital", "tax.csv, line 2: column 'Marital' holds 'Single'"),
        (
            f"{TAX} --task regression",
            "holds 'No', which is not a number. To predict labels, give --task",
        ),
        (
            "train penguins.csv --target sex",
            "penguins.csv, line 5: the target 'sex' has a missing value",
        ),
        (
            "train penguins.csv --target bill_length_mm --drop-missing-target "
            "--task classification",
            "line 2: column 'bill_length_mm' holds '39.1', which is no class",
        ),
        (f"{TAX} --out new.csv", "Use new.woodlot"),
        (
            "train tax.csv --target Income --set learning_rate=1000 --set n_estimators=300",
            "Lower learning_rate",
        ),
        ("compare tax.csv --target Evade --folds 11", "--folds 11 needs as many rows"),
        ("predict nothing tax.csv --out new.json", "Cannot write new.json in that format"),
        ("predict nothing tax.csv", "nothing"),
        ("predict tax.csv tax.csv", "tax.csv"),
        ("describe .", "directory"),
    ],
)
def test_a_mistake_is_one_line(run, line, words):
    out, err = run(line, status=2)
    assert out == ""
    assert words in err.splitlines()[-1]
    assert err.count("\n") <= 2


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        ("1,1,1\n\n2,inf,1\n3,2.5,1", "", "line 4: column 'y' holds 'inf'"),
        ("1,1,1\n2,2,-1", "--weight w", "line 3: column 'w' holds '-1', but a weight cannot"),
        ("1,1,1\n2,2,", "--weight w", "line 3: column 'w' has a missing value"),
        ("1,1,0\n2,2,0", "--weight w", "Every weight in the weight column is zero"),
        ("1,-1.5,1\n2,2,1", "--set loss=poisson", "but the target holds -1.5"),
        ("1,1.5,1\n2,2,1", "--set n_folds=9", "but the table has 2"),
        ("\n".join(f"1,k{i},1" for i in range(200)), "", "The target has 200 different labels"),
    ],
)
def test_the_librarys_words_become_the_command_lines(refusal, rows, flags, words):
    Path("t.csv").write_text(f"X,y,w\n{rows}\n")
    message = refusal(f"train t.csv --target y {flags}")
    assert words in message
    assert not re.search(r" [Xy] |Regressor|sample_weight", message)


@pytest.mark.parametrize("cell", [[1], {"a": 1}])
def test_a_column_of_lists_or_records(run, refusal, cell):
    pl.read_csv("tax.csv").with_columns(tags=pl.Series([cell] * 10)).write_parquet("t.parquet")
    assert "Use --drop tags." in refusal("train t.parquet --target Evade")
    assert "holds lists or records" in refusal("train t.parquet --target tags")
    run("train t.parquet --target Evade --model tree --drop tags")


def test_new_rows_are_checked_against_the_model(run, refusal):
    run(f"{TAX} --out m")
    Path("t.csv").write_text("Income,Marital,Refund,Evade\n1,Single,No,No\n2,Single,No,Maybe\n")
    assert "line 3: column 'Evade' holds 'Maybe', which is not among" in refusal("evaluate m t.csv")
    assert "lacks the columns 'Income'" in refusal("predict m penguins.csv")
    woodlot.DecisionTreeRegressor().fit([[1], [2]], [1, 2]).save("nameless")
    assert "Give --target" in refusal("evaluate nameless t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "day,kind\n01/02/2024,a\n03/04/2024,b\n",
        "size,kind\n1,caf\xe9\n2,b\n",
        "size,kind\n1,a\n2,b\n3,a,extra\n4,b\n",
        "size,kind\n1,a\n2,b\n3,a\n4,b\nnot known,a\n",
        "size,kind\nkg,-\n1,a\n2,b\n3,a\n4,b\n",
    ],
)
def test_the_flags_that_a_message_gives_settle_the_file(run, refusal, text):
    Path("t.csv").write_bytes(text.encode("cp1252"))
    line = "train t.csv --target kind --model tree"
    flags = re.search(r"Use (--.*?) (for|if|to) ", refusal(line))[1]
    run(f"{line} {flags}")


def test_every_read_option_has_a_flag_and_a_tab_has_a_name(run):
    listed = run("train --help").out
    assert all(f"--{field.name.replace('_', '-')} " in listed for field in fields(ReadOptions))
    Path("t.tsv").write_text("a,b\tkind\n1,2\tx\n3,4\ty\n")
    assert run("train t.tsv --target kind --separator tab --json").json["importance"].keys() == {
        "a,b"
    }


def test_a_control_character_cannot_reach_the_terminal(refusal):
    assert "\x1b" not in refusal("train '\x1b[2J.csv' --target a")


@pytest.mark.parametrize(
    ("out", "words"), [("no/m", "no folder"), (".", "is a folder"), ("-", "standard output")]
)
def test_an_output_is_checked_before_the_table_is_read(refusal, out, words):
    assert words in refusal(f"train absent.csv --target a --out {out}")


@pytest.mark.parametrize(
    "line",
    [
        f"{TAX} --out tax.csv",
        f"{TAX} --out link",
        "predict m tax.csv --out ./tax.csv",
        "predict m tax.csv --out m",
        "report m tax.csv --out hard",
        "export m --out m",
        "train 't*.csv' --target Evade --scheduler local --out tax.csv",
    ],
)
def test_an_input_is_never_overwritten(run, refusal, line):
    run(f"{TAX} --out m")
    os.symlink("tax.csv", "link")
    os.link("tax.csv", "hard")
    before = Path("tax.csv").read_bytes(), Path("m").read_bytes()
    assert "is an input" in refusal(line)
    assert (Path("tax.csv").read_bytes(), Path("m").read_bytes()) == before


def test_ctrl_c_is_quiet_and_leaves_the_old_file(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("m").write_text("old")
    monkeypatch.setattr("woodlot.cli.training.evaluate_out_of_sample", interrupt)
    assert run(f"{TAX} --out m", status=130).err.strip() == ""
    assert Path("m").read_text() == "old"


HIDE_PANDAS = """
from importlib.machinery import PathFinder

find, hidden = PathFinder.find_spec, ("pandas", "pyarrow")
PathFinder.find_spec = lambda name, *rest: None if name in hidden else find(name, *rest)
"""


def python(code, line, **how):
    code = f"import sys; from woodlot.cli import main; {code}"
    command = [sys.executable, "-c", code, *shlex.split(line)]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=120, **how)


def test_help_imports_nothing_slow():
    code = "main(); main(['train', '-h']); sys.exit({'sklearn', 'polars'} & set(sys.modules) or 0)"
    done = python(code, "--help", stdout=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, "")
    assert "predict" in done.stdout


def test_it_works_without_pandas_and_a_closed_pipe_is_quiet():
    without = "exec(open('hide.py').read())"
    Path("hide.py").write_text(HIDE_PANDAS)
    train = f"main({shlex.split(f'{TAX} --out m')}) or main(['evaluate', 'm', 'tax.csv'])"
    silently = f"out, sys.stdout = sys.stdout, open('summary', 'w'); {train}; sys.stdout = out"
    reader, writer = os.pipe()
    os.close(reader)
    done = python(f"{without}; {silently}; sys.exit(main())", "predict m tax.csv", stdout=writer)
    os.close(writer)
    assert done.stderr == ""
    assert "Scored on 10 rows" in Path("summary").read_text()
