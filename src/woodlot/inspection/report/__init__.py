"""One offline HTML page about a fitted model."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import Estimator, as_trained
from woodlot.inspection.description import Description, describe
from woodlot.inspection.explain.contributions import has_random_paths
from woodlot.inspection.printing.abbreviation import short, short_labels
from woodlot.inspection.printing.formatting import counted, listed
from woodlot.inspection.report.anomalies import flagged_rows, known_anomalies, oddest_rows
from woodlot.inspection.report.column_table import column_table
from woodlot.inspection.report.drift import drift_section
from woodlot.inspection.report.effects.importance import (
    feature_importance,
    importance_shares,
    shap_shares,
)
from woodlot.inspection.report.errors.analysis import error_analysis
from woodlot.inspection.report.evaluation.calibration import calibration
from woodlot.inspection.report.evaluation.performance import performance
from woodlot.inspection.report.evaluation.threshold import threshold
from woodlot.inspection.report.inputs import Inputs, read_inputs
from woodlot.inspection.report.page.frame import page, room_left
from woodlot.inspection.report.scorecard import scorecard_section
from woodlot.inspection.report.treatment import average_effect, differences, doubt_of_differences
from woodlot.inspection.report.trees.stepper import chosen_rounds, stepper
from woodlot.inspection.report.trees.viewer import tree_viewer
from woodlot.model.atomic import replacing

__all__ = ["report"]

_Section = tuple[tuple[str, str], Iterable[Element]]
"""A section's heading in plain words and in the usual terms, and then its content."""

_EVALUATION = ("How good it is", "Evaluation")
_COLUMNS = ("What drives it", "Feature importance and partial dependence")
_TREES = ("Inside the trees", "Decision trees")
_FAMILIES = {
    "tree": "A decision tree",
    "forest": "A random forest",
    "adaboost": "An AdaBoost model",
    "boosting": "A gradient boosting model",
}


def report(
    model: Estimator,
    X: Any,
    y: Any = None,
    path: str | os.PathLike[str] | None = None,
    *,
    offset: Any = None,
    groups: Any = None,
    treatment: Any = None,
) -> None:
    """Write one HTML file about a model, which opens in a browser without a network.

    The page shows how good the model is against a constant, what drives it, where it errs, which
    columns have drifted and how each was read. It has a classifier's threshold to move, a tree
    viewer and a stepper through the training rounds. Large tables and models are sampled, as the
    page says. The file holds some of the rows' values.

    For an isolation forest, it begins with the scores and the oddest rows. For a causal forest, it
    begins with the average effect and the Qini curve. Neither has errors, a threshold or a stepper.

    Parameters
    ----------
    model
        A fitted Woodlot estimator.
    X, y
        Rows and their true targets. Rows that were kept out of training give fair scores. With
        the training rows, a forest is scored out of bag, and for other models the page says that
        the scores flatter; the stepper then shows AdaBoost's weights or a forest's draws. An
        isolation forest needs no y. If it has one, that says which rows are known anomalies.
    path
        The file to write, which must be given. A failure leaves any old file whole.
    offset
        The offsets, if the model was fitted with them: a column's name, or a value for each row.
        The default is the column that `fit` was given.
    groups, treatment
        A ranker's queries, or a causal forest's groups and treatment, given as `offset` is.
    """
    if path is None:
        raise TypeError("report needs the file to write, as in path='report.html'.")
    given = FitArguments(X, y, offset=offset, groups=groups, treatment=treatment)
    write_report(model, given, path)


def write_report(
    model: Estimator,
    given: FitArguments,
    path: str | os.PathLike[str],
    row_numbers: NDArray[np.int64] | None = None,
) -> None:
    """Write the report. It calls each row by its entry in `row_numbers`, or else counts from 1."""
    inputs = read_inputs(model, given, row_numbers)
    with replacing(path) as file, warnings.catch_warnings():
        # Whatever there is to say about X and y was said when they were first read.
        warnings.simplefilter("ignore", UserWarning)
        file.write(_html(inputs).encode())


