"""LambdaMART on NDCG. cpp/objective/lambda_rank.hpp has the pairs' arithmetic."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.growing import LambdaRank
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.shared_rows import SharedRows
from woodlot.dataset.splitting.groups import Groups
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE, Split, roles_by_fold
from woodlot.metrics.ranking import TOP, check_relevance, gains_of
from woodlot.objectives.objective import Gradients, JointGradients, OrderObjective

_TRAINED_TOP = 30
"""A pair counts only if one of its rows ranks this high, so a query costs in step with its rows."""


class LambdaMart(OrderObjective):
    """LambdaMART, whose loss is 1 less the queries' mean NDCG."""

    name = "lambdarank"

    def check_targets(self, data: Dataset) -> None:
        y, communicator = data.targets.y, data.communicator
        check_relevance(communicator.min(y.min(initial=0.0)), communicator.max(y.max(initial=0.0)))

    def first_predictions(self, data: Dataset, scores: Floats) -> Floats:
        return data.prior[None]

    def gradients(self, data: Dataset, splits: Sequence[Split]) -> Gradients:
        return _Lambdas(data, splits)


class _Lambdas(JointGradients):
    def __init__(self, data: Dataset, splits: Sequence[Split]) -> None:
        super().__init__(splits)
        self._data, communicator = data, data.communicator
        queries, n_training_queries = _queries(data)
        self._codes, n_queries = queries.codes, queries.n_groups
        local_sizes = np.bincount(queries.codes, minlength=n_queries)
        sizes = communicator.sum(local_sizes.copy())
        self._shared = SharedRows((local_sizes < sizes)[queries.codes], communicator)

        codes, y = self._shared.view(queries.codes), self._shared.view(data.targets.y)
        order = np.lexsort([y, codes])
        seen, starts = np.unique(codes[order], return_index=True)
        self._kernel = LambdaRank(order, np.r_[starts, len(order)], gains_of(y), _TRAINED_TOP, TOP)
        ends = np.r_[starts, len(order)][1:] - 1
        can_teach = (y[order[starts]] < y[order[ends]]) & (seen < n_training_queries)
        if not communicator.max(can_teach.any()):
            raise ValueError(
                "No query has two rows of different relevance, so there is no order to learn. "
                "groups must name each row's query."
            )
        self._buffers = np.empty((2, len(order)))
        by_fold = map(self._shared.view, roles_by_fold(data, splits))
        self._roles = [roles[order[starts]].astype(np.int32) for roles in by_fold]
        # A query weighs what its rows do on average, and only its last worker counts it.
        last = communicator.reduce("max", np.where(local_sizes > 0, communicator.rank, -1))
        weights = data.totals(queries.codes, n_queries) / sizes
        self._weights = np.where(last == communicator.rank, weights, 0.0)[seen]
        self._total_weights = [self._by_role(self._weights, roles) for roles in self._roles]

    def sample_keys(self) -> NDArray[np.uint32]:
        return self._codes.astype(np.uint32)

    def evaluate(self, fold: int, scores: Floats) -> tuple[Floats, Floats, Floats]:
        roles, shared = self._roles[fold], self._shared
        ndcg = self._kernel.evaluate(
            shared.view(scores), roles == TRAIN, self._data.n_threads, *self._buffers
        )
        losses = self._by_role((1 - ndcg) * self._weights, roles)
        gradient, hessian = map(shared.local, self._buffers)
        return gradient, hessian, np.column_stack([losses, self._total_weights[fold]])

    def _by_role(self, values: Floats, roles: NDArray[np.int32]) -> Floats:
        return self._data.communicator.exact_sums(values, roles, 3, 1)[[TRAIN, VALIDATE]]


def _queries(data: Dataset) -> tuple[Groups, int]:
    """Return the queries, and how many are training's. A validation set's are always new ones."""
    assert data.targets.groups is not None
    keys, validation_keys = np.split(data.targets.groups, [data.training_rows.stop])
    first, second = Groups.of_keys(keys, data), Groups.of_keys(validation_keys, data)
    codes = np.r_[first.codes, second.codes + first.n_groups]
    return Groups(codes, first.n_groups + second.n_groups), first.n_groups
