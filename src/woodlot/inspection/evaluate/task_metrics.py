"""A fitted model's metrics on some rows, as its task defines them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.dataset.targets import Targets
from woodlot.objectives import objective_for
from woodlot.tasks.truth import Figures, Metrics, Truth


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Evaluates a model's predictions, or its baseline's, on some rows."""

    predictor: Predictor
    params: dict[str, Any]
    targets: Targets
    threshold: float | None = None
    positive: int | None = None
    times: Floats | None = None
    dispersions: Floats | None = None
    """Each row's predicted dispersion. Without them, only a distribution's means are evaluated."""

    @cached_property
    def truth(self) -> Truth:
        model, targets, weights = self.predictor.model, self.targets, self.targets.sample_weight
        return Truth(
            y=targets.y,
            event=targets.event,
            classes=model.classes,
            weights=np.ones(len(targets)) if weights is None else weights / weights.max(),
            groups=targets.groups,
            output_names=model.output_names,
            measures=model.measures,
            objective_metrics=self._objective_metrics,
            survival=self.predictor.survival,
            threshold=self.threshold,
            positive=self.positive,
            times=self.times,
            family=model.dispersion.family if model.dispersion else None,
            dispersions=self.dispersions,
            baseline_dispersion=model.dispersion.baseline if model.dispersion else None,
        )

    @property
    def constant(self) -> Floats:
        """The best constant prediction. Boosting's is the best for its loss, such as a quantile."""
        model = self.predictor.model
        if model.imported_from:
            return self._constant_of_rows()
        has_plain_scores = model.family == "boosting" and model.link in ("identity", "sorted")
        return model.first_score if has_plain_scores else model.prior

    @property
    def baseline(self) -> Floats:
        """The baseline's predictions. They include any offset, as the model does."""
        offset, constant = self.targets.offset, self.constant
        if offset is not None:
            return self.predictor.link(self.predictor.model.first_score + offset)
        return np.broadcast_to(constant, (len(self.targets), len(constant)))

    def metrics(self, predictions: Floats) -> Figures:
        """Evaluate predictions that have been through the link."""
        return self.predictor.model.task.metrics(self.truth, predictions)

    def baseline_metrics(self) -> Figures:
        return self.predictor.model.task.baseline_metrics(self.truth, self.baseline)

    def _constant_of_rows(self) -> Floats:
        """Return the best constant for these rows. An imported model has none from training."""
        model, y, weights = self.predictor.model, self.truth.y, self.truth.weights
        by_loss = {"absolute_error": 0.5, "quantile": self.params.get("quantile")}
        quantiles = model.measures.get("quantiles", by_loss.get(self.params.get("loss", "")))
        if quantiles is None:
            return model.task.prior(self.truth, weights)
        return np.quantile(y, np.atleast_1d(quantiles), weights=weights, method="inverted_cdf")

    def _objective_metrics(self, predictions: Floats) -> Metrics:
        model = self.predictor.model
        if model.family != "boosting":
            return {}
        choice = map(self.params.get, ("loss", "quantile", "power"))
        loss = objective_for(model.task, model.n_classes, *choice).metric(self.baseline)
        y, weights = self.truth.y, self.truth.weights
        return {loss.name: loss.compute(y, predictions, weights)} if loss else {}
