"""How good the model is, against the best that a constant can do."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.description import has_custom_loss
from woodlot.inspection.evaluate.evaluation import Evaluation
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import capital, percent, rounded, short, short_labels
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.printing.formatting import counted, significant
from woodlot.inspection.report.evaluation.headline import headline
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import caution, table, tag
from woodlot.inspection.report.survival import what_it_predicts
from woodlot.metrics.metric import metric_label

_MOST_PARTS = 200
_FEW_ROWS = 100
_MEANINGS = {
    "log_loss": "How far the stated chances are from what happened. Lower is better.",
    "accuracy": "The share of rows that get the right answer.",
    "balanced_accuracy": "The same, with rare and common classes counting equally.",
    "roc_auc": "How often a row of a class is ranked above a row outside it. Luck gives 0.5.",
    "rmse": "The size of an error, with large errors counting more. Lower is better.",
    "mae": "The average size of an error. Lower is better.",
    "r2": "The share of the variation that the predictions account for. 1 is perfect.",
    "precision": "Of the rows that it gives an answer, the share that truly have it.",
    "recall": "Of the rows that truly have an answer, the share that it finds.",
    "f1": "Precision and recall in one figure. 1 is perfect.",
    "average_precision": "Precision, averaged over every threshold. 1 is perfect.",
    "pinball_loss": "The size of an error, weighted to suit a quantile. Lower is better.",
    "log_score": "How unlikely the stated distributions made the truth. Lower is better.",
    "crps": "The average size of an error, for a whole distribution. Lower is better.",
    "ndcg": "How near a query's first ten rows come to the best order. 1 is perfect.",
    "map": "How early the relevant rows come (mean average precision). 1 is perfect.",
    "concordance": "How often the row whose event comes first has the higher risk. Luck gives 0.5.",
    "brier_score": "How far the stated chances of lasting are from what happened. Lower is better.",
}
_MEANINGS_FOR_ANOMALIES = _MEANINGS | {
    "roc_auc": "How often an anomaly scores above an ordinary row. Luck gives 0.5.",
    "precision": "Of the rows that it flags, the share that are anomalies.",
    "recall": "Of the anomalies, the share that it flags.",
}
_TRAINING_LOSS = "What the model was trained to keep low."
_SHARES = ("accuracy", "balanced_accuracy", "precision", "recall", "share", "share_below")
_ADVICE = (
    "To learn how it does on new cases, make the report from rows that were kept out of training."
)


def performance(inputs: Inputs, scores: Evaluation) -> Iterator[Element]:
    """Yield the section on scores. `scores` are those of the rows in `inputs.evaluated`."""
    if inputs.model.has_survival_curves:
        yield what_it_predicts(inputs.model)
    columns, validation = {"Model": scores.metrics}, _validation(inputs)
    if validation:
        seen = inputs.evaluation(inputs.scored)
        columns = {capital(validation): scores.metrics, "On rows it has seen": seen.metrics}
    else:
        yield from _warn_of_training_rows(inputs)
    yield from headline(scores, inputs.evaluated, validation)
    if validation:
        yield _explain_validation(inputs, validation)

    loss, baseline = scores.metrics[scores.loss], scores.baseline[scores.loss]
    if loss <= baseline if scores.greater_is_better else loss >= baseline:
        yield caution(
            f"By {metric_label(scores.loss)}, the model is no better than the baseline.",
            f"Do not rely on {'its stated chances' if len(inputs.model.classes) else 'it'}."
            + _sure_and_wrong(inputs.evaluated),
        )
    if scores.n_rows < _FEW_ROWS:
        yield tag("p", f"With only {counted(scores.n_rows, 'row')}, every figure here is rough.")

    columns["Baseline"] = scores.baseline
    lines = [
        (capital(metric_label(name)), *(_figure(name, values[name]) for values in columns.values()))
        for name in scores.metrics
    ]
    known = _MEANINGS_FOR_ANOMALIES if inputs.model.task.flags_rows else _MEANINGS
    meanings = [known.get(name, _TRAINING_LOSS) for name in scores.metrics]
    yield table(Grid(("Measure", *columns), lines), "Scores", meanings)
    yield from (tag("p.note", note) for note in _notes(inputs, scores))
    if scores.breakdown and len(inputs.evaluated.classes) != 2:
        yield _breakdown(scores)


def _figure(name: str, value: float) -> str:
    is_share = name in _SHARES and math.isfinite(value)
    return percent(value) if is_share else significant(value).replace("-", "−")


def _sure_and_wrong(evaluated: ScoredRows) -> str:
    """Count, in words, the rows whose class got no chance. A few ruin a forest's log loss."""
    if not evaluated.classes:
        return ""
    n_rows = np.count_nonzero(
        evaluated.answers[np.arange(len(evaluated.rows)), evaluated.truth] == 0
    )
    text = (
        f" In {counted(int(n_rows), 'row')} it gave the truth no chance, which that punishes hard."
    )
    return text if n_rows else ""


