"""Compares the time and peak memory of `read_table` and polars' `read_csv` on a large CSV file.

python benchmarks/reading.py [--megabytes 300] [--threads 2] [FILE ...]
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import apart, print_header, print_row

BLOCK_ROWS = 100_000


def orders(rng):
    """Make counts, prices with missing values, categories (one has a comma) and a time stamp."""
    columns = {f"count_{j}": rng.poisson(10**j, BLOCK_ROWS) for j in range(4)}
    for j in range(6):
        prices = rng.lognormal(3, size=BLOCK_ROWS).round(2)
        columns[f"price_{j}"] = np.where(rng.random(BLOCK_ROWS) < 0.05, np.nan, prices)
    for n in (5, 100, 4000):
        columns[f"kind_{n}"] = rng.choice(["Bath, UK", *(f"K{i}" for i in range(n))], BLOCK_ROWS)
    return columns | {
        "placed": rng.integers(10**9, 2 * 10**9, BLOCK_ROWS).astype("M8[s]").astype("M8[ms]")
    }


def digits(rng):
    """Make columns of single digits, which give a file the most cells for its size."""
    return {f"pixel_{j}": rng.integers(10, size=BLOCK_ROWS) for j in range(40)}


def write(make, path, megabytes):
    import polars as pl

    block = pl.DataFrame(make(np.random.default_rng(0)), nan_to_null=True)
    header, _, rows = block.write_csv(datetime_format="%F %T").encode().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header + b"\n", *[rows] * max(1, round(megabytes * 1e6 / len(rows)))])


def read(reader, path):
    """Read a file, and return the elapsed seconds, the CPU seconds and the peak megabytes."""
    import polars as pl

    from woodlot import read_table

    start, processor = time.perf_counter(), time.process_time()
    read_table(path) if reader == "woodlot" else pl.read_csv(
        path, null_values="NA", infer_schema_length=10_000
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return time.perf_counter() - start, time.process_time() - processor, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--megabytes", type=float, default=300)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    os.environ["POLARS_MAX_THREADS"] = str(given.threads)
    print_header(["File", "MB", *(f"{unit}: Woodlot / polars" for unit in ("s", "CPU s", "MB"))])
    with tempfile.TemporaryDirectory() as folder:
        made = (
            {} if given.files else {Path(folder, f"{m.__name__}.csv"): m for m in (orders, digits)}
        )
        for path in given.files or made:
            if made:
                apart(write, made[path], path, given.megabytes, threads=1)
            ours, theirs = (
                np.min([apart(read, who, path, threads=1) for _ in range(given.repeats)], axis=0)
                for who in ("woodlot", "polars")
            )
            ratios = (f"{a:.4g} / {b:.4g} = {a / b:.1f}" for a, b in zip(ours, theirs, strict=True))
            print_row([path.name, f"{path.stat().st_size / 1e6:.0f}", *ratios])


if __name__ == "__main__":
    main()
