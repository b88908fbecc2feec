"""What the stepper's bars show of the rows, round by round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from woodlot.algorithms.forest import Forest
from woodlot.inspection.evaluate.learning_curve import Stage
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import capital
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.trace.results import TracedRound

_COLOURS = "Grey is before this round and colour after it."


@dataclass(frozen=True)
class RowBars:
    """The rows' bars before and after each round."""

    title: str
    note: str
    unit: str
    before: list[Any] | None
    after: list[Any]
    is_orange: list[Any]


def draws(forest: Forest, shown: ScoredRows, rounds: list[int]) -> RowBars:
    counts = [forest.bootstrap.sample(number - 1).counts()[shown.rows] for number in rounds]
    note = "Each tree learns from a random draw. A row with no bar was left out of this one."
    return RowBars("The rows' draws", note, "Times drawn", None, counts, [c < 0 for c in counts])


def weights(traced: Sequence[TracedRound], shown: ScoredRows, n_rows: int) -> RowBars:
    columns = [round_.columns for round_ in traced]
    # With many rows, shares of the whole would all be tiny.
    factor, unit = (
        (n_rows, "Weight, the mean being 1") if n_rows > len(shown.rows) else (1, "Weight")
    )
    before, after = (
        [figures[name] * factor for figures in columns] for name in ("weight", "new_weight")
    )
    if shown.classes:
        is_orange, why = [figures["wrong"] for figures in columns], "this tree got wrong"
    else:
        is_orange, why = list(np.greater(after, before)), "gained weight"
    note = f"{_COLOURS} Orange rows are those that {why}."
    return RowBars("The rows' weights", note, unit, before, after, is_orange)


def residuals(inputs: Inputs, stages: Mapping[int, Stage], rounds: list[int]) -> RowBars:
    """Return bars of residuals, or of scores for ranking and survival, which have no residuals."""
    scored, measure = inputs.scored, inputs.model.task.wording.prediction
    title, note = "The rows' residuals", f"What is still wrong in each row. {_COLOURS}"
    unit, heights = "Actual less predicted", {n: stage.residuals for n, stage in stages.items()}
    if inputs.model.task.predicts_order:
        title, note, unit = f"The rows' {measure}s", _COLOURS, capital(measure)
        unit += " less the average of these rows"
        heights = {n: stage.answers[:, 0] - stage.answers.mean() for n, stage in stages.items()}
    elif scored.outputs:
        unit += f", for {inputs.output_labels[0]}"
    elif len(scored.classes) == 2:
        unit += f" chance of “{scored.text_of(1)}”"
    elif scored.classes:
        unit = "1 less the chance given to the true class"
    before, after = [heights[n - 1] for n in rounds], [heights[n] for n in rounds]
    return RowBars(title, note, unit, before, after, [bars < 0 for bars in after])
