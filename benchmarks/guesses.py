"""The default's test loss with each of its guesses on ÷ off, on the jobs where the guess acts."""

import argparse
import warnings
from collections import defaultdict
from contextlib import nullcontext
from unittest import mock

import numpy as np
import pandas as pd
from measure import print_header, print_row
from unchosen_tables import jobs

import woodlot
from woodlot.dataset.splitting import copies
from woodlot.tuning import outliers

NO_COPIES = mock.patch.object(copies, "_has_many_repeats", return_value=False)
NO_OUTLIERS = mock.patch.object(outliers, "_tier_edges", return_value=[])


def fit(job, **params):
    is_number = job.is_regression
    kind = woodlot.GradientBoostingRegressor if is_number else woodlot.GradientBoostingClassifier
    return kind(n_jobs=1, **params).fit(*job.training)


def guesses_that_act(job):
    """Yield each one's name, a context that turns it off, and parameters that do."""
    found, find_gaps = [], outliers._tier_edges
    with mock.patch.object(
        outliers, "_tier_edges", lambda *given: found.extend(find_gaps(*given)) or []
    ):
        model = fit(job, n_estimators=1, n_folds=2, n_iter_no_change=1)
    if found:
        yield "outliers in the target", NO_OUTLIERS, {}
    with NO_COPIES, NO_OUTLIERS:
        plain = fit(job, n_estimators=1, n_folds=2, n_iter_no_change=1)
    # A regressor's trees never depend on the search for copies.
    if not job.is_regression and model.validation_loss_[0] != plain.validation_loss_[0]:
        yield "copies", NO_COPIES, {}
    columns = defaultdict(list)
    for column in woodlot.describe(model).columns:
        cells = job.X[column.name].dropna()
        if pd.api.types.infer_dtype(cells) == "string" and column.kind != "category":
            columns[column.kind].append(column.name)
    for kind, names in columns.items():
        yield f"text read as {kind}", nullcontext(), {"categorical_features": names}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="+", help="each draws 150 tables")
    warnings.simplefilter("ignore")
    ratios, n_jobs = defaultdict(list), 0
    for job in (job for seed in parser.parse_args().seeds for job in jobs(seed)):
        n_jobs, loss = n_jobs + 1, None
        for name, switched_off, params in list(guesses_that_act(job)):
            loss = loss or job.loss(fit(job))
            with switched_off:
                ratio = loss / job.loss(fit(job, **params))
            ratios[name].append(ratio)
            print(f"{ratio:.3f} {name}: {job.name}", flush=True)
    print(f"\n{n_jobs} jobs")
    print_header(["guess", "jobs", "geometric mean", "best", "worst", "over 1.03"])
    for name, found in ratios.items():
        figures = np.exp(np.log(found).mean()), min(found), max(found)
        n_worse = sum(ratio > 1.03 for ratio in found)
        print_row([name, str(len(found)), *(f"{figure:.3f}" for figure in figures), str(n_worse)])


if __name__ == "__main__":
    main()
