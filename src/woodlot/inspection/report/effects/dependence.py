"""Which way each of the main columns moves the prediction."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.arrays import Floats
from woodlot.inspection.arguments import read_columns
from woodlot.inspection.explain.contributions import has_random_paths
from woodlot.inspection.explain.dependence import (
    PartialDependence,
    partial_dependence,
    positions_of,
    spaced_labels,
)
from woodlot.inspection.printing.abbreviation import capital, percent, rounded, short, short_labels
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import (
    Bar,
    Tone,
    axis,
    bars,
    chart,
    mark,
    one_at_a_time,
    panel,
    tag,
)
from woodlot.inspection.report.survival import SCALE

_ROWS_AVERAGED = 500
_MOST_PANELS = 4
_MOST_CATEGORIES = 8
_MOST_WORDS = 12
_MOST_POINTS = 24
_FEW_VALUES = 3


@dataclass(frozen=True)
class Quantity:
    """The model output that a chart shows."""

    output: int
    name: str
    text_of: Callable[[float], str]
    is_chance: bool = False
    is_risk: bool = False
    origin: float = 0.0
    """The value that is shown as zero."""

    def tone(self, value: float) -> Tone:
        """Return the tone of a value, which shows its sign."""
        if self.is_risk:
            return "safe" if value < 0 else "risky"
        return "other" if value < 0 else "main"

    def of(self, means: Floats) -> Floats:
        """Select this output from means that have the outputs on their last axis."""
        return means[..., self.output] - self.origin


def quantity(inputs: Inputs, means: Floats, output: int | None = None) -> Quantity:
    """Describe an output: by default the second of two classes, or the one that varies most."""
    scored, measure = inputs.scored, inputs.model.task.wording.prediction
    if output is None:
        ranges = np.ptp(means.reshape(-1, means.shape[-1]), axis=0)
        if inputs.model.task.has_mixed_units:
            ranges = ranges / np.where(np.ptp(scored.truth, axis=0), scored.truth.std(axis=0), 1)
        output = 1 if len(scored.classes) == 2 else int(ranges.argmax())
    if measure == "probability":
        label = inputs.output_labels[output] if scored.outputs else scored.text_of(output)
        return Quantity(output, f"Chance of “{label}”", percent, is_chance=True)
    if has_random_paths(inputs.model):
        size = float(np.abs(scored.answers).max())
        return Quantity(output, f"Mean {measure}", partial(rounded, like=size))
    if measure != "prediction":
        # Only the differences between such scores mean anything.
        return Quantity(
            output,
            f"{capital(measure)} less the average row's",
            partial(rounded, signed=True, like=float(np.ptp(scored.answers)) / 10),
            is_risk=inputs.model.has_survival_curves,
            origin=float(scored.answers.mean()),
        )
    chosen = scored.one_output(output) if scored.outputs else scored
    label = inputs.output_labels[output] if scored.outputs else short(scored.target)
    return Quantity(output, f"Prediction of {label}", chosen.text_of)


def has_values(inputs: Inputs, j: int) -> bool:
    """Tell whether the rows hold a value of column j to try."""
    cells = read_columns(inputs.model, inputs.scored.table, [j])[j]
    is_category = inputs.model.schema.columns[j].kind == "category"
    return bool((cells >= 0 if is_category else np.isfinite(cells)).any())


def dependence(inputs: Inputs, ranked: list[int]) -> Iterator[Element]:
    model = inputs.model
    results = {j: _try_values(inputs, j) for j in ranked[:_MOST_PANELS] if has_values(inputs, j)}
    if not results:
        return
    if model.has_survival_curves:
        yield tag("p", SCALE)
    if model.has_several_outputs:
        panels = partial(_panels, inputs, results)
        yield from one_at_a_time(model.task.wording.output, inputs.output_labels, panels)
    else:
        yield from _panels(inputs, results, None)
    others = "other columns and their offsets" if model.has_offset else "other columns"
    note = (
        f"Each chart sets one column to the same value in "
        f"{counted(min(inputs.n_given, _ROWS_AVERAGED), 'row')}, leaves their {others} alone, and "
        "averages the predictions (partial dependence)."
    )
    if any(len(model.schema.columns[j].categories) > _MOST_CATEGORIES for j in results):
        note += " Of many categories, it shows the commonest and those that matter most."
    yield tag("p.note", note)


def dependence_on(inputs: Inputs, columns: Any, n_points: int) -> Any:
    """Return the partial dependence of the report's rows on one column, or on a pair."""
    model, X, offset = inputs.estimator, inputs.given.X, inputs.given.offset
    return partial_dependence(
        model, X, columns, n_points=n_points, max_rows=_ROWS_AVERAGED, offset=offset
    )


def _try_values(inputs: Inputs, j: int) -> PartialDependence:
    column = inputs.model.schema.columns[j]
    n_points = {"category": _MOST_CATEGORIES, "text": _MOST_WORDS}.get(column.kind, _MOST_POINTS)
    return dependence_on(inputs, column.name, n_points)


def _panels(
    inputs: Inputs, results: dict[int, PartialDependence], output: int | None
) -> Iterator[Element]:
    means = {j: result.average.reshape(len(result.grid), -1) for j, result in results.items()}
    shown = {j: quantity(inputs, means[j], output) for j in results}
    # On scales of their own, small effects would look as large as great ones.
    every = np.concatenate([shown[j].of(means[j]) for j in results])
    span = [every.min(), every.max()]
    yield tag("div.pair", *(_panel(inputs, j, results[j], shown[j], span) for j in results))


def _panel(
    inputs: Inputs, j: int, result: PartialDependence, shown: Quantity, span: list[float]
) -> Element:
    name, text_of = inputs.column_labels[j], shown.text_of
    means = shown.of(result.average.reshape(len(result.grid), -1))
    note = shown.name + ", the class that it moves most" * (len(inputs.scored.classes) > 2) + "."
    if result.at_missing is not None:
        case = "the value missing" + " or new to the model" * (result.kind == "category")
        note += f" With {case}: {text_of(float(shown.of(np.ravel(result.at_missing))))}."
    labels, has_order = short_labels(result.labels), result.kind not in ("category", "text")
    if result.kind == "text":
        note += " Each of the words that matter most is added to every text in turn."
        labels = [f"{name} {label}" for label in labels]
    if not has_order or len(means) <= _FEW_VALUES:
        values = list(zip(means, labels, strict=True))
        lines: list[Bar] = [
            (label, mean, text_of(mean), shown.tone(mean))
            for mean, label in (values if has_order else sorted(values, reverse=True))
        ]
        return panel(name, note, bars(lines, span[1], lowest=min(0, span[0])))
    story = (
        f"{shown.name} is lowest, {text_of(means.min())}, where {name} is {labels[means.argmin()]}"
        f", and highest, {text_of(means.max())}, where it is {labels[means.argmax()]}."
    )
    x = axis(name, ticks=None if result.kind == "number" else spaced_labels(result, 3))
    y, at = axis("", percent=shown.is_chance, spans=span), positions_of(result)
    points = mark("cloud", at, means)
    if shown.is_risk:
        points = mark("dot", at, means, tones=list(map(shown.tone, means)))
    return panel(name, note, chart(story, x, y, mark("line", at, means), points))
