"""Compares exported models' predictions with Woodlot's, on each table of a folder.

    python benchmarks/exports.py FOLDER [--rows 1500 --rounds 20 --folds 3] [--tables adult ames]
    python benchmarks/exports.py FOLDER --source sqlite duckdb postgres c [--tables titanic]

The first form runs each family in onnxruntime. The second runs default boosting as SQL or C, and
gives sizes and CPU times too. WOODLOT_TEST_POSTGRES must name a PostgreSQL server on this machine.

FOLDER holds datasets.json, which gives each table's name, task and target, and NAME.parquet for
each. A fifth of the rows is held out. The exit status is 1 if a difference exceeds 1e-6 (1e-9 for
SQL and C) or any predicted label differs.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from tables import catalogue

import woodlot

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

sys.path.append(str(Path(__file__).parents[1] / "tests" / "reference"))
from runtimes import RUNTIMES

LIMIT, SOURCE_LIMIT = 1e-6, 1e-9
ROWS_TO_TIME = 2048
FAMILIES = {
    "tree": ("DecisionTree", {}),
    "forest": ("RandomForest", {}),
    "adaboost": ("AdaBoost", {}),
    "textbook": ("GradientBoosting", {"preset": "textbook"}),
    "tuned": ("GradientBoosting", {}),
}


def estimator(family, task, options):
    name, params = FAMILIES[family]
    params = params | {"n_jobs": options.jobs}
    if options.rounds and family != "tree":
        params["n_estimators"] = options.rounds
    if options.folds and family == "tuned":
        params["n_folds"] = options.folds
    return getattr(woodlot, name + ("Regressor" if task == "regression" else "Classifier"))(
        **params
    )


def as_input(series, onnx_type):
    """Convert a column as docs/export.md describes, without any help from Woodlot."""
    if onnx_type == "tensor(string)":
        series = series.cast(pl.String).fill_null("")
    elif onnx_type == "tensor(int64)":
        series = series.dt.epoch("us").fill_null(np.iinfo(np.int64).min)
    else:
        series = series.cast(pl.Float64)
    return series.to_numpy()[:, None]


def difference(model, X, outputs):
    """Return the largest difference (relative, for regression), and how many labels differ."""
    ours = model.predict(X)
    if len(outputs) == 1:
        return np.max(np.abs(outputs[0] - ours) / np.where(ours == 0, 1, np.abs(ours))), 0
    n_labels = int((outputs[0].astype(str) != ours.astype(str)).sum())
    return np.abs(outputs[1] - model.predict_proba(X)).max(), n_labels


def onnx_outputs(model, folder, X):
    woodlot.export(model, folder / "model.onnx")
    session = onnxruntime.InferenceSession(
        folder / "model.onnx", providers=["CPUExecutionProvider"]
    )
    parts = [
        session.run(None, {i.name: as_input(rows[i.name], i.type) for i in session.get_inputs()})
        for rows in X.iter_slices(2048)
    ]
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def compare_onnx(name, task, X, y, new, options, folder):
    """Print a table's line, and return each family's difference and number of unlike labels."""
    models = (estimator(family, task, options).fit(X, y) for family in FAMILIES)
    results = [difference(model, new, onnx_outputs(model, folder, new)) for model in models]
    largest, labels = zip(*results, strict=True)
    print(f"| {name} |", *(f"{d:.1e} |" for d in largest), f"{sum(labels)} |", flush=True)
    return results


def timed(runtime, call, *arguments):
    """Return a call's result and its CPU time, with that of a compiler or a database's server."""

    def seconds():
        total = time.process_time() + os.times().children_user + os.times().children_system
        if runtime.name == "postgres":
            total += sum(psutil.Process(runtime.connection.info.backend_pid).cpu_times()[:2])
        return total

    start = seconds()
    return call(*arguments), seconds() - start


def compare_source(name, task, X, y, new, options, folder):
    """Print a line for each runtime, and yield its difference and number of unlike labels."""
    model = estimator("tuned", task, options).set_params(preset=options.preset).fit(X, y)
    rows = new[np.arange(ROWS_TO_TIME) % len(new)]
    for runtime_name in options.source:
        with closing(RUNTIMES[runtime_name](Path(tempfile.mkdtemp(dir=folder)))) as runtime:
            try:
                path, writing = timed(runtime, runtime.export, model)
            except ValueError as refusal:
                print(f"| {name} | {runtime_name} | {refusal} |", flush=True)
                continue
            runtime.load(rows[:1])
            _, first_row = timed(runtime, runtime.run, path)
            runtime.load(rows)
            result, all_rows = timed(runtime, runtime.run, path)
        # A database prepares the query on each run, but C is compiled only once.
        a_row = (all_rows - first_row * (runtime_name != "c")) / len(rows)
        outputs = [result["prediction"].to_numpy(), result[:, 1:].to_numpy()][: result.width]
        largest, n_labels = difference(model, rows, outputs)
        print(
            f"| {name} | {runtime_name} | {woodlot.describe(model).n_leaves:,} |",
            f"{path.stat().st_size / 1e6:.1f} MB | {writing:.1f} s | {first_row:.1f} s |",
            f"{a_row * 1e3:.2f} ms | {largest:.1e} | {n_labels} |",
            flush=True,
        )
        yield largest, n_labels


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, help="the most rows to take from a table")
    parser.add_argument("--rounds", type=int, help="n_estimators, in place of each default")
    parser.add_argument("--folds", type=int, help="n_folds for the tuned preset")
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--source", nargs="+", choices=RUNTIMES, help="run SQL or C in these")
    parser.add_argument("--preset", default="tuned", help="boosting's preset, with --source")
    parser.add_argument("--jobs", type=int, default=-1, help="n_jobs")
    options = parser.parse_args()
    tables = catalogue(options.folder)
    if unknown := set(options.tables or ()) - tables.keys():
        parser.error(f"datasets.json does not list {', '.join(sorted(unknown))}")

    compare, limit, titles = compare_onnx, LIMIT, list(FAMILIES)
    if options.source:
        compare, limit = compare_source, SOURCE_LIMIT
        titles = ["Runtime", "Leaves", "File", "Export", "First row", "Each row", "Difference"]
    print("| Table | " + " | ".join(titles) + " | Labels that differ |")
    print("|---" * (len(titles) + 2) + "|")
    results = []
    for name in options.tables or tables:
        frame = pl.read_parquet(options.folder / f"{name}.parquet")
        frame = frame[np.random.default_rng(0).permutation(len(frame))[: options.rows]]
        X, y = frame.drop(tables[name]["target"]), frame[tables[name]["target"]]
        cut, task = len(frame) * 4 // 5, tables[name]["task"]
        with tempfile.TemporaryDirectory() as folder:
            results += compare(name, task, X[:cut], y[:cut], X[cut:], options, Path(folder))
    worst = np.max([largest for largest, _ in results], initial=0)
    n_labels = sum(n for _, n in results)
    print(f"\nLargest difference: {worst:.1e}. Labels that differ: {n_labels}.")
    return 0 if results and worst <= limit and not n_labels else 1


if __name__ == "__main__":
    sys.exit(main())
