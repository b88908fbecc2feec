"""Compares one model of nine quantiles with a separate model for each quantile."""

import numpy as np
import tables
from measure import print_table

import woodlot
from tasks import SEEDS, fit_time

QUANTILES = np.arange(1, 10) / 10


def model(quantile):
    return woodlot.GradientBoostingRegressor(loss="quantile", quantile=quantile, n_jobs=1)


def measure(split):
    together, apart = model(QUANTILES), list(map(model, QUANTILES))
    seconds = [fit_time(estimator, split.X, split.y) for estimator in (together, *apart)]
    ours = together.predict(split.X_test)
    theirs = np.column_stack([estimator.predict(split.X_test) for estimator in apart])
    errors = (split.y_test[:, None] - predictions for predictions in (ours, theirs))
    losses = [np.mean(error * (QUANTILES - (error < 0))) for error in errors]
    crossed = np.mean((np.diff(theirs) < 0).any(axis=1))
    return losses[0] / losses[1], seconds[0] / sum(seconds[1:]), crossed


def run(folder):
    rows = []
    for name in ("california_housing", "diamonds", "flights"):
        runs = [measure(tables.real(folder, name, seed, 4_000)) for seed in SEEDS]
        loss, share, crossed = np.mean(runs, axis=0)
        rows.append([name, f"{loss:.3f}", f"{share:.2f}", f"{crossed:.0%}"])
    print_table(["One model ÷ nine", "Pinball loss", "Fit time", "Rows where the nine cross"], rows)
