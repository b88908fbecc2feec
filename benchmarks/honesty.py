"""The score that `woodlot train` prints, beside the test loss, and on tables of noise."""

import argparse
import io
import json
import tempfile
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tables
import validation
from accuracy import MOST_ROWS
from measure import print_header, print_row

import woodlot
from woodlot.cli import main as command


def train(split, *more_flags, family):
    """The printed loss, the printed constant's loss, and the model."""
    task = "regression" if split.task == "regression" else "classification"
    with tempfile.TemporaryDirectory() as folder:
        data, path = Path(folder, "train.parquet"), Path(folder, "model.woodlot")
        split.X.assign(answer=split.y).to_parquet(data, index=False)
        flags = f"--target answer --task {task} --model {family} --json".split()
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            status = command(["train", str(data), "--out", str(path), *flags, *more_flags])
        if status:
            raise RuntimeError(err.getvalue())
        model = woodlot.load(path)
    printed = json.loads(out.getvalue())
    # The test rows are drawn at random, so rows recur among them as they do in training.
    score = printed["recurring_score"] or printed["score"]
    return score["metrics"][score["loss"]], score["baseline"][score["loss"]], model


def answers_of(model, split):
    return getattr(model, "predict_proba", model.predict)(split.X_test)


def standard_error(split, answers):
    """Estimate the error of the difference between the test loss and a training-sized set's."""
    rng, n_test = np.random.default_rng(0), len(answers)
    draws = (rng.integers(n_test, size=n_test) for _ in range(300))
    losses = [replace(split, y_test=split.y_test[rows]).loss(answers[rows]) for rows in draws]
    return np.std(losses) * np.sqrt(1 + n_test / len(split.y))


def shuffled(split):
    return replace(split, y=np.random.default_rng(0).permutation(split.y))


def with_identifiers(split):
    """A number that differs in every row, and a text that about three training rows share."""
    rng = np.random.default_rng(0)

    def add(X):
        customers = rng.integers(len(split.y) // 3, size=len(X))
        return X.assign(
            ticket=rng.integers(2**50, size=len(X)), customer=[f"c{c}" for c in customers]
        )

    return replace(split, X=add(split.X), X_test=add(split.X_test))


def row(split, family, with_noise):
    """Printed ÷ test, their difference in standard errors, and the figures on noise."""
    printed, _, model = train(split, family=family)
    answers = answers_of(model, split)
    loss = split.loss(answers)
    figures = [printed, loss, printed / loss, (printed - loss) / standard_error(split, answers)]
    if with_noise:
        on_noise, constant, _ = train(shuffled(split), family=family)
        tagged_printed, _, model = train(tagged := with_identifiers(split), family=family)
        tagged_loss = split.loss(answers_of(model, tagged))
        figures += [on_noise / constant, tagged_printed / printed, tagged_loss / loss]
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder of real tables")
    parser.add_argument("--model", default="boosting", help="as for woodlot train")
    parser.add_argument("--tables", nargs="+", help="by default, all")
    parser.add_argument("--validation", action="store_true", help="by time and by group instead")
    parser.add_argument("--noise", action="store_true", help="also with nothing to find")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.validation:
        validation.run(options.data, options.tables, partial(train, family=options.model))
        return
    header = [options.model, "printed", "test", "ratio", "standard errors"]
    noise = ["shuffled ÷ constant", "identifiers ÷ none: printed", "identifiers ÷ none: test"]
    print_header(header + noise * options.noise)
    for name in options.tables or tables.catalogue(options.data):
        figures = row(tables.real(options.data, name, 0, MOST_ROWS), options.model, options.noise)
        print_row([name, *(f"{figure:.4g}" for figure in figures)])


if __name__ == "__main__":
    main()
