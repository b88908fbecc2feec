"""The checks that a warm start can add to the model that an estimator already has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from woodlot.config.config import Plan
from woodlot.config.parameters import NOT_SAVED
from woodlot.data.warning import warn
from woodlot.dataset.shape import Shape
from woodlot.model.ensemble import Model
from woodlot.model.updates import with_schema
from woodlot.tuning.boosting_method import BoostingMethod

_KEPT = (
    *("categorical_features", "text_features", "max_bins", "random_state", "bootstrap", "voting"),
    *("preset", "loss", "quantile", "power", "monotonic_cst", "interaction_cst", "trend"),
)


@dataclass(frozen=True, eq=False)
class EarlierFit:
    model: Model
    params: Mapping[str, Any]
    """The estimator's `params_`, which may have come from a model file."""

    def continued_by(self, plan: Plan[Any], shape: Shape) -> Model:
        """Return the model to add to, or refuse if the new trees would not go with the old."""
        model, before, now = self.model, self.params, vars(plan.config)
        if model.imported_from:
            before = self._imported_params(plan)
        if shape.n_targets != model.n_targets:
            raise ValueError(
                f"y has {shape.n_targets} columns, but training had {model.n_targets}."
            )
        # A preset chooses the number of bins by the size of each table.
        chosen = {"max_bins"} - now.get("given", {"max_bins"})
        for name in (name for name in _KEPT if name in before and name not in chosen):
            new, old = now.get(name, before[name]), before[name]
            # Functions cannot be compared, and a model file does not hold one.
            if new != old and not (callable(new) and (callable(old) or old == NOT_SAVED)):
                raise ValueError(
                    f"warm_start cannot change {name} from {old!r:.80}. Set it back, or set "
                    "warm_start=False to start afresh."
                )
        if model.has_offset != ("offset" in shape.row_arguments):
            raise ValueError(
                f"warm_start cannot {'leave out the' if model.has_offset else 'add an'} offset, "
                f"since the first fit had {'one' if model.has_offset else 'none'}."
            )
        if model.trend and shape.row_arguments["time"] != model.row_arguments["time"]:
            raise ValueError(
                f"warm_start cannot change the time from {model.row_arguments['time']!r}, which "
                "the trend follows."
            )
        wanted, fitted = plan.method.n_rounds, model.n_rounds
        if wanted < fitted:
            raise ValueError(
                f"n_estimators={wanted} is below the {fitted} that are already fitted, and "
                "warm_start can only add to them."
            )
        if wanted == fitted:
            warn(f"warm_start adds no trees, since n_estimators={wanted} are already fitted.")
        first, *others = model.fold_models
        is_plain = not (others or model.candidates or any(f.is_encoding for f in first.features))
        # One longer fit would not have rounded or merged its leaves on the way.
        is_rounded = now.get("preset") in ("compact", "additive")
        # Which rows a forest's earlier trees left out is known only while draws keep their size.
        if not is_plain or is_rounded or _draws(now) != _draws(before):
            model = replace(model, fingerprint=None)
        return with_schema(model, shape.schema)

    def _imported_params(self, plan: Plan[Any]) -> Mapping[str, Any]:
        """Return what must be kept of an imported model's parameters, whose loss may be unknown."""
        model, loss = self.model, vars(plan.config).get("loss")
        if not isinstance(plan.method, BoostingMethod):
            advice = "Use refit_leaves, or set" if model.task.learns_from_y else "Set"
            raise ValueError(
                f"warm_start cannot add to a forest imported from {model.imported_from}. {advice} "
                "warm_start=False to start afresh."
            )
        link = plan.method.settings.objective.link
        if link != model.link:
            raise ValueError(
                f"warm_start cannot go on with loss={loss!r:.80}, whose link is {link!r}. The "
                f"model from {model.imported_from} has the link {model.link!r}."
            )
        if self.params.get("loss") != NOT_SAVED:
            return self.params
        if not callable(loss):
            warn(
                f"Woodlot does not have the loss that {model.imported_from} trained this model "
                f"with, so the new trees use loss={loss!r}."
            )
        return {k: v for k, v in self.params.items() if k not in ("loss", "quantile", "power")}


def _draws(params: Mapping[str, Any]) -> tuple[int | None, bool]:
    return params.get("max_samples"), params.get("class_weight") == "balanced_subsample"
