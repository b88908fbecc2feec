"""The method `refit_leaves`, which forests and boosting share."""

from __future__ import annotations

import copy
from dataclasses import replace
from numbers import Real
from typing import Any, Self

from woodlot.backend.batch_check import HARM_OF_UPDATE, broken_columns, warn_of_broken_columns
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.pieces import no_rows
from woodlot.dataset.target_reader import TargetReader, check_target_size, check_width, with_queries
from woodlot.estimators.base import Estimator, set_model, warn_of_lost_calibration
from woodlot.model.ensemble import Model
from woodlot.model.updates import without_calibration
from woodlot.tuning.new_leaves import NewRows, without_features


class Refittable(Estimator):
    def refit_leaves(
        self,
        X: Any,
        y: Any,
        decay: float = 0.9,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        groups: Any = None,
    ) -> Self:
        """Return a new estimator with the same splits, whose leaves also learn from these rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        decay
            The share of each leaf's old value that is kept, from 0 to 1. The rest comes from these
            rows. A leaf that none of them reaches stays as it is.
        offset, groups
            A boosted model's offset, and a ranker's queries. By default, they are read from the
            columns that `fit` was given the names of.
        """
        if isinstance(decay, bool) or not (isinstance(decay, Real) and 0 <= decay <= 1):
            raise ValueError(f"decay must be a number from 0 to 1, not {decay!r:.80}.")
        predictor = self._predictor
        model, directions = predictor.model, self.params_.get("monotonic_cst")
        if any(directions.values() if isinstance(directions, dict) else directions or ()):
            raise ValueError(
                "refit_leaves cannot keep to monotonic_cst. Add trees with warm_start instead."
            )
        table = predictor.encode(X, offset)
        if not table.n_rows:
            raise no_rows("X")
        warn_of_broken_columns(model, broken_columns(model, table, X), HARM_OF_UPDATE)
        class_weight = self.params_.get("class_weight")
        class_weight = "balanced" if class_weight == "balanced_subsample" else class_weight
        given = with_queries(model, FitArguments(X, y, sample_weight, groups=groups))
        targets, kept = TargetReader.like(model, class_weight).read(given)
        check_width(targets, len(model.prior))
        check_target_size(targets.y)
        table = table if kept is None else table.take(kept)
        targets, table = replace(targets, offset=table.offset), replace(table, offset=None)

        data = without_features(model, targets, predictor.n_threads, class_weight)
        refitted = copy.deepcopy(self)
        set_model(refitted, without_calibration(model))
        set_model(refitted, refitted._with_new_leaves(NewRows(table, data, float(decay))))
        warn_of_lost_calibration(model, "refit_leaves")
        refitted._out_of_fold = None
        return refitted

    def _with_new_leaves(self, rows: NewRows) -> Model:
        raise NotImplementedError