def _validation(inputs: Inputs) -> str:
    """Name the way a forest's training rows were held out, or return "" if they were not."""
    if inputs.evaluated is inputs.scored:
        return ""
    return "on later rows" if "time" in inputs.model.row_arguments else "out of bag"


def _explain_validation(inputs: Inputs, validation: str) -> Element:
    by_whom = "only by the trees that never drew it (out of bag)"
    if validation == "on later rows":
        by_whom = "by a smaller forest that was grown on earlier rows alone"
    n_evaluated = len(inputs.evaluated.rows)
    some = f" That is possible for {n_evaluated:,} of them." * (
        n_evaluated < len(inputs.scored.rows)
    )
    return caution(
        "These are the training rows.",
        f"The model has seen their answers, so its own scores flatter it. The headline, the charts "
        f"of errors and any threshold therefore evaluate each row {by_whom}.{some}",
    )


def _warn_of_training_rows(inputs: Inputs) -> Iterator[Element]:
    if inputs.training:
        yield caution(
            "These are the training rows, so the scores flatter the model.",
            f"It has seen their answers. {_ADVICE}",
        )
    elif inputs.may_be_training:
        stored = inputs.model.measures.get("out_of_bag_score")
        fair = "" if stored is None else f" Its out-of-bag score there was {rounded(stored[0])}."
        yield caution(
            "These may be the training rows. If they are, the scores flatter the model.",
            f"There are as many as it was trained on.{fair} {_ADVICE}",
        )


def _notes(inputs: Inputs, scores: Evaluation) -> Iterator[str]:
    evaluated = inputs.evaluated
    if len(evaluated.classes) == 2:
        yield f"Precision, recall and F1 are those of the answer “{evaluated.text_of(1)}”."
    elif inputs.model.task.flags_rows:
        yield (
            f"The rows whose label is “{short(str(scores.pos_label))}” count as anomalies. "
            "Precision and recall are at the model's threshold, and the baseline flags every row."
        )
    elif evaluated.classes:
        yield "Precision, recall and F1 are means over the classes."
    elif evaluated.outputs:
        yield f"Each figure is a mean over the {scores.breakdown_by}s."
    if has_custom_loss(inputs.estimator.params_) and not scores.is_imported:
        yield (
            "The model was trained to keep a measure of your own low (a custom loss), which may "
            "differ from these."
        )
    if scores.is_imported and scores.constant is not None:
        yield scores.baseline_note
    if inputs.model.task.learns_from_y and not inputs.may_be_training:
        yield (
            "The scores are a fair test only if none of these rows was used in training, which the "
            "report cannot check."
        )


def _breakdown(scores: Evaluation) -> Element:
    noun, parts = str(scores.breakdown_by), list(scores.breakdown.values())[:_MOST_PARTS]
    columns = {capital(noun): short_labels(list(scores.breakdown))[:_MOST_PARTS]}
    for position, name in enumerate(parts[0].metrics):
        columns[capital(metric_label(name))] = [_figure(name, part.metrics[name]) for part in parts]
        if position == 0 and noun != "class":
            baselines = [_figure(name, part.baseline[name]) for part in parts]
            columns[f"Baseline's {metric_label(name)}"] = baselines
    n_parts = len(scores.breakdown)
    title = f"By {noun}" + f" (the first {len(parts)} of {n_parts:,})" * (len(parts) < n_parts)
    grid = Grid.of_columns(columns)
    is_open = {"open": ""} if noun in ("target", "label") and n_parts <= 12 else {}
    return tag("details", tag("summary", title), table(grid, title), **is_open)
