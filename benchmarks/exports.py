"""Compares onnxruntime's predictions with Woodlot's, for each family on each table of a folder.

    python benchmarks/exports.py FOLDER [--rows 1500 --rounds 20 --folds 3] [--tables adult ames]

FOLDER holds datasets.json, which gives each table's name, task and target, and NAME.parquet for
each. A fifth of the rows is held out. The exit status is 1 if a difference exceeds 1e-6 or any
predicted label differs.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from tables import catalogue

import woodlot

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

LIMIT = 1e-6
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


def difference(model, path, X):
    """Return the largest difference (relative, for regression), and how many labels differ."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    parts = [
        session.run(None, {i.name: as_input(rows[i.name], i.type) for i in session.get_inputs()})
        for rows in X.iter_slices(2048)
    ]
    outputs = [np.concatenate(part) for part in zip(*parts, strict=True)]
    ours = model.predict(X)
    if len(outputs) == 1:
        return np.max(np.abs(outputs[0] - ours) / np.where(ours == 0, 1, np.abs(ours))), 0
    return np.abs(outputs[1] - model.predict_proba(X)).max(), int((outputs[0] != ours).sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, help="the most rows to take from a table")
    parser.add_argument("--rounds", type=int, help="n_estimators, in place of each default")
    parser.add_argument("--folds", type=int, help="n_folds for the tuned preset")
    parser.add_argument("--tables", nargs="+", help="only these tables")
    parser.add_argument("--jobs", type=int, default=-1, help="n_jobs")
    options = parser.parse_args()
    tables = catalogue(options.folder)
    if unknown := set(options.tables or ()) - tables.keys():
        parser.error(f"datasets.json does not list {', '.join(sorted(unknown))}")

    print("| Table | " + " | ".join(FAMILIES) + " | Labels that differ |")
    print("|---" * (len(FAMILIES) + 2) + "|")
    differences, n_labels = [], 0
    for name in options.tables or tables:
        frame = pl.read_parquet(options.folder / f"{name}.parquet")
        frame = frame[np.random.default_rng(0).permutation(len(frame))[: options.rows]]
        X, y = frame.drop(tables[name]["target"]), frame[tables[name]["target"]]
        cut, results = len(frame) * 4 // 5, []
        for family in FAMILIES:
            model = estimator(family, tables[name]["task"], options).fit(X[:cut], y[:cut])
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "model.onnx")
                woodlot.export(model, path)
                results.append(difference(model, path, X[cut:]))
        largest, labels = zip(*results, strict=True)
        print(f"| {name} |", *(f"{d:.1e} |" for d in largest), f"{sum(labels)} |", flush=True)
        differences += largest
        n_labels += sum(labels)
    worst = np.max(differences)
    print(f"\nLargest difference: {worst:.1e}. Labels that differ: {n_labels}.")
    return 0 if worst <= LIMIT and not n_labels else 1


if __name__ == "__main__":
    sys.exit(main())
