"""Each column's part in each prediction, by Shapley's rule."""

from typing import Any, Literal, overload

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.new_categories import new_categories
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import read_columns
from woodlot.inspection.explain.shap_results import ShapInteractions, ShapValues
from woodlot.inspection.outputs import classes_of, outputs_of
from woodlot.model.ensemble import FoldModel, Model

MAX_INTERACTION_VALUES = 250_000_000
"""The most interaction values, which take 2 GB. The core needs at most half as much again."""


@overload
def shap_values(
    model: Estimator, X: Any, *, interactions: Literal[False] = False, offset: Any = None
) -> ShapValues: ...
@overload
def shap_values(
    model: Estimator, X: Any, *, interactions: Literal[True], offset: Any = None
) -> ShapInteractions: ...
def shap_values(
    model: Estimator, X: Any, *, interactions: bool = False, offset: Any = None
) -> ShapValues | ShapInteractions:
    """Share each row's raw score among the columns, by exact path-dependent TreeSHAP.

    A column and the features derived from it count as one. The raw score is the scale on which
    the model is a sum: a forest's probabilities, AdaBoost's say for each class, boosting's
    log-odds, and a regressor's prediction, or its logarithm under a Poisson, gamma or Tweedie loss.
    For a ranker it is the score, and for survival the log risk. For an isolation forest it is the
    log of the anomaly score, and for a causal forest the effect. A trend counts for the time
    column. `calibrate` changes the raw score of boosting and AdaBoost, but not that of a forest or
    a tree.

    Parameters
    ----------
    model
        A fitted estimator. A median forest or an `AdaBoostRegressor` is not a sum, and is refused.
    X
        The rows to explain.
    interactions
        Whether to share the score among pairs of columns too. That takes 8 bytes for each row,
        ordered pair of columns and raw score, and more than 2 GB is refused.
    offset
        The offsets, if the model was fitted with them: a column's name, or a value for each row.
        The default is the column that `fit` was given.
    """
    predictor = predictor_of(model)
    fitted = predictor.model
    check_is_sum(fitted)
    table = predictor.encode(X, offset)
    schema, columns = fitted.schema, list(range(len(fitted.schema.columns)))
    if interactions:
        _check_size(fitted, table.n_rows)
        values = predictor.shap_interactions(table, columns)
    else:
        values = predictor.shap_values(table)
    base_values = np.tile(_mean_scores(fitted), (table.n_rows, 1))
    data = np.column_stack(read_columns(fitted, table, columns))
    is_unknown = (data < 0) & np.array([column.kind == "category" for column in schema.columns])
    data[is_unknown] = np.nan
    new = new_categories(fitted, X, np.flatnonzero(is_unknown.any(axis=0)).tolist())
    is_one_score = fitted.link == "logistic" or not (len(fitted.classes) or outputs_of(fitted))
    outputs = 0 if is_one_score else slice(None)
    # A copy, since the table's may be the caller's memory. Several quantiles share one offset.
    offsets = None if table.offset is None else table.offset + np.zeros(fitted.n_outputs)
    return (ShapInteractions if interactions else ShapValues)(
        values=values[..., outputs],
        base_values=base_values[:, outputs],
        offset=None if offsets is None else offsets[:, outputs],
        scale=scale_of(fitted),
        classes=None if is_one_score else classes_of(fitted),
        outputs=outputs_of(fitted),
        data=data,
        _schema=schema,
        _new=new,
    )


def _check_size(model: Model, n_rows: int) -> None:
    a_row = len(model.schema.columns) ** 2 * model.n_outputs
    if n_rows * a_row > MAX_INTERACTION_VALUES:
        most = MAX_INTERACTION_VALUES // a_row
        way_out = f"Pass at most {most:,} rows at a time." if most else "Use fewer columns."
        raise ValueError(
            f"The interaction values of {n_rows:,} rows and {len(model.schema.columns):,} columns "
            f"would take {n_rows * a_row * 8 / 1e9:,.1f} GB; the limit is 2 GB. {way_out}"
        )


def check_is_sum(model: Model) -> None:
    if model.combine in ("sum", "mean"):
        return
    what, other = "AdaBoostRegressor predicts a weighted median", "GradientBoostingRegressor"
    if model.family == "forest":
        what, other = "This forest predicts the median", "a forest with aggregation='mean'"
    raise ValueError(
        f"{what} of its trees, which is not a sum, so it has no TreeSHAP values. Use "
        f"importance(model, X, y), partial_dependence or explain, or fit {other}."
    )


def scale_of(model: Model) -> str:
    """Return the meaning of the model's raw score, in words."""
    if model.task.predicts_order:
        return "log of the " * (model.link == "exp") + model.task.wording.prediction
    if not model.task.has_classes:
        if model.has_several_outputs:
            return "units"
        target = model.target_name or model.task.wording.unnamed_target
        return f"log of {target}" if model.link == "exp" else f"units of {target}"
    if model.link == "sigmoid":
        return "log-odds"
    if model.link == "logistic":
        return f"log-odds of {model.classes[1]}"
    if model.calibration_of_shares:
        return "uncalibrated probability"
    return {"adaboost": "say", "boosting": "score"}.get(model.family, "probability")


def _mean_scores(model: Model) -> Floats:
    means = np.mean([_mean_sum(fold_model) for fold_model in model.fold_models], axis=0)
    if model.trend:
        means += model.trend.levels
    return means / model.n_rounds if model.combine == "mean" else means


def _mean_sum(fold_model: FoldModel) -> Floats:
    """Return the mean raw score. Leaves count by their cover, floored as in the core's SHAP."""
    trees, total = fold_model.trees, fold_model.base.copy()
    for tree, (output, weight) in enumerate(zip(trees.output, trees.weight, strict=True)):
        leaves = trees.leaves_of(tree)
        cover = np.maximum(trees.cover[leaves].astype(np.float64), 1e-40)
        mean = cover @ trees.values[trees.value_row[leaves]] / cover.sum()
        total[output : output + len(mean)] += weight * mean
    return total
