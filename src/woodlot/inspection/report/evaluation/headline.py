"""The one figure that a reader should take away, beside the baseline's."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from woodlot.inspection.evaluate.evaluation import Evaluation
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import capital, percent, rounded
from woodlot.inspection.report.page.markup import Bar, bars, tag
from woodlot.metrics.metric import metric_label
from woodlot.tasks import QUANTILES, TASKS

_IN_UNITS = ("mae", "pinball_loss")


def headline(scores: Evaluation, scored: ScoredRows, validation: str) -> Iterator[Element]:
    """Yield the headline. `validation` names how rows were held out, as "out of bag", or is ""."""
    # A quantile is not meant to be near the truth, so the size of its errors would mislead.
    is_quantile = scores.loss == "pinball_loss"
    task = QUANTILES if is_quantile else TASKS[scores.task]
    name, before, after, likewise = task.wording.headline
    score, baseline = scores.metrics[name], scores.baseline[name]
    if math.isnan(score):
        yield tag("p.lead", f"These rows cannot define the model's {metric_label(name)}.")
        return
    model_text, baseline_text = (
        rounded(value) if name in _IN_UNITS else percent(round(value, 12)).replace("-", "−")
        for value in (score, baseline)
    )
    subject = f"{capital(validation)}, the model" if validation else "The model"
    if is_quantile and not scored.outputs:
        below = percent((scored.residuals <= 0).mean())
        subject += f" predicts a quantile, and {below} of rows are at or below it. It"
    yield tag(
        "p.lead",
        f"{subject} {before} ",
        tag("strong", model_text),
        f" {after}. The baseline, which {_baseline(scores, scored)}, {likewise} {baseline_text}.",
    )
    lines: list[Bar] = [
        ("Model", score, model_text, "main"),
        ("Baseline", baseline, baseline_text, "quiet"),
    ]
    yield bars(lines, full=0 if name in _IN_UNITS else 1, large=True)
    gains_little = name == "accuracy" and 1 - score > 0.95 * (1 - baseline)
    if gains_little and scores.metrics["log_loss"] < scores.baseline["log_loss"]:
        yield tag(
            "p",
            "Its answers gain little or nothing on the baseline, but its stated chances are "
            "better. Use those to rank the rows, or ",
            tag("a", "choose a threshold", href="#from-chances-to-decisions"),
            ".",
        )


def _baseline(scores: Evaluation, scored: ScoredRows) -> str:
    if scores.has_offset:
        return "knows only each row's offset"
    constant = scores.constant
    if scored.classes:
        constant = scored.text_of(scored.classes.index(str(constant)))
    elif isinstance(constant, float):
        constant = scored.text_of(constant)
    return TASKS[scores.task].wording.report_baseline.format(constant=constant)
