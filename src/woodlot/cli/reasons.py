"""The columns that `predict --reasons` writes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click
import polars as pl

from woodlot.cli.predictions import class_named
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import find_column
from woodlot.inspection.explain.adverse_effects import AdverseOutcome
from woodlot.inspection.explain.reasons import reasons
from woodlot.model.ensemble import Model


@dataclass(frozen=True, eq=False)
class ReasonWriter:
    """The arguments of `reasons`, which are checked before the table is read."""

    estimator: Estimator
    n: int
    choices: dict[str, Any]
    subject: str

    @classmethod
    def of(
        cls,
        estimator: Estimator,
        n: int,
        adverse: str | None,
        names: Sequence[str],
        output: str | None,
    ) -> ReasonWriter:
        """Read the values of --reasons, --adverse, --reason-name and --reasons-for."""
        predictor = predictor_of(estimator)
        model, outcome = predictor.model, adverse
        if adverse is not None and model.task.has_classes:
            outcome = model.classes[class_named(model, adverse, "--adverse")]
        if model.has_several_outputs and f"quantile {output}" in model.output_names:
            output = f"quantile {output}"
        words = dict(_column_and_words(model, given) for given in names)
        subject = AdverseOutcome.of(predictor, outcome, output).subject
        return cls(estimator, n, {"adverse": outcome, "names": words, "output": output}, subject)

    def columns(self, X: Any, offset: str | None) -> list[pl.Series]:
        found = reasons(self.estimator, X, self.n, offset=offset, **self.choices)
        ranks = enumerate(found.phrases.T, 1)
        return [pl.Series(f"reason_{rank}", phrases.tolist(), pl.String) for rank, phrases in ranks]


def _column_and_words(model: Model, given: str) -> tuple[str, str]:
    """Split COLUMN=WORDS. Either part may hold an equals sign of its own."""
    fitting = [name for name in model.schema.names if given.startswith(f"{name}=")]
    column = max(fitting, key=len, default=given.partition("=")[0])
    if not (words := given[len(column) + 1 :].strip()):
        raise click.UsageError(f"--reason-name takes COLUMN=WORDS, not {given!r:.80}.")
    find_column(model, column)
    return column, words
