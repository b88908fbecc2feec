"""Compares CausalForest with EconML's CausalForestDML on simulated rows, whose effects are known.

Usage: python benchmarks/effects.py [--rows 2000 ...] [--runs 100]

For each design it prints the RMSE of the effects on new rows and the processor time of the fit,
as means over three samples, with both libraries at their defaults on one thread. It then prints how
often Woodlot's 95 % intervals hold the true average effect, and the true effects of new rows.
"""

import argparse
import time
import warnings

import numpy as np
from measure import print_header, print_row
from scipy.special import expit

import woodlot

N_COLUMNS, N_TEST = 10, 2000


def effect_of(design, X):
    if design == "no effect":
        return np.zeros(len(X))
    if design == "constant":
        return np.ones(len(X))
    if design == "varying":  # from Wager and Athey (2018)
        return (1 + expit(20 * (X[:, 0] - 1 / 3))) * (1 + expit(20 * (X[:, 1] - 1 / 3)))
    return (X[:, 0] + X[:, 1]) / 2  # confounded: setup A of Nie and Wager (2021)


def simulate(design, n_rows, seed):
    """Return the columns, the treatment and the outcome. Only "confounded" is not randomised."""
    rng = np.random.default_rng([seed, n_rows, DESIGNS.index(design)])
    X = rng.random((n_rows, N_COLUMNS))
    wave = np.sin(np.pi * X[:, 0] * X[:, 1])
    treated = rng.random(n_rows) < (wave.clip(0.1, 0.9) if design == "confounded" else 0.5)
    usual = wave + 2 * (X[:, 2] - 0.5) ** 2 + X[:, 3] + X[:, 4] / 2
    y = usual + (treated - 0.5) * effect_of(design, X) + rng.standard_normal(n_rows)
    return X, treated.astype(int), y


DESIGNS = ["no effect", "constant", "varying", "confounded"]


def with_woodlot(X, treated, y):
    return woodlot.CausalForest(n_jobs=1).fit(X, y, treatment=treated).predict


def with_econml(X, treated, y):
    from econml.dml import CausalForestDML

    model = CausalForestDML(discrete_treatment=True, n_jobs=1, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(y, treated, X=X).effect


def error_and_time(fit, design, n_rows):
    X_test, results = np.random.default_rng(0).random((N_TEST, N_COLUMNS)), []
    for seed in range(3):
        rows, start = simulate(design, n_rows, seed), time.process_time()
        predict = fit(*rows)
        seconds = time.process_time() - start
        errors = predict(X_test) - effect_of(design, X_test)
        results.append((np.sqrt(np.mean(errors**2)), seconds))
    return np.mean(results, axis=0)


def coverage(design, n_rows, n_runs):
    """Return how many runs' intervals hold the average effect, and the share for single rows."""
    rng = np.random.default_rng(0)
    average = effect_of(design, rng.random((1_000_000, 2))).mean()
    X_test, n_covered, shares = rng.random((200, N_COLUMNS)), 0, []
    effects = effect_of(design, X_test)
    for seed in range(1000, 1000 + n_runs):
        X, treated, y = simulate(design, n_rows, seed)
        model = woodlot.CausalForest(n_jobs=1).fit(X, y, treatment=treated)
        estimate, standard_error = model.average_effect_
        n_covered += abs(estimate - average) <= 1.96 * standard_error
        lower, upper = model.predict_interval(X_test, 0.95).T
        shares.append(np.mean((lower <= effects) & (effects <= upper)))
    return n_covered, np.mean(shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[2000, 10_000])
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.rows:
        for fit in with_woodlot, with_econml:  # The first call imports the library.
            fit(*simulate("constant", 200, 0))
        print_header(["Design", "Rows", "RMSE", "EconML's", "Seconds", "EconML's", "Times as fast"])
    for n_rows in arguments.rows:
        for design in DESIGNS:
            error, seconds = error_and_time(with_woodlot, design, n_rows)
            their_error, their_seconds = error_and_time(with_econml, design, n_rows)
            errors = f"{error:.3f}", f"{their_error:.3f}"
            times = f"{seconds:.2f}", f"{their_seconds:.1f}", f"{their_seconds / seconds:.1f}"
            print_row([design, f"{n_rows:,}", *errors, *times])
    if arguments.runs:
        print_header(["Design", f"Average effect covered, of {arguments.runs}", "Rows covered"])
        for design in DESIGNS:
            n_covered, share = coverage(design, 2000, arguments.runs)
            print_row([design, n_covered, f"{share:.0%}"])


if __name__ == "__main__":
    main()
