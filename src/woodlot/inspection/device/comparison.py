"""Fitting the same models on a GPU and on the CPU."""

import hashlib
import json
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from woodlot.estimators.base import model_of
from woodlot.estimators.boosting import GradientBoostingClassifier
from woodlot.inspection.device.cases import Case, cases
from woodlot.model.ensemble import Model
from woodlot.model.layout import lay_out

_FEWEST_TIMED_ROWS, _TIMED_COLUMNS, _TIMED_ROUNDS = 10_000, 28, 50
_PATIENCE = 10
"""The seconds after which a fit is so slow that ten times its rows are not tried."""


@dataclass(frozen=True)
class Outcome:
    """One case's models, as digests, and the seconds that each fit took."""

    title: str
    cpu_digest: str
    gpu_digest: str
    cpu_seconds: float
    gpu_seconds: float

    @property
    def is_same(self) -> bool:
        return self.cpu_digest == self.gpu_digest


def compare_with_cpu(device: str, most_rows: int) -> Iterator[Outcome]:
    """Fit each small case on both sides, and then plain tables of up to this many rows."""
    for case in cases():
        yield compare(case, device)
    n_rows = min(_FEWEST_TIMED_ROWS, most_rows)
    while n_rows:
        yield (outcome := compare(_timed_case(n_rows), device))
        is_last = n_rows == most_rows or outcome.gpu_seconds > _PATIENCE
        n_rows = 0 if is_last else min(10 * n_rows, most_rows)


def compare(case: Case, device: str) -> Outcome:
    (on_cpu, cpu_seconds), (on_gpu, gpu_seconds) = _fit(case, "cpu"), _fit(case, device)
    return Outcome(case.title, on_cpu, on_gpu, cpu_seconds, gpu_seconds)


def digest_of(model: Model) -> str:
    """Return a hash of all that a model file would hold about the model."""
    document, arrays = lay_out(model)
    digest = hashlib.sha256(json.dumps(document).encode())
    for array in arrays.values():
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def _fit(case: Case, device: str) -> tuple[str, float]:
    estimator, start = clone(case.estimator).set_params(device=device), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        estimator.fit(case.X, case.y, **case.arguments)
    seconds = time.perf_counter() - start
    return digest_of(model_of(estimator)), seconds


def _timed_case(n_rows: int) -> Case:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, _TIMED_COLUMNS), np.float32)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:10].mean(axis=1) > rng.logistic(
        size=n_rows
    )
    estimator = GradientBoostingClassifier(n_estimators=_TIMED_ROUNDS, subsample=1.0)
    return Case(
        f"{n_rows:,} rows, {_TIMED_COLUMNS} columns, {_TIMED_ROUNDS} trees", estimator, X, y
    )
