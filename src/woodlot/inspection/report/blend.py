"""A blend's recipes: their table, and the learning curve of each alone."""

import math
from collections.abc import Iterator
from itertools import accumulate, cycle
from typing import Any
from xml.etree.ElementTree import Element

from woodlot.inspection.description import has_custom_loss
from woodlot.inspection.evaluate.candidate_curves import candidate_paths, candidate_stages
from woodlot.inspection.evaluate.learning_curve import Stage, stage_of
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import capital, percent, rounded
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.printing.formatting import significant
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import Tone, legend, mark, table, tag
from woodlot.objectives import objective_for

_TONES: tuple[Tone, ...] = ("third", "fourth", "fifth", "sixth", "seventh")
_LOSS_NAMES = {
    "squared_error": "RMSE",
    "multi_squared_error": "Scaled squared error",
    "absolute_error": "MAE",
    "quantile": "Pinball loss",
    "multi_quantile": "Pinball loss",
    "binary_log_loss": "Log loss",
    "multiclass_log_loss": "Log loss",
    "multi_label_log_loss": "Log loss",
}
"""The table's name for each objective's loss, unless that is the objective's own name."""
_HOW_TO_READ = (
    " The rounds are one recipe's after another's. Each curve follows one recipe alone, from any "
    "start to its figure in the last column. The bars follow the model as the shares add up."
)


class Recipes:
    """The recipes of a model on some rows. They have curves only if they were blended."""

    def __init__(self, inputs: Inputs, sample: ScoredRows, rounds: list[int]) -> None:
        self._model, estimator = inputs.model, inputs.estimator
        self._params = estimator.params_
        self._whole = stage_of(estimator, sample, self._model.n_rounds, sample.scores)
        is_blended = candidate_paths(self._model)
        self._curves = candidate_stages(estimator, sample, set(rounds)) if is_blended else {}
        self.stages: dict[int, Stage] = {
            path.rounds[stage.round - 1]: stage
            for path, curve in self._curves.items()
            for stage in curve
        }
        """Each round's recipe as it stood after that round, by the round's number in the model."""

    def introduction(self) -> Iterator[Element]:
        candidates = self._model.candidates
        if not candidates:
            return
        yield tag(
            "p",
            "Training tried these recipes, each on rows that it had not seen, and gave each a "
            "share of the model (a blend).",
            _HOW_TO_READ * bool(self._curves),
        )
        ends = accumulate(candidate.n_rounds for candidate in candidates)
        stages = self.stages or {self._model.n_rounds: self._whole}
        lines = [
            (
                c.name,
                self._loss_text(c.loss),
                "as a start" if c.n_rounds and not c.weight else percent(c.weight),
                f"{c.n_rounds:,}",
                rounded(stages[end].loss) if c.n_rounds and end in stages else "–",
            )
            for c, end in zip(candidates, ends, strict=True)
        ]
        if self._curves:
            lines.append(self._whole_line())
        here = f"{capital(self._whole.measure)} here"
        loss = _LOSS_NAMES.get(self._objective, f"{capital(self._objective)} loss")
        header = "Recipe", f"{loss} (out of fold)", "Share", "Rounds", here
        yield table(Grid(header, lines), "The blend")

    def lines(self, start: Stage) -> list[dict[str, Any]]:
        """Return a chart's line for each recipe, and a level one for the whole model."""
        marks = []
        for (path, curve), tone in zip(self._curves.items(), cycle(_TONES), strict=False):
            points = curve if path.goes_on_from else [start, *curve]
            marks.append(mark("line", [p.round for p in points], [p.loss for p in points], tone))
        longest = max(len(path.rounds) for path in self._curves)
        return [mark("line", [0, longest], [self._whole.loss] * 2, "ink"), *marks]

    def legend(self) -> Iterator[Element]:
        if self._curves:
            labels = (path.label for path in self._curves)
            yield legend(*zip(labels, cycle(_TONES), strict=False), ("the whole model", "ink"))

    @property
    def _objective(self) -> str:
        if has_custom_loss(self._params):
            return "custom"
        choice = map(self._params.get, ("loss", "quantile", "power"))
        return objective_for(self._model.task, self._model.n_classes, *choice).built_in.name

    def _loss_text(self, loss: float) -> str:
        """Write a recorded loss. A squared error becomes its root, in the target's unit."""
        return significant(math.sqrt(loss) if self._objective == "squared_error" else loss)

    def _whole_line(self) -> tuple[str, str, str, str, str]:
        model = self._model
        # An update was validated on other rows, if on any.
        recorded = model.measures["validation_loss"]
        loss = "–" if model.updated_at or not len(recorded) else self._loss_text(recorded[-1])
        return "The whole model", loss, "100%", f"{model.n_rounds:,}", rounded(self._whole.loss)
