"""Fitting an estimator on a cluster."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from distributed import get_client
from sklearn.base import is_classifier

from woodlot.algorithms.training import Unseen
from woodlot.dask.binning import learn_binning
from woodlot.dask.cluster import Cluster
from woodlot.dask.crew import Crew
from woodlot.dask.partitions import split
from woodlot.dask.recipes import as_recipes
from woodlot.dask.survey import Survey, survey
from woodlot.dask.trainer import Job, Outcome, UnseenRows
from woodlot.data.table import Table
from woodlot.data.warning import warn
from woodlot.estimators.base import Estimator, Shape
from woodlot.estimators.examples import Examples
from woodlot.estimators.out_of_bag import with_out_of_bag
from woodlot.estimators.progress import collect
from woodlot.model.ensemble import Model

E = TypeVar("E", bound=Estimator)


def fit(estimator: E, X: Any, y: Any, sample_weight: Any = None, client: Any = None) -> E:
    """Fit an estimator on a Dask cluster, to the very model that its own `fit` would give.

    Training goes on if a worker dies. If it fails or is interrupted, the estimator stays as it
    was.

    Parameters
    ----------
    estimator
        Any of Woodlot's, without `warm_start`. Its `n_jobs` counts among each worker's threads.
    X
        A Dask data frame or array. Each partition is computed more than once, and must be the
        same each time.
    y, sample_weight
        Dask series or arrays, whose rows are divided into partitions as those of `X` are.
    client
        A `dask.distributed.Client`; by default, the current one.

    Returns
    -------
    estimator
        The one that was given, now fitted. It no longer needs the cluster.
    """
    fit_partitions(estimator, split(X, y, sample_weight), client)
    return estimator


def fit_partitions(
    estimator: Estimator, partitions: Sequence[Any], client: Any = None, n_unseen: int = 0
) -> UnseenRows | None:
    """Fits on a delayed `(X, y, weights)` for each partition.

    Gives about `n_unseen` of the out-of-bag or held-out rows, if there are any.
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"estimator must be one of Woodlot's, not {estimator!r:.80}.")
    params = estimator._checked_params()
    if params.get("warm_start"):
        raise ValueError("warm_start is not available on a cluster. Set warm_start=False.")
    if not partitions:
        raise ValueError("X has no partitions, so there is nothing to learn from.")
    oob_score, balanced = params.get("oob_score"), params.get("class_weight") == "balanced"

    with Cluster(_usable(client)) as cluster:
        found, pieces = survey(cluster, as_recipes(partitions), is_classifier(estimator), params)
        n_classes = 0 if found.reader.classes is None else len(found.reader.classes)
        plan = estimator._plan(params, Shape(found.schema, found.n_rows, n_classes))
        binning = learn_binning(cluster, pieces, found, plan)
        job = Job(plan, binning, balanced, None if oob_score else n_unseen)
        crew = Crew(cluster, pieces, job, params["n_jobs"])
        collect(crew.rounds(), plan.n_rounds, params["verbose"])

    model, unseen = crew.outcomes[0].model, _joined(crew.outcomes)
    assert model is not None
    for message in crew.outcomes[0].warnings:
        warn(message)
    if oob_score and unseen:
        model = _with_out_of_bag(model, unseen, found, oob_score)
    estimator._adopt(model, params)
    return unseen if n_unseen else None


def _usable(client: Any) -> Any:
    try:
        client = client or get_client()
    except ValueError:
        raise ValueError(
            "There is no Dask client. Start one with dask.distributed.Client(), or pass client=."
        ) from None
    if getattr(client, "status", None) != "running" or client.asynchronous:
        raise ValueError(f"client must be an open, synchronous Dask Client, not {client!r:.80}.")
    return client


def _joined(outcomes: Sequence[Outcome]) -> UnseenRows | None:
    parts = [outcome.unseen for outcome in outcomes if outcome.unseen]
    if not parts:
        return None
    weights = [part.weights for part in parts if part.weights is not None]
    return UnseenRows(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.target for part in parts]),
        np.concatenate(weights) if weights else None,
    )


def _with_out_of_bag(model: Model, unseen: UnseenRows, found: Survey, choice: Any) -> Model:
    n_rows = len(unseen.rows)
    examples = Examples(
        schema=model.schema,
        table=Table((), n_rows),
        target=unseen.target,
        classes=model.classes,
        target_name=model.target_name,
        weights=unseen.weights,
        rows=unseen.rows,
        n_given=found.n_given,
    )
    return with_out_of_bag(model, Unseen(np.arange(n_rows), unseen.scores), examples, choice)
