"""Every way to train a model is the same `fit`."""

import json
import shlex
from collections import Counter
from dataclasses import FrozenInstanceError
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from model.samples import unpack
from reference.internals import prepared, started

import woodlot
from woodlot.backend.growing import GrownTree, boosting_backend
from woodlot.cli import main
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import config_of, fit_estimator
from woodlot.fit import OneMachine
from woodlot.tuning.run import run

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
QUICK = {"learning_rate": 0.3, "n_iter_no_change": 3}
CASES = [
    ("boosting", woodlot.GradientBoostingClassifier, QUICK),
    ("boosting", woodlot.GradientBoostingClassifier, {"preset": "textbook", "subsample": 0.5}),
    ("boosting", woodlot.GradientBoostingClassifier, {"n_estimators": 5, "warm_start": True}),
    ("forest", woodlot.RandomForestClassifier, {"n_estimators": 20, "oob_score": True}),
    ("adaboost", woodlot.AdaBoostClassifier, {"n_estimators": 5}),
    ("tree", woodlot.DecisionTreeClassifier, {}),
]


@pytest.fixture(scope="module")
def penguins():
    table = woodlot.read_table(PENGUINS)
    return table.drop("species"), table["species"]


def saved(estimator, path):
    """Return all that a model file holds, except how the command line read the table's file."""
    estimator.save(path)
    document, arrays = unpack(path)
    document["model"]["schema"].pop("file", None)
    return document, {name: array.tobytes() for name, array in arrays.items()}


@pytest.mark.parametrize(("family", "kind", "params"), CASES)
def test_the_command_line_saves_the_file_that_python_does(tmp_path, penguins, family, kind, params):
    settings = " ".join(f"--set {name}={value}" for name, value in params.items())
    flags = shlex.split(f"--target species --model {family} {settings}")
    assert main(["train", str(PENGUINS), "--out", str(tmp_path / "command.woodlot"), *flags]) == 0
    from_command = woodlot.load(tmp_path / "command.woodlot")
    in_python = kind(**from_command.get_params()).fit(*penguins)
    assert params.items() <= in_python.get_params().items()
    assert saved(in_python, tmp_path / "a.woodlot") == saved(from_command, tmp_path / "b.woodlot")


@pytest.mark.parametrize(("family", "kind", "params"), CASES)
def test_a_table_in_pieces_gives_the_model_of_the_whole(tmp_path, penguins, family, kind, params):
    X, y = penguins
    # The table is sorted, so the pieces have different classes. One has no rows.
    pieces = [FitArguments(X[rows], y[rows]) for rows in np.split(np.arange(len(y)), [90, 90, 300])]
    in_pieces = kind(**params)
    fit_estimator(in_pieces, OneMachine(*pieces))
    whole = kind(**params).fit(X, y)
    assert saved(in_pieces, tmp_path / "a.woodlot") == saved(whole, tmp_path / "b.woodlot")


def test_the_command_lines_trials_do_not_add_to_a_warm_model(tmp_path, capsys):
    """A trial that went on from the model of all rows would seem to predict pure noise."""
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), [*"abcy"])
    noise.write_csv(tmp_path / "noise.csv")
    flags = "--target y --set preset=textbook --json --set"
    scores = []
    for setting in ("warm_start=True", "warm_start=False"):
        assert main(["train", str(tmp_path / "noise.csv"), *flags.split(), setting]) == 0
        scores.append(json.loads(capsys.readouterr().out)["score"]["metrics"]["rmse"])
    assert scores[0] == scores[1] > 0.9


def test_resolving_leaves_the_configuration_as_it_was(penguins):
    estimator = woodlot.GradientBoostingClassifier()
    config, shape = config_of(estimator), prepared(estimator, *penguins)[0].binning.survey.shape
    before = dict(vars(config))
    assert config.resolve(shape).config.n_estimators != config.n_estimators
    assert vars(config) == before
    with pytest.raises(FrozenInstanceError):
        config.learning_rate = 1.0


def test_only_trees_and_scalars_cross_the_back_end_in_a_round(penguins, monkeypatch):
    crossed = Counter()

    def note(value):
        for part in value if isinstance(value, list | tuple) else [value]:
            note(part) if isinstance(part, list | tuple) else crossed.update([type(part)])

    class Spy:
        def __init__(self, *arguments):
            self.backend = boosting_backend(*arguments)

        def __getattr__(self, name):
            def call(*arguments):
                answer = getattr(self.backend, name)(*arguments)
                note([arguments, answer])
                return answer

            return call

    monkeypatch.setattr("woodlot.algorithms.boosting.boosting_backend", Spy)
    booster = started(woodlot.GradientBoostingClassifier(**QUICK), *penguins)
    crossed.clear()
    assert len(run(booster).rounds) > 3
    assert crossed.keys() == {GrownTree, int, float, type(None)}
