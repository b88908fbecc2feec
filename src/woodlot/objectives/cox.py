"""Cox's partial likelihood, with Efron's rule for tied times. The raw score is the log risk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Rows
from woodlot.backend.linear import LinearLoss, loss_of_gradient
from woodlot.backend.predictor import apply_link
from woodlot.dataset.dataset import Dataset
from woodlot.dataset.shared_rows import SharedRows
from woodlot.dataset.splitting.splitters import TRAIN, VALIDATE, Split, roles_by_fold
from woodlot.dataset.targets import Targets
from woodlot.model.ensemble import Model
from woodlot.objectives.objective import Gradients, JointGradients, OrderObjective

_ROWS_OF_EARLIER_HAZARD = 100
"""In an update, the earlier baseline hazard counts for as much as this many new rows at risk."""


class Cox(OrderObjective):
    name = "cox"

    def check_targets(self, data: Dataset) -> None:
        assert data.targets.event is not None
        events, validation_events = np.split(data.targets.event, [data.training_rows.stop])
        if not data.communicator.max(events.max(initial=0.0)):
            raise ValueError("y has no event: every row is censored, so there is no risk to learn.")
        if data.n_validation and not validation_events.any():
            raise ValueError(
                "y_val has no event: every row is censored, so it cannot validate a fit."
            )

    def first_predictions(self, data: Dataset, scores: Floats) -> Floats:
        """Return the number of events that each row's time would be expected to hold."""
        rows = np.broadcast_to(scores[:, 0], data.matrix.n_rows)
        return _PartialLikelihood(data, []).evaluate(0, np.ascontiguousarray(rows))[1][:, None]

    def gradients(self, data: Dataset, splits: Sequence[Split]) -> Gradients:
        return _PartialLikelihood(data, splits)

    def finish(self, model: Model, data: Dataset, scores: Callable[[], Floats]) -> Model:
        """Add the baseline hazard, which turns a log risk into a chance of lasting."""
        concatenate, rows = data.communicator.concatenate, np.arange(data.training_rows.stop)
        weights = None if data.weights is None else concatenate(data.weights[rows])
        risk_sets = RiskSets.of(data.gather_targets(rows), weights)
        # Out-of-fold scores are used where they can be, since fitted rows' risks are too far apart.
        hazard = risk_sets.evaluate(concatenate(scores()[:, 0])).cumulative_hazard
        return _with_hazard(model, risk_sets.event_times, hazard)

    def finish_update(
        self,
        model: Model,
        data: Dataset,
        scores: Callable[[], Floats],
        earlier: Model,
        decay: float,
    ) -> Model:
        """Average the earlier hazard and these rows', by how many of them are at risk at each time.

        Recent rows have not been followed for long, so they know nothing of the later times.
        """
        known = scores()
        new, old = self.finish(model, data, lambda: known).measures, earlier.measures
        times = np.union1d(old["event_times"], new["event_times"])
        old_steps, new_steps = np.zeros((2, len(times)))
        for steps, measures in (old_steps, old), (new_steps, new):
            places = times.searchsorted(measures["event_times"])
            steps[places] = np.diff(measures["baseline_hazard"], prepend=0.0)

        y, risks = data.targets.y[data.training_rows], apply_link("exp", known)[:, 0]
        risks = risks if data.weights is None else risks * data.weights[data.training_rows]
        ending = np.bincount(times.searchsorted(y, "right"), risks, len(times) + 1)
        at_risk = np.cumsum(ending[::-1])[::-1][1:]
        share = (1 - decay) * at_risk / (at_risk + _ROWS_OF_EARLIER_HAZARD * risks.mean())
        share[times > old["event_times"][-1]] = decay < 1
        steps = old_steps + share * (new_steps - old_steps)
        return _with_hazard(model, times[steps > 0], np.cumsum(steps[steps > 0]))

    def linear_loss(
        self, targets: Targets, weights: Floats, prior: Floats, width: int
    ) -> LinearLoss:
        assert targets.event is not None
        risk_sets, event = RiskSets.of(targets, weights), targets.event
        return loss_of_gradient(
            lambda scores: (risk_sets.evaluate(scores[:, 0]).expected_events - event)[:, None],
            width,
            float(event.mean()),
        )


def _with_hazard(model: Model, times: Floats, cumulative_hazard: Floats) -> Model:
    measures = dict(model.measures)
    measures["event_times"], measures["baseline_hazard"] = times, cumulative_hazard
    return replace(model, measures=measures)


