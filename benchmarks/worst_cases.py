"""The default's test loss ÷ that of LightGBM's default, on real jobs that nobody chose.

A user has only one table, so the worst jobs matter as much as the mean.
"""

import argparse
import warnings
from dataclasses import replace
from statistics import geometric_mean, median

import lightgbm
import pandas as pd
from measure import print_table
from unchosen_tables import jobs

import woodlot


def ratio(job):
    kind = "Regressor" if job.is_regression else "Classifier"
    ours = getattr(woodlot, f"GradientBoosting{kind}")(n_jobs=1).fit(*job.training)
    X = job.X.apply(lambda c: c if pd.api.types.is_numeric_dtype(c) else c.astype("category"))
    coded = replace(job, X=X.set_axis(range(X.shape[1]), axis=1))
    peer = getattr(lightgbm, f"LGBM{kind}")(n_jobs=1, verbose=-1).fit(*coded.training)
    return job.loss(ours) / coded.loss(peer)


def summary(seed):
    ratios = {}
    for job in jobs(seed):
        try:
            ratios[job.name] = ratio(job)
        except ValueError as error:
            ratios[job.name] = float("inf")
            print(error)
        print(f"{ratios[job.name]:.4f} {job.name}", flush=True)
    worst = max(ratios, key=ratios.get)
    return [
        seed,
        len(ratios),
        *(f"{average(ratios.values()):.3f}" for average in (geometric_mean, median)),
        *(sum(found > limit for found in ratios.values()) for limit in (1.01, 1.1)),
        f"{ratios[worst]:.3f}, {worst}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="+", help="each draws 150 tables")
    warnings.simplefilter("ignore")
    rows = [summary(seed) for seed in parser.parse_args().seeds]
    header = ["Seed", "Jobs", "Geometric mean", "Median", "Over 1.01", "Over 1.1", "Worst"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
