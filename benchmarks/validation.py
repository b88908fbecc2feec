"""Validation by time and by group, beside LightGBM that is stopped in the same spirit.

"Printed" is the score that `woodlot train` prints, and "covers" is for 90 % intervals.
"""

import cProfile
import pstats
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from measure import print_header, print_row
from sklearn.model_selection import GroupShuffleSplit
from tables import Split, real

import woodlot

PERIODS = 0.35, 0.45, 0.55, 0.65, 0.75, 0.85
"""Where the test rows begin. Each period is a sixth as long as the rows before it."""
BY_TIME = {"flights": ("sched_departure", "arr_delay"), "bike_sharing": ("dteday", "cnt")}
BY_GROUP = [
    ("wage_panel", "union", "binary"),
    ("wage_panel", "wage", "regression"),
    ("doctor_visits", "docvis", "regression"),
]
CHECKS = "find_copies", "rewarded_date", "later_intervals", "limit_outliers"


def later_periods(folder, name):
    date, target = BY_TIME[name]
    X = pd.read_parquet(Path(folder, f"{name}.parquet"))
    X = X.sample(min(len(X), 30_000), random_state=0).sort_values(date, kind="stable")
    y = X.pop(target).to_numpy(float)
    for share in PERIODS:
        start = int(share * len(X))
        test = slice(start, start + start // 6)
        yield Split("regression", X[:start], y[:start], X[test], y[test])


def new_groups(folder, name, target, task):
    X = pd.read_parquet(Path(folder, "jobs", f"{name}.parquet"))
    y = X.pop(target).to_numpy()
    y = (y == "yes").astype(int) if task == "binary" else y.astype(float)
    y = np.log(y) if target == "wage" else y
    for train, test in GroupShuffleSplit(5, test_size=0.25, random_state=0).split(X, y, X["id"]):
        yield Split(task, X.iloc[train], y[train], X.iloc[test], y[test])


def stopped_lightgbm(split, train, validation, refit):
    """Return LightGBM's test loss, at a rate of 0.05 and with a patience of 50 rounds."""
    recoded = split.recoded("category")
    kind = lightgbm.LGBMRegressor if split.task == "regression" else lightgbm.LGBMClassifier
    model = kind(n_estimators=2000, learning_rate=0.05, verbose=-1, n_jobs=1).fit(
        recoded.X.iloc[train],
        recoded.y[train],
        eval_set=[(recoded.X.iloc[validation], recoded.y[validation])],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    if refit:
        model.set_params(n_estimators=model.best_iteration_).fit(recoded.X, recoded.y)
    return split.loss(getattr(model, "predict_proba", model.predict)(recoded.X_test))


def figures(split, printed, model, peer_loss):
    """The test loss, its ratios to the peer's and a constant's, printed ÷ test, and coverage."""
    if split.task == "regression":
        loss, constant = split.loss(model.predict(split.X_test)), split.loss(split.y.mean())
        low, high = model.predict_interval(split.X_test).T
        covered = np.mean((low <= split.y_test) & (split.y_test <= high))
    else:
        shares = np.tile(np.bincount(split.y) / len(split.y), (len(split.y_test), 1))
        loss, constant = split.loss(model.predict_proba(split.X_test)), split.loss(shares)
        covered = np.nan
    return loss, loss / peer_loss, loss / constant, printed / loss, covered


def by_time(folder, name, train):
    for split in later_periods(folder, name):
        rows = np.arange(len(split.y))
        peer_loss = stopped_lightgbm(split, *np.split(rows, [int(0.85 * len(rows))]), refit=True)
        printed, _, model = train(split, "--time", BY_TIME[name][0])
        yield figures(split, printed, model, peer_loss)


def by_group(folder, table, train):
    for split in new_groups(folder, *table):
        splitter = GroupShuffleSplit(1, test_size=0.2, random_state=0)
        rows = next(splitter.split(split.X, groups=split.X["id"]))
        X, X_test = split.X.drop(columns="id"), split.X_test.drop(columns="id")
        peer_loss = stopped_lightgbm(
            Split(split.task, X, split.y, X_test, split.y_test), *rows, False
        )
        printed, _, model = train(split, "--group", "id")
        yield figures(split, printed, model, peer_loss)


def share_of_checks(split):
    """Return the share of a default fit's processor time that goes to its automatic checks."""
    profile = cProfile.Profile(time.process_time)
    profile.runcall(woodlot.GradientBoostingRegressor(n_jobs=1).fit, split.X, split.y)
    seconds = pstats.Stats(profile).get_stats_profile()
    return (
        sum(seconds.func_profiles[name].cumtime for name in CHECKS if name in seconds.func_profiles)
        / seconds.total_tt
    )


def run(folder, names, train):
    """train(split, *flags) gives the printed loss, the printed constant's, and the model."""
    print_header(
        ["table", "by", "test loss", "÷ LightGBM", "÷ constant, worst", "printed ÷ test", "covers"]
    )
    cases = [(name, "time", by_time(folder, name, train)) for name in BY_TIME]
    cases += [(f"{t[0]}: {t[1]}", "group", by_group(folder, t, train)) for t in BY_GROUP]
    for name, how, results in cases:
        if names and name.partition(":")[0] not in names:
            continue
        loss, to_peer, to_constant, printed, covered = np.array(list(results)).T
        ratios = to_peer.mean(), to_constant.max(), printed.mean()
        coverage = "–" if np.isnan(covered[0]) else f"{covered.mean():.1%}"
        print_row([name, how, f"{loss.mean():.4g}", *(f"{r:.3f}" for r in ratios), coverage])

    print()
    print_header(["table", "share of a fit in the checks for copies, dates and outliers"])
    for name in BY_TIME:
        if not names or name in names:
            print_row([name, f"{share_of_checks(real(folder, name, 0, 30_000)):.1%}"])
