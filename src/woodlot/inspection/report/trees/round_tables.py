"""Each round's arithmetic for a small table, as a textbook would set it out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from woodlot.inspection.evaluate.learning_curve import Stage
from woodlot.inspection.outputs import score_names
from woodlot.inspection.printing.abbreviation import capital, short, short_labels
from woodlot.inspection.printing.formatting import figure
from woodlot.inspection.report.cells import shown_columns
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.trace.results import TracedRound, headings_for

Columns = list[tuple[str, list[str]]]
"""A table's columns. Each is a heading, and a text for each row."""

MOST_OUTPUTS = 10
"""The most classes, targets or quantiles in the stepper's menu."""
_MOST_COLUMNS = 4
_UNSAID = ("fold_model", "row", "target", "class", "out_of_bag", "event", "output")
_HEADINGS = {
    "draws": "Times drawn",
    "unscaled_weight": "Before scaling",
    "residual": "Residual (r)",
    "gamma": "Leaf's value (γ)",
    "loss": "Row's loss",
}


def output_menu(inputs: Inputs, is_small: bool) -> list[str]:
    """Return the classes or outputs that a round shows one at a time, or none if it need not."""
    model = inputs.model
    has_several_scores = model.family == "boosting" and model.n_outputs > 1
    has_menu = model.trees_per_round > 1 or (has_several_scores and is_small)
    return short_labels(score_names(model), 30)[:MOST_OUTPUTS] if has_menu else []


def known_columns(inputs: Inputs) -> Columns:
    """Return the columns that no round changes: a row's number and its main values."""
    scored, gains = inputs.scored, inputs.model.gain_by_column()
    usable = [j for j, column in enumerate(inputs.model.schema.columns) if column.kind != "ignored"]
    chosen = sorted(sorted(usable, key=lambda j: -gains[j])[:_MOST_COLUMNS])
    cells, places = list(shown_columns(inputs, scored, chosen)), range(len(scored.rows))
    names = short_labels([c.column.name for c in cells], 32)
    columns = [("Row", inputs.row_labels(scored))]
    columns += [(n, list(map(c.row_text, places))) for n, c in zip(names, cells, strict=True)]
    if scored.targets.event is not None:
        columns.append(("Event", list(map(_text, scored.targets.event > 0))))
    return columns


def target_column(inputs: Inputs, output: int) -> tuple[str, list[str]]:
    """Return the column of the rows' target, or of one of several."""
    scored = inputs.scored
    shown = scored.one_output(output) if scored.truth.ndim == 2 else scored
    target = "Time" if scored.targets.event is not None else f"{short(shown.target, 32)} (actual)"
    truth = map(shown.text_of if shown.classes else _number, shown.truth)
    return capital(target) if shown.target == "the target" else target, list(truth)


def traced_columns(inputs: Inputs, round_: TracedRound, output: int) -> Columns:
    """Return a round's figures from the first fold model, for one of its raw scores."""
    model, columns = inputs.model, round_.columns
    lines = np.unique(columns["row"], return_index=True)[1] + output
    headings = {name: capital(text) for name, text in headings_for(model).items()} | _HEADINGS
    if model.family != "boosting":
        headings["prediction"] = "Tree's answer"
    elif len(model.classes):
        headings |= {"prediction": "Chance (p)", "new_prediction": "New chance"}
    # Without a link, a score is its own prediction.
    unsaid = (*_UNSAID, "score", "new_score") if model.link == "identity" else _UNSAID
    labels = dict(zip(inputs.scored.classes, short_labels(inputs.scored.classes), strict=True))

    def text_of(name: str) -> Callable[[Any], str]:
        is_class = name == "prediction" and labels and model.family != "boosting"
        return (lambda answer: labels[str(answer)]) if is_class else _text

    return [
        (headings.get(name, capital(name)), list(map(text_of(name), values[lines])))
        for name, values in columns.items()
        if name not in (*unsaid, *round_._unsaid)
    ]


def staged_columns(
    inputs: Inputs, stages: Mapping[int, Stage], number: int, chosen: int | None
) -> Columns:
    """Return the model's answers before and after a round, for rows that cannot be traced.

    They are for the class or output that is `chosen` in the menu, if the page has one.
    """
    scored = inputs.scored
    output = scored.truth if len(scored.classes) > 2 else int(len(scored.classes) == 2)
    output = output if chosen is None else chosen
    before, after = (
        list(map(_text, stages[n].answers[np.arange(len(scored.rows)), output]))
        for n in (number - 1, number)
    )
    name = "chance" if len(inputs.model.classes) else "prediction"
    return [(capital(name), before), (f"New {name}", after)]


def table_note(inputs: Inputs, traced: Sequence[TracedRound], has_menu: bool) -> str:
    model, scored, notes = inputs.model, inputs.scored, []
    if has_menu:
        notes.append(f"The figures are for the {model.task.wording.output} in the menu above.")
    elif scored.outputs:
        notes.append(f"The figures are for {inputs.output_labels[0]}.")
    elif scored.classes and (model.family == "boosting" or not traced):
        whose = f"“{scored.text_of(1)}”" if len(scored.classes) == 2 else "the row's true class"
        notes.append(f"The figures are for {whose}.")
    if traced and model.family == "adaboost":
        notes.append("The new weights are scaled so that they add up to 1.")
    if traced and len(model.fold_models) > 1:
        notes.append(f"They are those of the first of {len(model.fold_models)} sums (fold models).")
    if traced and len(model.candidates) > 1:
        notes.append("They are this round's recipe's own, before the recipes are blended.")
    return " ".join(notes)


def _number(value: float) -> str:
    return figure(value).removesuffix(".0000").replace("-", "−")


def _text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return figure(value).replace("-", "−") if isinstance(value, float) else short(str(value))
