"""Compares a fit on a file that is read in pieces with the same fit in memory.

python benchmarks/large_table.py [--rows 20000000] [--rounds 100] [--format parquet] [--folder DIR]

The table has 28 columns of float64 and a class. The fit is the default one, with its held-out rows
and early stopping, but with at most `--rounds` rounds. Each time includes reading the file.
"""

import argparse
import contextlib
import hashlib
import io
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import apart, print_header, print_row

N_COLUMNS = 28
BLOCK_ROWS = 250_000


def block(seed, n_rows):
    import polars as pl

    rng = np.random.default_rng(seed)
    x = rng.normal(size=(N_COLUMNS, n_rows))
    score = x[0] * x[1] + np.sin(2 * x[2]) + x[3:].T @ np.linspace(0.5, 0, N_COLUMNS - 3)
    y = (score + rng.normal(size=n_rows) > 0).astype(np.int64)
    return pl.DataFrame({f"x{j}": column for j, column in enumerate(x)} | {"y": y})


def write(path, n_rows):
    from polars.io.plugins import register_io_source

    starts = range(0, n_rows, BLOCK_ROWS)
    blocks = (block(1 + start, min(BLOCK_ROWS, n_rows - start)) for start in starts)
    table = register_io_source(lambda *_: blocks, schema=block(0, 1).schema)
    table.sink_parquet(path) if path.suffix == ".parquet" else table.sink_csv(path)


def in_memory(model, path):
    import polars as pl

    table = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path)
    model.fit(table.drop("y"), table["y"]).save(path.with_suffix(".woodlot"))


def lazy_frame(model, path):
    import polars as pl

    table = pl.scan_parquet(path) if path.suffix == ".parquet" else pl.scan_csv(path)
    model.fit(table, "y").save(path.with_suffix(".woodlot"))


def train(model, path):
    settings = [f"--set={name}={getattr(model, name)}" for name in parameters(0, 0)]
    command("train", path, "--target=y", "--out", path.with_suffix(".woodlot"), *settings)


def predict(_, path):
    command("predict", path.with_suffix(".woodlot"), path, "--out", path.with_name("out.parquet"))


def command(*arguments):
    from woodlot.cli import main

    with contextlib.redirect_stdout(io.StringIO()):
        if main(list(map(str, arguments))):
            raise RuntimeError(f"woodlot {arguments[0]} failed.")


def parameters(n_rounds, n_threads):
    return {
        "n_estimators": n_rounds,
        "n_iter_no_change": 50,
        "n_jobs": n_threads,
        "random_state": 0,
    }


def measure(way, path, n_rounds, n_threads):
    """Return the CPU seconds, the process's peak in gigabytes, and a digest of the model."""
    import woodlot

    model = woodlot.GradientBoostingClassifier(**parameters(n_rounds, n_threads))
    start = time.process_time()
    way(model, path)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    answers = woodlot.load(path.with_suffix(".woodlot")).predict_proba(block(0, 10_000).drop("y"))
    return seconds, peak, hashlib.sha256(answers.tobytes()).hexdigest()[:12]


def main():
    ways = {way.__name__: way for way in (in_memory, lazy_frame, train, predict)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--ways", nargs="+", choices=ways, default=list(ways))
    parser.add_argument("--folder", help="Where the table is written, and afterwards deleted.")
    given = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = str(given.threads)
    with tempfile.TemporaryDirectory(dir=given.folder) as folder:
        path = Path(folder, f"table.{given.format}")
        apart(write, path, given.rows, threads=1)
        print(f"{given.rows:,} rows, in a file of {path.stat().st_size / 1e9:.2f} GB\n")
        print_header(["Way", "CPU s", "Peak GB", "Digest of the predictions"])
        for name in given.ways:
            arguments = ways[name], path, given.rounds, given.threads
            seconds, peak, digest = apart(measure, *arguments, threads=1)
            print_row([name, f"{seconds:.1f}", f"{peak:.2f}", digest])


if __name__ == "__main__":
    main()
