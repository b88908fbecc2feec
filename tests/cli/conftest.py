import io
import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

from woodlot.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


class Outcome(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def table(self):
        return pl.read_csv(io.StringIO(self.out))


@pytest.fixture(autouse=True)
def _in_a_folder_of_tables(tmp_path, monkeypatch):
    for name in ("penguins.csv", "tax.csv"):
        shutil.copy(EXAMPLES / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        returned = main(shlex.split(line))
        outcome = Outcome(*capsys.readouterr())
        assert returned == status, outcome.err
        return outcome

    return run


@pytest.fixture
def refusal(run):
    """A function that runs a command which must fail in one line, and returns that message."""

    def refusal(line):
        out, err = run(line, status=2)
        assert (out, err.count("\n")) == ("", 1)
        assert err.startswith("Error: ")
        return err

    return refusal


@pytest.fixture
def houses():
    """Write a table whose price is 3 × size, with noise of standard deviation 1."""

    def houses(name, n_rows, seed=0):
        rng = np.random.default_rng(seed)
        size = rng.uniform(0, 10, n_rows)
        frame = pl.DataFrame(
            {
                "size": size,
                "town": rng.choice(["Ash", "Elm", "Oak"], n_rows),
                "price": 3 * size + rng.normal(size=n_rows),
            }
        )
        frame.write_csv(name)
        return frame

    return houses
