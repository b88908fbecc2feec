"""The sections of a causal forest's report: the average effect, and whether the effects differ."""

from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.backend.training_rows import are_training_rows
from woodlot.inspection.evaluate.effects import EffectBand, Qini, beats_chance, qini_verdict
from woodlot.inspection.evaluate.evaluation import Evaluation
from woodlot.inspection.evaluate.uncertainty import with_error
from woodlot.inspection.printing.abbreviation import percent, rounded, short, short_labels
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.report.histogram import histogram
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import (
    axis,
    caution,
    chart,
    legend,
    mark,
    panel,
    table,
    tag,
)

_MAY_BE_NOISE = (
    "These rows do not show that the effects differ as the model says.",
    "The bars and charts here may be noise.",
)


def average_effect(inputs: Inputs, scores: Evaluation) -> Iterator[Element]:
    control, treated = short_labels([str(value) for value in inputs.model.treatments], 40)
    column = inputs.model.row_arguments["treatment"]
    value, error = scores.metrics["average_effect"], scores.standard_errors["average_effect"]
    groups = inputs.evaluated.targets.groups
    found = with_error(value, error, scores.n_rows if groups is None else len(np.unique(groups)))
    size = max(abs(value), error)
    yield tag(
        "p.lead",
        f"Where {short(column or 'the treatment')} is “{treated}” in place of “{control}”, "
        f"{_outcome(inputs)} changes by ",
        tag("strong", rounded(value, signed=True, like=size)),
        f" on average. The 95% confidence interval is {rounded(found.low, like=size)} to "
        f"{rounded(found.high, like=size)}.",
    )
    if found.low <= 0 <= found.high:
        yield caution("The interval holds 0.", "So these rows do not show an effect on average.")
    trained = inputs.model.measures["average_effect"].tolist()
    estimates = {"These rows": (value, error), "Training": tuple(trained)}
    lines = [(name, *(rounded(n, like=size) for n in pair)) for name, pair in estimates.items()]
    yield table(Grid(("Rows", "Average effect", "Standard error"), lines), "The average effect")
    yield tag(
        "p.note",
        "Each figure compares treated and untreated rows that are otherwise alike (a doubly robust "
        "estimate). It is the treatment's effect only if the treatment was given at random, or the "
        "columns hold everything that affects both it and the outcome. The report cannot check "
        "that.",
    )


def differences(inputs: Inputs, scores: Evaluation) -> Iterator[Element]:
    """Yield the test of the order of the effects. `scores` are those of `inputs.evaluated`."""
    if _is_flattered(inputs):
        yield caution(
            "These look like the training rows, so the test of the model is left out.",
            "On those, a forest seems to find differences even in noise. Make the report from rows "
            "that were kept out of training.",
        )
        yield _spread(inputs)
        return
    area, error = scores.metrics["qini"], scores.standard_errors["qini"]
    yield tag("p.lead", qini_verdict(area, error))
    if inputs.evaluated is not inputs.scored:
        yield caution(
            "These are the training rows.",
            "Each is predicted here only by the trees that never drew it (out of bag), which "
            "tends to make the coefficient too low. Rows that were kept out of training are a "
            "surer test.",
        )
    assert scores.qini_curve is not None
    note = (
        "The Qini coefficient is the area between the curve and the line of a random order. It is "
        f"{rounded(area)}, with a standard error of {rounded(error)}."
    )
    yield tag("div.pair", _qini(inputs, scores.qini_curve, note), _spread(inputs))
    yield from _bands(scores.by_prediction)
    if inputs.evaluated is inputs.scored:
        yield tag(
            "p.note",
            "The test is fair only if none of these rows was used in training, which the report "
            "cannot check.",
        )


def doubt_of_differences(inputs: Inputs, scores: Evaluation) -> tuple[str, str] | None:
    """Return a reason not to trust what is said of the columns, unless the rows bear it out."""
    is_clear = beats_chance(scores.metrics["qini"], scores.standard_errors["qini"])
    return None if is_clear and not _is_flattered(inputs) else _MAY_BE_NOISE


def _is_flattered(inputs: Inputs) -> bool:
    """Tell whether these look like the training rows, but could not be predicted out of bag."""
    return inputs.evaluated is inputs.scored and are_training_rows(inputs.model, inputs.table)


def _outcome(inputs: Inputs) -> str:
    return short(inputs.model.target_name or "the outcome")


def _qini(inputs: Inputs, curve: Qini, note: str) -> Element:
    return panel(
        "What treating more rows gains (Qini curve)",
        note,
        chart(
            f"The rise in the mean outcome by the share of the rows that are treated. {note}",
            axis("Rows treated, the highest predicted effect first", percent=True),
            axis(f"Rise in the mean of {_outcome(inputs)}"),
            mark("line", curve.share_treated, curve.random_gain, "quiet"),
            mark("line", curve.share_treated, curve.gain),
        ),
        legend(("The model's order", "main"), ("A random order", "quiet")),
    )


def _spread(inputs: Inputs) -> Element:
    effects = inputs.evaluated.predicted
    size = float(np.abs(effects).max())
    low, high = (rounded(end, like=size) for end in np.quantile(effects, [0.1, 0.9]))
    return panel(
        "The predicted effects",
        f"Eight rows in ten are from {low} to {high}, and {percent((effects > 0).mean())} are "
        "above 0. Part of that spread is noise.",
        histogram(effects, "Predicted effect", 0.0, ("other", "main")),
    )


def _bands(bands: Sequence[EffectBand]) -> Iterator[Element]:
    size = max(max(abs(band.predicted), abs(band.observed)) for band in bands)
    lines = [
        (
            f"{number} of {len(bands)}",
            f"{band.n_rows:,}",
            *(rounded(n, like=size) for n in (band.predicted, band.observed, band.standard_error)),
        )
        for number, band in enumerate(bands, 1)
    ]
    title = "Predicted against observed effects"
    yield tag("h3", title)
    yield tag("p.note", "The rows are in groups by their predicted effect, the lowest first.")
    yield table(Grid(("Group", "Rows", "Predicted", "Observed", "Standard error"), lines), title)