@dataclass(frozen=True, eq=False)
class Hazards:
    loss: float
    """Minus the weighted partial log-likelihood."""
    expected_events: Floats
    """A row's expected events bound its hessian. Its gradient is this less its event."""
    cumulative_hazard: Floats
    """The cumulative hazard at each event time, for a raw score of 0."""


@dataclass(frozen=True, eq=False)
class RiskSets:
    """The rows that are at risk at each event time, which do not change from round to round."""

    event_times: Floats
    weights: Floats | None
    cells: NDArray[np.int64]
    """A row's cell is twice the number of event times up to its time, plus 1 for an event."""
    event_weights: Floats
    """The weight of each row that had the event, and 0 for a censored row."""
    steps: NDArray[np.int64]
    """The position of each event's time. Efron's rule takes one step for each event."""
    gone: Floats
    """The share of a time's events that have already left the risk set, at each step."""
    step_weights: Floats

    @classmethod
    def of(cls, targets: Targets, weights: Floats | None) -> RiskSets:
        assert targets.event is not None
        is_event = targets.event > 0
        times, counts = np.unique(targets.y[is_event], return_counts=True)
        cells = 2 * times.searchsorted(targets.y, "right") + is_event
        event_weights = targets.event if weights is None else targets.event * weights
        steps = np.repeat(np.arange(len(times)), counts)
        gone = (np.arange(len(steps)) - (np.cumsum(counts) - counts)[steps]) / counts[steps]
        mean_weights = np.bincount(cells, event_weights, 2 * len(times) + 2)[3::2] / counts
        return cls(times, weights, cells, event_weights, steps, gone, mean_weights[steps])

    def evaluate(self, scores: Floats) -> Hazards:
        n_times, risks = len(self.event_times), apply_link("exp", scores[:, None])[:, 0]
        weighted = risks if self.weights is None else risks * self.weights
        censored, ended = np.bincount(self.cells, weighted, 2 * n_times + 2)[2:].reshape(-1, 2).T
        at_risk = np.cumsum((censored + ended)[::-1])[::-1]
        hazards: NDArray[Any]
        spared: NDArray[Any] | float
        if n_times == len(self.steps):
            totals, hazards, spared = at_risk, self.step_weights / at_risk, 0.0
        else:
            totals = at_risk[self.steps] - self.gone * ended[self.steps]
            by_step = self.step_weights / totals
            hazards = np.bincount(self.steps, by_step)
            spared = np.bincount(self.steps, by_step * self.gone)
        by_cell = np.zeros((n_times + 1, 2))
        cumulative = by_cell[1:, 0] = np.cumsum(hazards, dtype=np.float64)
        by_cell[1:, 1] = cumulative - spared
        loss = (self.step_weights * np.log(totals)).sum() - (self.event_weights * scores).sum()
        return Hazards(float(loss), risks * by_cell.take(self.cells), cumulative)


class _PartialLikelihood(JointGradients):
    """Cox's gradients. Training and validation rows form separate risk sets, over all workers."""

    def __init__(self, data: Dataset, splits: Sequence[Split]) -> None:
        super().__init__(splits)
        n_rows = data.matrix.n_rows
        self._shared = shared = SharedRows(np.ones(n_rows, np.bool_), data.communicator)
        targets = data.gather_targets(np.arange(n_rows))
        weights = None if data.weights is None else shared.view(data.weights)
        assert targets.event is not None
        self._event = targets.event

        def part(is_in: NDArray[np.bool_]) -> tuple[Rows | slice, RiskSets, float]:
            rows: Rows | slice = slice(None) if is_in.all() else np.flatnonzero(is_in)
            part_weights = None if weights is None else weights[rows]
            total_weight = is_in.sum() if part_weights is None else part_weights.sum()
            return rows, RiskSets.of(targets.take(rows), part_weights), float(total_weight)

        by_fold = map(shared.view, roles_by_fold(data, splits))
        self._parts = [(part(roles == TRAIN), part(roles == VALIDATE)) for roles in by_fold]

    def evaluate(self, fold: int, scores: Floats) -> tuple[Floats, Floats, Floats]:
        scores = self._shared.view(scores)
        expected, totals = np.zeros(len(scores)), np.zeros((2, 2))
        for role, (rows, risk_sets, weight) in enumerate(self._parts[fold]):
            if weight:
                hazards = risk_sets.evaluate(scores[rows])
                expected[rows], totals[role] = hazards.expected_events, (hazards.loss, weight)
        return self._shared.local(expected - self._event), self._shared.local(expected), totals
