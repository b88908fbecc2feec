"""Times a fit and its predictions in a separate process, and prints tables of results."""

import multiprocessing
import os
import pickle
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def apart(function, *arguments, threads):
    """Call a function in a new process, so that no library inherits another's threads or memory."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def best_time(work, seconds=1.0):
    """Repeat `work` for about `seconds`, and return its shortest time and its last result."""
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def fit_and_predict(model, split):
    """Measure the test loss, the times in seconds, and the sizes in megabytes.

    "memory" is the peak of the fit without its input, and "size" is the size of the pickled model.
    """
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = _megabytes("VmRSS")
    first, _ = best_time(lambda: model.fit(split.X, split.y), 0)
    memory = _megabytes("VmHWM") - before
    fit = min(first, best_time(lambda: model.fit(split.X, split.y))[0]) if first < 2 else first
    predict = model.predict if split.task == "regression" else model.predict_proba
    predicting, answers = best_time(lambda: predict(split.X_test), 0.5)
    row = split.X_test[:1]
    return {
        "fit": fit,
        "memory": memory,
        "loss": split.loss(answers),
        "predict": predicting,
        "one row": best_time(lambda: predict(row), 0.1)[0],
        "size": len(pickle.dumps(model)) / 1e6,
    }


def _megabytes(field):
    return (
        int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
    )


def print_table(header, rows):
    """Print a table as Markdown."""
    print_header(header)
    for cells in rows:
        print_row(cells)
    print()


def print_header(names):
    print_row(names)
    print_row(["---"] * len(names))


def print_row(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
