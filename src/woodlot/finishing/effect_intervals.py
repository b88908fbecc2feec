"""Confidence intervals of a causal forest's effects, by the bootstrap of little bags.

Each run of trees draws from its own half of the rows. How much the runs' means differ, beyond what
the noise of their few trees explains, is how much the effect would differ on other training rows.
"""

from functools import partial

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table

_FEWEST_RUNS = 4


def effect_intervals(predictor: Predictor, table: Table, coverage: float) -> Floats:
    """Return a lower and an upper bound on each row's effect."""
    from scipy.special import ndtri

    model = predictor.model
    run_length = int(model.measures["trees_per_half"][0])
    if model.n_rounds < _FEWEST_RUNS * run_length:
        raise ValueError(
            f"A confidence interval needs at least {_FEWEST_RUNS * run_length} trees, but this "
            f"forest has {model.n_rounds}. Raise n_estimators."
        )
    variances = predictor.over_trees(table, partial(_variances, run_length))
    # Effects that were drawn together are no surer for it.
    variances /= min(1.0, model.measures["stretch"][0]) ** 2
    # No row's effect is known better than the average of all.
    errors = np.maximum(np.sqrt(variances), model.measures["average_effect"][1])
    return predictor.scores(table) + errors * ndtri((1 + coverage) / 2) * np.array([-1, 1])


def _variances(run_length: int, by_tree: Floats) -> Floats:
    """Return the variance of each row's effect, from the effects that its trees give."""
    from scipy.special import erfcx

    n_runs = by_tree.shape[1] // run_length
    by_run = by_tree[:, : n_runs * run_length].reshape(len(by_tree), n_runs, run_length)
    between = by_run.mean(axis=2).var(axis=1, ddof=1)
    noise = by_run.var(axis=2, ddof=1).mean(axis=1) / run_length
    # The difference may be negative by chance. It is replaced by its expected value, given that it
    # is normal around a variance of which nothing is known but that it is positive.
    error = np.maximum(between, noise) * np.sqrt(2 / (n_runs - 1))
    ratio = (between - noise) / np.where(error > 0, error, 1.0)
    expected = between - noise + error * np.sqrt(2 / np.pi) / erfcx(-ratio / np.sqrt(2))
    # A forest of finitely many runs also differs from one of infinitely many.
    return (expected + between / n_runs)[:, None]
