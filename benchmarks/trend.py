"""The test error with `trend=True`, divided by the error without it, on real series in time."""

import argparse
import time
import warnings
from statistics import geometric_mean

from measure import print_header, print_row
from series import all_series

import woodlot

LOSSES = "squared_error", "poisson"


def error_and_seconds(split, loss, trend):
    model, start = woodlot.GradientBoostingRegressor(loss=loss, trend=trend), time.process_time()
    model.set_params(n_jobs=1).fit(split.X, split.y, time="time")
    return split.loss(model.predict(split.X_test)), time.process_time() - start


def ratios(split):
    """Yield the ratio of the RMSEs for each loss, and then that of the default loss's CPU times."""
    runs = [[error_and_seconds(split, loss, trend) for trend in (True, False)] for loss in LOSSES]
    yield from (sloped[0] / flat[0] for sloped, flat in runs)
    yield runs[0][0][1] / runs[0][1][1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder of real tables")
    warnings.simplefilter("ignore")
    print_header(["series", "training rows", *LOSSES, "fit time"])
    results = []
    for name, split in all_series(parser.parse_args().data):
        results.append(list(ratios(split)))
        print_row([name, f"{len(split.y):,}", *(f"{ratio:.2f}" for ratio in results[-1])])
    means = map(geometric_mean, zip(*results, strict=True))
    print_row(["geometric mean", "", *(f"{mean:.2f}" for mean in means)])


if __name__ == "__main__":
    main()