def _html(inputs: Inputs) -> str:
    description, task, rounds = describe(inputs.estimator), inputs.model.task, chosen_rounds(inputs)
    trained = inputs
    if inputs.model.calibration:
        trained = replace(inputs, estimator=as_trained(inputs.estimator))
    findings = _of_predictions
    if task.flags_rows:
        findings = _of_anomalies
    elif task.estimates_effect:
        findings = _of_effects
    parts = [
        *findings(inputs),
        (("What has changed", "Data drift"), drift_section(inputs)),
        (("How it read each column", "Data types and missing values"), column_table(description)),
        (_TREES, ()),
    ]
    if not has_random_paths(inputs.model):
        parts.append((("How it learnt", "Learning curve"), stepper(trained, rounds)))
    sections = {heading: list(content) for heading, content in parts}
    # The trees come last, since they take whatever room the file has left.
    sections[_TREES] = list(tree_viewer(trained, rounds, room_left(sections)))
    title, subtitle = _title(inputs), _subtitle(inputs, description)
    return page(title, subtitle, sections, shows_risk=inputs.model.has_survival_curves)


def _of_predictions(inputs: Inputs) -> Iterator[_Section]:
    scores, importance = inputs.evaluation(inputs.evaluated), importance_shares(inputs)
    yield _EVALUATION, performance(inputs, scores)
    if len(inputs.model.classes):
        heading = "From chances to decisions", "Threshold, precision and recall"
        yield heading, threshold(inputs.evaluated)
    else:
        yield ("How far to trust it", "Calibration"), calibration(inputs, scores)
    if inputs.is_additive:
        yield ("The whole model", "Scorecard"), scorecard_section(inputs)
    yield _COLUMNS, feature_importance(inputs, importance)
    yield ("Where it errs", "Error analysis"), error_analysis(inputs, importance.ranked)


def _of_anomalies(inputs: Inputs) -> Iterator[_Section]:
    yield ("What it flags", "Anomaly scores"), flagged_rows(inputs)
    yield ("The oddest rows", "Outliers and their reasons"), oddest_rows(inputs)
    if inputs.given.y is not None:
        yield _EVALUATION, known_anomalies(inputs)
    yield _COLUMNS, feature_importance(inputs, shap_shares(inputs))


def _of_effects(inputs: Inputs) -> Iterator[_Section]:
    scores = inputs.evaluation(inputs.evaluated)
    yield ("What the treatment does", "Average treatment effect"), average_effect(inputs, scores)
    yield ("For whom it does most", "Heterogeneous effects"), differences(inputs, scores)
    shares = shap_shares(inputs, doubt_of_differences(inputs, scores))
    yield _COLUMNS, feature_importance(inputs, shares)


def _title(inputs: Inputs) -> str:
    if inputs.model.has_survival_curves and inputs.model.target_columns:
        event, time = short_labels(inputs.model.target_columns, 40)
        return f"Predicting the time ({time}) to an event ({event})"
    target, outputs = short(inputs.scored.target), listed(inputs.output_labels, 4)
    return inputs.model.task.wording.report_title.format(target=target, outputs=outputs)


def _subtitle(inputs: Inputs, description: Description) -> str:
    kind = "An extra-trees model" if inputs.is_extra_trees else _FAMILIES[inputs.model.family]
    kind = "An additive model" if inputs.is_additive else kind
    kind = inputs.model.task.wording.forest or kind
    size = f" of {description.n_trees:,} trees" if description.n_trees > 1 else ""
    origin = f"imported from {description.imported_from}"
    if description.n_updates:
        origin = description._origin
    elif description.n_rows is not None:
        origin = f"trained by Woodlot on {counted(description.n_rows, 'row')}"
    n_used, rows = len(inputs.scored.rows), counted(inputs.n_given, "row")
    if n_used < inputs.n_given:
        rows = f"a sample of {n_used:,} of the {rows} given"
    if description.calibration:
        origin += f", then calibrated on {counted(description.calibration.n_rows, 'row')},"
    return f"{kind}{size}, {origin} and scored here on {rows}."
