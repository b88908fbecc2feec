"""`woodlot train --checkpoint`."""

from pathlib import Path

import pytest

TRAIN = "train penguins.csv --target species --set n_estimators=8"


@pytest.mark.parametrize("family", ["boosting", "forest"])
def test_the_same_command_goes_on(run, refusal, family):
    line = f"{TRAIN} --model {family} --out m.woodlot"
    expected, model = run(line).out, Path("m.woodlot").read_bytes()
    Path("m.woodlot").unlink()
    run(f"{line} --checkpoint kept")
    assert run(f"{line} --checkpoint kept").out == expected
    assert Path("m.woodlot").read_bytes() == model
    assert "max_depth was" in refusal(f"{line} --checkpoint kept --set max_depth=2")
    assert "difference in the table" in refusal(f"{line} --checkpoint kept --drop island")


def test_adding_to_a_saved_model(run, refusal):
    run(f"{TRAIN} --model forest --out first.woodlot")
    line = "train penguins.csv --continue first.woodlot --checkpoint kept --set n_estimators="
    run(f"{line}12")
    assert "n_estimators was 12, and is now 13" in refusal(f"{line}13")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--checkpoint penguins.csv", "is an input"),
        ("--checkpoint tax.csv", "not a Woodlot checkpoint"),
        ("--checkpoint m --out m", "name the same file"),
        ("--checkpoint none/kept", "there is no folder"),
        ("--checkpoint kept --model tree", "takes no --checkpoint"),
        ("--checkpoint kept --scheduler local", "cannot go with --scheduler"),
    ],
)
def test_refusals(refusal, flags, words):
    assert words in refusal(f"train penguins.csv --target species {flags}")
