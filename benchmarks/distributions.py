"""Distributions from boosting, against NGBoost and CatBoost, all at their defaults.

For each regression table, it prints the mean over three splits of the test log score, the RMSE
of the mean, and the fit's CPU time on one thread.
"""

import argparse
import json
import time
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import tables
from measure import print_table
from scipy import stats
from untuned import ours

MOST_ROWS = 10_000
"""A larger table is sampled down to this many rows, since NGBoost is slow."""
SEEDS = 0, 1, 2
FIGURES = "Log score", "RMSE", "Seconds"


def woodlot(loss, split):
    model, split, _ = ours("GradientBoosting", split, loss=loss)
    model.fit(split.X, split.y)
    if loss == "squared_error":
        return lambda: stats.norm(model.predict(split.X_test))
    return lambda: model.predict_distribution(split.X_test)


def ngboost(split):
    from ngboost import NGBRegressor

    split = split.recoded("codes").filled()
    model = NGBRegressor(verbose=False, random_state=0).fit(split.X, split.y)
    return lambda: stats.norm(**model.pred_dist(split.X_test).params)


def catboost(split):
    from catboost import CatBoostRegressor

    split = split.recoded("text")
    model = CatBoostRegressor(
        loss_function="RMSEWithUncertainty",
        cat_features=list(split.X.select_dtypes(exclude="number")),
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
    ).fit(split.X, split.y)

    def distribution():
        means, variances = model.predict(split.X_test).T
        return stats.norm(means, np.sqrt(variances))

    return distribution


CONTESTANTS = {
    "default": partial(woodlot, "squared_error"),
    **{loss: partial(woodlot, loss) for loss in ("normal", "lognormal", "negative_binomial")},
    "NGBoost": ngboost,
    "CatBoost": catboost,
}
"""Each trains on a split, and returns a function that gives the test rows' distribution."""
LIBRARIES = {"NGBoost": "ngboost", "CatBoost": "catboost"}


def measure(contestant, split):
    """Return the test log score and RMSE, and the seconds of CPU time that the fit took."""
    import_module(LIBRARIES.get(contestant, "woodlot.estimators.boosting"))  # It is not timed.
    start = time.process_time()
    predict = CONTESTANTS[contestant](split)
    seconds = time.process_time() - start
    found = predict()
    log_likelihood = found.logpmf if hasattr(found.dist, "pmf") else found.logpdf
    return -float(log_likelihood(split.y_test).mean()), split.loss(found.mean()), seconds


def mean_over_splits(contestant, folder, name, cache):
    """Return the means of `measure`, or NaN if the contestant's loss does not suit the target."""
    results = []
    for seed in SEEDS:
        path = cache / f"{contestant}-{name}-{seed}.json"
        if not path.exists():
            split = tables.real(folder, name, seed, MOST_ROWS)
            if not suits(contestant, np.r_[split.y, split.y_test]):
                return np.full(3, np.nan)
            path.write_text(json.dumps(measure(contestant, split)))
        results.append(json.loads(path.read_text()))
    return np.mean(results, axis=0)


def suits(contestant, y):
    if contestant == "negative_binomial":
        return y.min() >= 0 and not (y % 1).any()
    return contestant != "lognormal" or y.min() > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="folders of real tables")
    parser.add_argument("--cache", type=Path, required=True, help="a folder that keeps each result")
    parser.add_argument("--tables", nargs="+", help="by default, all of regression")
    parser.add_argument("--contestants", nargs="+", default=list(CONTESTANTS), choices=CONTESTANTS)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    options.cache.mkdir(exist_ok=True)
    folders = {
        name: folder
        for folder in options.folders
        for name, entry in tables.catalogue(folder).items()
        if entry["task"] == "regression"
    }
    results = {
        contestant: {
            table: mean_over_splits(contestant, folders[table], table, options.cache)
            for table in options.tables or folders
        }
        for contestant in options.contestants
    }
    for position, figure in enumerate(FIGURES):
        print_figure(figure, position, results)


def print_figure(figure, position, results):
    """Print one figure by table and contestant, and how the normal loss compares with each."""
    columns = {
        contestant: np.array([figures[position] for figures in by_table.values()])
        for contestant, by_table in results.items()
        if (figure, contestant) != ("Log score", "default")  # It predicts no spread.
    }
    names = next(iter(results.values()))
    rows = [
        [name, *(f"{x:.5g}" for x in row)]
        for name, *row in zip(names, *columns.values(), strict=True)
    ]
    if (normal := columns.get("normal")) is not None:
        if figure == "Log score":
            gaps = (np.nanmean(normal - other) for other in columns.values())
            rows.append(["normal less this, mean", *(f"{gap:.3f}" for gap in gaps)])
        else:
            ratios = (np.exp(np.nanmean(np.log(normal / other))) for other in columns.values())
            rows.append(["normal ÷ this, geometric mean", *(f"{ratio:.3f}" for ratio in ratios)])
    print_table([figure, *columns], rows)


if __name__ == "__main__":
    main()
