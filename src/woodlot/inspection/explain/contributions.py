"""One row's score by column, for the forests in which a single tree's path says little."""

import math
from collections.abc import Mapping

import numpy as np

from woodlot.backend.predictor import Predictor
from woodlot.data.table import Table
from woodlot.inspection.arguments import columns_in_use
from woodlot.inspection.printing.abbreviation import short
from woodlot.inspection.printing.display import Block, Grid
from woodlot.inspection.printing.formatting import counted, figure
from woodlot.model.ensemble import Model

_MOST_COLUMNS = 10


def has_random_paths(model: Model) -> bool:
    """Tell whether this is a forest whose trees do not predict y, and so mostly hold noise."""
    return model.family == "forest" and not (model.task.has_classes or model.task.estimates_y)


def contributions_of(predictor: Predictor, row: Table) -> dict[str, float]:
    """Return the SHAP value of each column in use. Those that make a row odd come first."""
    model, values = predictor.model, predictor.shap_values(row)[0, :, 0]
    sizes = np.abs(values) if model.task.learns_from_y else values
    order = sorted(columns_in_use(model), key=lambda j: -sizes[j])
    return {model.schema.names[j]: float(values[j]) for j in order}


def by_column(
    model: Model, cells: Mapping[str, str], contributions: Mapping[str, float], score: float
) -> list[Block]:
    """Lay out the answer, each column's part in it, and their sum."""
    names, total = list(contributions), math.fsum(contributions.values())
    lines = [(name, cells[name], figure(contributions[name])) for name in names[:_MOST_COLUMNS]]
    if rest := [contributions[name] for name in names[_MOST_COLUMNS:]]:
        lines.append((counted(len(rest), "other column"), "", figure(math.fsum(rest))))
    heading = "adds to the effect" if model.treatments else "makes it odder by"
    terms = f"{figure(score - total)} (the average row) + {figure(total)} (the columns)"
    return [
        _answer(model, score),
        Grid(("column", "value", heading), lines, "llr"),
        model.task.explain_sum(f"{terms.replace('+ -', '- ')} = {figure(score)}", score),
        f"That is the mean of {counted(model.n_rounds, 'tree')}, whose paths are in `paths`.",
    ]


def _answer(model: Model, score: float) -> str:
    if model.treatments:
        control, treated = (short(str(value)) for value in model.treatments)
        outcome, effect = model.target_name or "the outcome", figure(score)
        return f"Effect on {outcome} of the treatment {treated}, against {control}: {effect}."
    anomaly_score, threshold = math.exp(score), model.measures["threshold"][0]
    verdict = "an anomaly" if anomaly_score > threshold else "ordinary"
    return (
        f"Anomaly score: {anomaly_score:.3f}. The threshold is {threshold:.3f}, so the row is "
        f"{verdict}."
    )
