"""Each task's errors: their sizes, the hardest groups and the worst rows."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import capital, percent, short_labels
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.cells import shown_columns
from woodlot.inspection.report.errors.classes import class_errors
from woodlot.inspection.report.errors.groups import hard_groups
from woodlot.inspection.report.errors.numbers import number_errors
from woodlot.inspection.report.errors.queries import query_errors
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import one_at_a_time, table, tag
from woodlot.inspection.report.survival import SurvivalNames

_MOST_LINES = 5
_COLUMNS_SHOWN = 3


def error_analysis(inputs: Inputs, ranked: list[int]) -> Iterator[Element]:
    """Return the section on errors. `ranked` has the columns that matter, the main one first."""
    task, evaluated = inputs.model.task, inputs.evaluated
    if task.has_queries:
        return query_errors(inputs)
    if inputs.model.has_survival_curves:
        return _of_survival(inputs, ranked)
    if "quantiles" in task.measures:
        return _of_quantiles(inputs, ranked)
    if not evaluated.outputs:
        return _of_one_target(inputs, evaluated, ranked)
    return one_at_a_time(
        task.wording.output,
        inputs.output_labels,
        lambda k: _of_one_target(inputs, evaluated.one_output(k), ranked),
    )


def _of_one_target(inputs: Inputs, scored: ScoredRows, ranked: list[int]) -> Iterator[Element]:
    yield from class_errors(scored) if scored.classes else number_errors(scored)
    errors, predicted = scored.errors, scored.predicted
    if not errors.any():
        return
    yield from hard_groups(inputs, scored, errors, "error", ranked)

    def answer(i: int) -> str:
        chance = f" ({percent(scored.answers[i].max())})" if scored.classes else ""
        return scored.text_of(predicted[i]) + chance

    sizes = np.abs(scored.residuals) * (errors > 0)
    figures = {"Actual": lambda i: scored.text_of(scored.truth[i]), "Predicted": answer}
    yield from _worst_rows(inputs, sizes, figures, ranked)


def _of_quantiles(inputs: Inputs, ranked: list[int]) -> Iterator[Element]:
    scored, quantiles = inputs.evaluated, inputs.model.measures["quantiles"]
    residuals = scored.truth[:, None] - scored.answers
    losses = (residuals * (quantiles - (residuals < 0))).mean(axis=1)
    lowest, highest = scored.answers.min(axis=1), scored.answers.max(axis=1)
    outside = np.maximum(lowest - scored.truth, scored.truth - highest).clip(0)
    yield tag(
        "p.lead",
        f"The truth is outside its lowest and highest quantiles in {percent((outside > 0).mean())} "
        f"of rows. It should be in {percent(1 - np.ptp(quantiles))}.",
    )
    yield from hard_groups(inputs, scored, losses, "pinball loss", ranked)
    figures: dict[str, Callable[[int], str]] = {
        "Actual": lambda i: scored.text_of(scored.truth[i]),
        "Predicted": lambda i: f"{scored.text_of(lowest[i])} to {scored.text_of(highest[i])}",
    }
    yield from _worst_rows(inputs, outside, figures, ranked)


def _of_survival(inputs: Inputs, ranked: list[int]) -> Iterator[Element]:
    scored, names = inputs.evaluated, SurvivalNames.of(inputs.model)
    event, time = scored.targets.event, scored.truth
    assert event is not None
    yield tag(
        "p.lead",
        f"{capital(names.event)} happened in {int(event.sum()):,} of {counted(len(event), 'row')}. "
        "In the rest its time is not known (censored), so errors have no size and no groups are "
        "compared.",
    )
    at_no_risk = inputs.predictor.survival(np.zeros((1, 1)), time)[0]
    lasting = at_no_risk ** np.exp(scored.scores[:, 0])
    figures: dict[str, Callable[[int], str]] = {
        f"{names.time} of the event": lambda i: scored.text_of(time[i]),
        "Stated chance of lasting longer": lambda i: percent(lasting[i]),
    }
    yield from _worst_rows(inputs, lasting * event, figures, ranked)


def _worst_rows(
    inputs: Inputs, sizes: Floats, figures: Mapping[str, Callable[[int], str]], ranked: list[int]
) -> Iterator[Element]:
    """Yield a table of the largest errors. `figures` maps a heading to the text of a row."""
    worst = np.argsort(-sizes, kind="stable")[: min(_MOST_LINES, np.count_nonzero(sizes))]
    if not len(worst):
        return
    scored = inputs.evaluated
    columns = list(shown_columns(inputs, scored, _columns_to_show(inputs, worst, ranked)))
    texts = [inputs.row_labels(scored).__getitem__, *figures.values()]
    lines = [[*(text(i) for text in texts), *(c.row_text(i) for c in columns)] for i in worst]
    header = ["Row", *figures, *short_labels([cells.column.name for cells in columns], 32)]
    yield tag("h3", "Its worst errors")
    yield tag("p.note", "Rows are counted from 1. A large error is sometimes a slip in the data.")
    yield table(Grid(header, lines, "l" * len(header)), "The worst errors")


def _columns_to_show(inputs: Inputs, rows: NDArray[np.intp], ranked: list[int]) -> list[int]:
    """Return the main columns, and the first in which one of these rows has a new category."""
    categorical = [j for j, column in enumerate(inputs.model.schema.columns) if column.categories]
    cells = shown_columns(inputs, inputs.evaluated.take(np.sort(rows)), categorical)
    with_new = islice((column.position for column in cells if column.new), 1)
    return list(dict.fromkeys([*ranked[:_COLUMNS_SHOWN], *with_new]))
