"""Compares a loss in Python with the built-in loss, and a Poisson offset with LightGBM's.

Times are processor seconds on one thread.
"""

import argparse
import io
import os
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
import tables
from measure import print_header, print_row
from sklearn.metrics import mean_poisson_deviance

import woodlot
from woodlot.cli import main as command

SHARED = {"n_estimators": 100, "learning_rate": 0.1, "n_jobs": 1}
SETTINGS = SHARED | {
    "preset": "textbook",
    "split_gain": "newton",
    "max_leaf_nodes": 31,
    "min_samples_leaf": 20,
}
"""These settings match LightGBM's defaults."""
STOPPING = {"n_estimators": 100, "n_iter_no_change": 50, "n_jobs": 1}
"""The default preset with at most 100 rounds, so that early stopping must track the custom loss."""


def log_loss(y, raw_score):
    p = 1 / (1 + np.exp(-raw_score))
    return p - y, p * (1 - p)


def squared_error(y, raw_score):
    return raw_score - y, np.ones(len(y))


def seconds_and_loss(model, split):
    start = time.process_time()
    model.fit(split.X, split.y)
    seconds = time.process_time() - start
    return seconds, split.loss(getattr(model, "predict_proba", model.predict)(split.X_test))


def functions(n_rows):
    print_header(["loss", "settings", "built in", "time ÷ built in", "test loss ÷ built in"])
    for function, task, kind in (
        (log_loss, "binary", woodlot.GradientBoostingClassifier),
        (squared_error, "regression", woodlot.GradientBoostingRegressor),
    ):
        split, name = tables.synthetic(n_rows, task=task), function.__name__
        for title, settings in (("LightGBM's", SETTINGS), ("early stopping", STOPPING)):
            built_in, custom = np.array(
                [seconds_and_loss(kind(loss=loss, **settings), split) for loss in (name, function)]
            )
            slower, worse = custom / built_in
            print_row([name, title, f"{built_in[0]:.1f} s", f"{slower:.2f}", f"{worse:.4f}"])
    print()


def policies(n_rows, seed):
    rng = np.random.default_rng(seed)
    X, exposure = rng.normal(size=(n_rows, 8)), rng.uniform(0.05, 2, n_rows)
    rate = np.exp(0.5 * X[:, 0] + 0.3 * X[:, 1] * X[:, 2] - np.abs(X[:, 3]) - 0.5)
    return pl.DataFrame(X), np.log(exposure), rng.poisson(exposure * rate)


def offsets(folder):
    (X, offset, y), (X_test, offset_test, y_test) = policies(100_000, 0), policies(100_000, 1)
    start = np.log(y.sum() / np.exp(offset).sum())  # LightGBM adds no constant to init_score.
    peer = lightgbm.LGBMRegressor(objective="poisson", verbose=-1, **SHARED)
    peer.fit(X.to_numpy(), y, init_score=offset + start)
    theirs = peer.predict(X_test.to_numpy()) * np.exp(offset_test + start)

    train, test = X.with_columns(offset=offset), X_test.with_columns(offset=offset_test)
    model = woodlot.GradientBoostingRegressor(loss="poisson", **SETTINGS)
    model.fit(train, y, offset="offset").save(folder / "saved.woodlot")
    routes = {
        "Python": model.predict(test),
        "saved and loaded": woodlot.load(folder / "saved.woodlot").predict(test),
        "command line": by_command_line(folder, train.with_columns(claims=y), test),
        "ONNX": by_onnx(folder, model, test),
    }
    print_header(["Poisson with an offset", "test deviance ÷ LightGBM's"])
    for name, ours in routes.items():
        ratio = mean_poisson_deviance(y_test, ours) / mean_poisson_deviance(y_test, theirs)
        print_row([name, f"{ratio:.4f}"])


def by_command_line(folder, train, test):
    data, new, model, out = (str(folder / name) for name in ("a.csv", "b.csv", "m", "out.csv"))
    train.write_csv(data)
    test.write_csv(new)
    flags = ["--target=claims", "--task=regression", "--offset=offset", "--set=loss=poisson"]
    flags += [f"--set={name}={value}" for name, value in SETTINGS.items()]
    with redirect_stdout(io.StringIO()):
        command(["train", data, "--out", model, *flags])
    command(["predict", model, new, "--out", out])
    return pl.read_csv(out)["prediction"]


def by_onnx(folder, model, test):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    woodlot.export(model, folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return session.run(None, {cells.name: cells.to_numpy()[:, None] for cells in test})[0].ravel()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the rows of the timed table")
    functions(parser.parse_args().rows)
    with tempfile.TemporaryDirectory() as folder:
        offsets(Path(folder))


if __name__ == "__main__":
    main()
