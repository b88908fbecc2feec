"""What a checkpoint adds to the time of a fit, and what a fit that resumes has to repeat.

Two whole fits differ by more than a checkpoint costs. So this times the checkpoint's own steps
within one fit, and gives them as shares of the CPU time of the rest of that fit.
"""

import argparse
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure import print_header, print_row

import woodlot
from woodlot import fit
from woodlot.checkpoints.checkpoint import Checkpoint

FITS = {
    "boosting, the default": (woodlot.GradientBoostingRegressor(), 5_000),
    "boosting, the default, classes": (woodlot.GradientBoostingClassifier(), 100_000),
    "random forest, classes": (woodlot.RandomForestClassifier(), 100_000),
    "random forest": (woodlot.RandomForestRegressor(), 100_000),
    "extra trees": (woodlot.ExtraTreesRegressor(), 100_000),
}
STEPS = (fit, "digests_of"), (Checkpoint, "resume"), (Checkpoint, "keep"), (Checkpoint, "_write")


def table(n_rows, has_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    y = (
        X[:, 0] * X[:, 1]
        + np.sin(2 * X[:, 2])
        + X[:, 3:8].sum(axis=1) / 2
        + rng.normal(size=n_rows)
    )
    return X, y > 0 if has_classes else y


def seconds_off_the_cpu():
    """Return a clock that runs while this thread sleeps, but not while it waits for a core."""
    queued = int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9
    return time.perf_counter() - time.thread_time() - queued


def timed(step, seconds, may_wait):
    def run(*arguments):
        asleep, start = may_wait and seconds_off_the_cpu(), time.thread_time()
        try:
            return step(*arguments)
        finally:
            seconds["cpu"] += time.thread_time() - start
            if may_wait:
                is_fit = threading.current_thread() is threading.main_thread()
                seconds["waiting" if is_fit else "beside"] += seconds_off_the_cpu() - asleep

    return run


def measure(model, X, y, path):
    seconds = Counter()
    with ExitStack() as stack:
        for owner, name in STEPS:
            step = timed(getattr(owner, name), seconds, name in ("resume", "_write"))
            stack.enter_context(patch.object(owner, name, step))
        start = time.process_time()
        model.fit(X, y, checkpoint=path)
        rest = time.process_time() - start - seconds["cpu"]
    start = time.process_time()
    model.fit(X, y, checkpoint=path)
    again = time.process_time() - start
    shares = (seconds[kind] / rest for kind in ("cpu", "waiting", "beside"))
    megabytes = f"{path.stat().st_size / 1e6:.1f}"
    return f"{rest:.1f}", megabytes, *(f"{s:.1%}" for s in shares), f"{again / rest:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=FITS, help="the fits; by default, all")
    parser.add_argument("--folder", help="where to write; by default, the temporary folder")
    options = parser.parse_args()
    costs = "CPU", "the fit waits", "disk, beside the fit", "resuming at the end"
    print_header(["fit", "rows", "seconds", "MB", *costs])
    for name in options.names:
        model, n_rows = FITS[name]
        X, y = table(n_rows, "classes" in name)
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            model.set_params(n_jobs=1, random_state=0)
            print_row([name, f"{n_rows:,}", *measure(model, X, y, Path(folder) / "checkpoint")])


if __name__ == "__main__":
    main()
