"""Measures how long each library takes to reach the same test loss, with its row sampling.

The goal is the loss of quantised LightGBM on all rows, after 100 rounds. Every other fit runs for
more rounds. Its time is the time to the first round that reaches the goal, plus the time that the
fit needs after its last round.
"""

import argparse
import time

import contestants as c
import numpy as np
import tables
from measure import apart, print_table

ROUNDS, MAX_ROUNDS = 100, 115
REFERENCE = "LightGBM quantised"
SAMPLING = {
    REFERENCE: {"n_estimators": ROUNDS},
    "LightGBM quantised, bagging": {"subsample": 0.1, "subsample_freq": 1},
    "LightGBM quantised, GOSS": {
        "data_sample_strategy": "goss",
        "top_rate": 0.05,
        "other_rate": 0.05,
    },
    "Woodlot, by gradient": {"subsample": 0.1, "sampling": "gradient"},
}


def losses_and_times(name, n_rows, threads):
    """Return the test loss after each round, and the time of a fit that ends there."""
    split, stamps = tables.synthetic(n_rows), []
    model = c.booster(name.split(",")[0], split.task, threads)
    model.set_params(**{"n_estimators": MAX_ROUNDS} | SAMPLING[name])
    start = time.perf_counter()
    model.fit(split.X, split.y, callbacks=[lambda _: stamps.append(time.perf_counter())])
    times = np.array(stamps) - start + (time.perf_counter() - stamps[-1])
    if name.startswith("Woodlot"):
        return list(map(split.loss, model.staged_predict_proba(split.X_test))), times
    scores, losses = 0.0, []
    for round_ in range(len(stamps)):
        scores += model.predict(
            split.X_test, raw_score=True, start_iteration=round_, num_iteration=1
        )
        probabilities = 1 / (1 + np.exp(-scores))
        losses.append(split.loss(np.column_stack([1 - probabilities, probabilities])))
    return losses, times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--skip", default="?", help="leave out the fits with this in their name")
    options = parser.parse_args()
    runs = {
        name: apart(losses_and_times, name, options.rows, options.threads, threads=options.threads)
        for name in SAMPLING
        if options.skip not in name
    }
    goal = runs[REFERENCE][0][-1]
    # A fit that never gets there is shown with all its rounds.
    needed = {
        name: next((i for i, loss in enumerate(losses) if loss <= goal), len(losses) - 1)
        for name, (losses, _) in runs.items()
    }
    seconds = {name: runs[name][1][last] for name, last in needed.items()}
    ours = seconds["Woodlot, by gradient"]
    print_table(
        [f"{options.rows:,} × 28", "Rounds", "Test loss", "Fit (s)", "÷ Woodlot's"],
        [
            [
                name,
                i + 1 if runs[name][0][i] <= goal else f"over {i + 1}",
                f"{runs[name][0][i]:.5f}",
                f"{seconds[name]:.1f}",
                f"{seconds[name] / ours:.1f}×",
            ]
            for name, i in needed.items()
        ],
    )


if __name__ == "__main__":
    main()
