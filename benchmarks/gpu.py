"""Races XGBoost on a GPU at the same settings, and counts what passes between host and card.

    python benchmarks/gpu.py [--rows 1000000 10000000] [--leaves 31 255]
    python benchmarks/gpu.py --counts [--rounds 100]

A time runs from a host array to the finished model, binning included. It is the shortest of three
fits, so neither library pays for its first use of the card. The race needs the `xgboost` package,
and not `xgboost-cpu`.

The counts are for each tree, after the upload. They do not depend on the card, so the stand-in
driver of docs/contributing.md gives them too.
"""

import argparse
import time
from dataclasses import replace

import contestants
import tables
from measure import apart, print_table

from woodlot.algorithms.boosting import Booster
from woodlot.backend.cuda.cards import open_card, open_device
from woodlot.backend.threads import count_threads
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import config_of, model_of
from woodlot.fit import OneMachine, prepare
from woodlot.inspection.device.comparison import digest_of
from woodlot.tuning.run import run


def race(library, device, n_rows, leaves, threads):
    """Return the shortest time of a fit, the test loss, and for Woodlot the model's digest."""
    split, times = tables.synthetic(n_rows), []
    model = contestants.booster(library, split.task, threads, leaves).set_params(device=device)
    for _ in range(3):
        start = time.perf_counter()
        model.fit(split.X, split.y)
        times.append(time.perf_counter() - start)
    if library == "XGBoost":
        # Without a card it would train on the CPU, and only warn.
        if '"device":"cuda' not in model.get_booster().save_config():
            raise SystemExit(
                "XGBoost did not use the GPU. Install xgboost in place of xgboost-cpu."
            )
        return min(times), split.loss(model.predict_proba(split.X_test)), None

    return min(times), split.loss(model.predict_proba(split.X_test)), digest_of(model_of(model))


def traffic(n_rows, leaves, n_rounds):
    """Return the waits, launches and bytes of each tree, as means."""
    split = tables.synthetic(n_rows, n_test=0)
    model = contestants.booster("Woodlot", split.task, -1, leaves).set_params(n_estimators=n_rounds)
    machine = OneMachine(FitArguments(split.X, split.y))
    with open_device("cuda") as device:
        job = replace(prepare(config_of(model), machine), device=device)
        method = job.plan.method
        booster = Booster(method.settings, method.folds(machine.dataset(job))[0])
        before = device.traffic()
        run(booster)
        return {name: (count - before[name]) / n_rounds for name, count in device.traffic().items()}


def print_counts(shapes, n_rounds):
    rows = []
    for n_rows, leaves in shapes:
        counts = traffic(n_rows, leaves, n_rounds)
        steps = [f"{counts[name]:.1f}" for name in ("waits", "launches")]
        sizes = [f"{counts[name] / 1000:.1f}" for name in ("bytes_sent", "bytes_fetched")]
        rows.append([f"{n_rows:,} × 28", leaves, *steps, *sizes])
    print_table(["Table", "Leaves", "Waits", "Launches", "kB sent", "kB fetched"], rows)


def print_race(shapes, threads):
    print(f"{open_card('cuda').name}, and {threads} threads.\n")
    rows, entries = [], [("Woodlot", "cuda"), ("XGBoost", "cuda"), ("Woodlot", "cpu")]
    for n_rows, leaves in shapes:
        results = [apart(race, *e, n_rows, leaves, threads, threads=threads) for e in entries]
        (ours, loss, digest), (theirs, their_loss, _), (on_cpu, _, cpu_digest) = results
        times = [f"{figure:.2f}" for figure in (ours, theirs, theirs / ours, on_cpu)]
        losses, is_same = f"{loss:.5f}, {their_loss:.5f}", "yes" if digest == cpu_digest else "NO"
        rows.append([f"{n_rows:,} × 28", leaves, *times, losses, is_same])
    header = ["Table", "Leaves", "Woodlot, s", "XGBoost, s", "Ratio", "Woodlot's CPU, s"]
    print_table([*header, "Test losses", "The CPU's model"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--leaves", type=int, nargs="+", default=[31, 255])
    parser.add_argument("--counts", action="store_true")
    parser.add_argument("--rounds", type=int, default=100, help="the rounds that are counted")
    given = parser.parse_args()
    shapes = [(n_rows, leaves) for n_rows in given.rows for leaves in given.leaves]
    if given.counts:
        print_counts(shapes, given.rounds)
    else:
        print_race(shapes, count_threads(-1))
