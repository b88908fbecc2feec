"""Whether a fit can add to the model that an estimator already has."""

from __future__ import annotations

from dataclasses import replace

from woodlot.data.warning import warn
from woodlot.dataset.targets import FitArguments
from woodlot.estimators.settings.parameters import NOT_SAVED, Params
from woodlot.model.ensemble import Model

_KEPT = (
    *("categorical_features", "text_features", "max_bins", "random_state", "bootstrap", "voting"),
    *("preset", "loss", "quantile", "power", "monotonic_cst", "interaction_cst"),
)


def model_to_continue(model: Model, before: Params, params: Params, given: FitArguments) -> Model:
    """The model, unless new trees would not go with its own."""
    first, *others = model.fold_models
    if others or any(feature.is_encoding for feature in first.features):
        raise ValueError(
            "warm_start cannot add to this model, which has fold models or target encoding. Set "
            "warm_start=True before the first fit."
        )
    for name in _KEPT:
        now, then = params.get(name), before.get(name)
        # Functions cannot be compared, and a model file does not hold one.
        if now != then and not (callable(now) and (callable(then) or then == NOT_SAVED)):
            raise ValueError(
                f"warm_start cannot change {name} from {then!r:.80}. Set it back, or set "
                "warm_start=False to start afresh."
            )
    if model.has_offset != (given.offset is not None):
        raise ValueError(
            f"warm_start cannot {'leave out the' if model.has_offset else 'add an'} offset, since "
            f"the first fit had {'one' if model.has_offset else 'none'}."
        )
    wanted, fitted = params["n_estimators"], model.n_rounds
    if wanted < fitted:
        raise ValueError(
            f"n_estimators={wanted} is below the {fitted} that are already fitted, and "
            "warm_start can only add to them."
        )
    if wanted == fitted:
        warn(f"warm_start adds no trees, since n_estimators={wanted} are already fitted.")
    if "first_score" in model.measures:
        # The trees were grown before the total was corrected, and it will be corrected again.
        model = replace(model, fold_models=(replace(first, base=model.first_score),))
    # Which rows a forest's earlier trees left out is known only while draws keep their size.
    same_draws = _draws(params) == _draws(before)
    return model if same_draws else replace(model, fingerprint=None)


def _draws(params: Params) -> tuple[int | None, bool]:
    return params.get("max_samples"), params.get("class_weight") == "balanced_subsample"
