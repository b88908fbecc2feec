"""The summary that `woodlot train` prints at its end."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from woodlot.cli.predictions import class_names
from woodlot.cli.training import Scores
from woodlot.dataset.out_of_sample import OutOfSample
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.description import Description
from woodlot.inspection.evaluate.thresholds import Thresholds, thresholds_from_scores
from woodlot.inspection.printing.abbreviation import short
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import counted, significant
from woodlot.inspection.printing.strict_json import plain
from woodlot.tasks import TASKS

_MOST_COLUMNS = 10
_RARE_SHARE = 0.25
_RECALLS = 0.1, 0.25, 0.5, 0.75, 0.9


@dataclass(frozen=True)
class RareClass:
    thresholds: Thresholds
    flags: str
    """The flags that make `woodlot predict` use a threshold for this class."""


def rare_class_thresholds(estimator: Estimator, rows: OutOfSample) -> RareClass | None:
    """Return thresholds if one of two classes is so rare that it is seldom the likelier one."""
    predictor, targets = predictor_of(estimator), rows.targets
    model = predictor.model
    if model.n_classes != 2:
        return None
    weights = np.bincount(targets.y, targets.sample_weight, 2)
    rare = int(weights.argmin())
    if not 0 < weights[rare] < _RARE_SHARE * weights.sum():
        return None
    found = thresholds_from_scores(predictor, rows.scores, targets, model.classes[rare])
    named = "" if rare else f"--pos-label {shlex.quote(class_names(model)[rare])} and "
    return RareClass(found, f"{named}--threshold")


@dataclass(frozen=True, repr=False)
class Summary(Result):
    task: str
    is_task_given: bool
    targets: tuple[str, ...]
    description: Description
    scores: Scores
    rare: RareClass | None
    path: str | None

    def to_dict(self) -> dict[str, Any]:
        about, score = self.description, self.scores.main
        recurring, latest = self.scores.recurring, self.scores.latest
        return {
            "task": self.task,
            "target": self.targets[0] if len(self.targets) == 1 else list(self.targets) or None,
            **{k: plain(getattr(about, k)) for k in ("estimator", "classes", "n_rows")},
            "flagged": self.scores.flagged and plain(self.scores.flagged),
            "effect": self._effect(),
            "score": score and {"kind": score.kind, **score.evaluation.to_dict()},
            "recurring_score": recurring and recurring.evaluation.to_dict(),
            "latest_score": latest and latest.evaluation.to_dict(),
            "thresholds": self.rare and self._thresholds(self.rare.thresholds),
            "importance": dict(self._importances()),
            "path": self.path,
        }

    def _blocks(self) -> Sequence[Block]:
        about, score = self.description, self.scores.main
        others = [other for other in (self.scores.recurring, self.scores.latest) if other]
        kind = TASKS[self.task]
        task = f"Task: {kind.wording.title or self.task}"
        if kind.learns_from_y:
            task += f" {'on' if kind.estimates_effect else 'of'} {', '.join(self.targets)}"
        if about.classes and not about.outputs:
            task += f" into {len(about.classes):,} class{'es' * (len(about.classes) > 1)}"
        if not self.is_task_given:
            task += ", worked out from its values (--task overrides)"
        blocks: list[Block] = [f"{task}.", about.summary, *self._findings()]
        if score is None and kind.learns_from_y:
            blocks.append("There is no score from unseen rows. Run woodlot evaluate on new ones.")
        for shown in filter(None, (score, *others)):
            rows = counted(shown.evaluation.n_rows, "row")
            blocks.append(f"{shown.kind.capitalize()} score on {rows}, {shown.how}:")
            blocks += shown.evaluation._figures()
        if self.rare:
            rows = "the first score's rows" if others else "those rows"
            blocks.append(f"One class is rare. On {rows}, some thresholds would do this:")
            blocks += self.rare.thresholds._blocks()
            blocks.append(f"To use one, give woodlot predict {self.rare.flags}.")
        if top := [(k, f"{v:.1%}") for k, v in self._importances()[:_MOST_COLUMNS] if v > 0]:
            blocks.append(Grid(("most important columns", "share of gain"), top))
        blocks.append(f"Saved to {self.path}." if self.path else "Not saved: --out names a file.")
        return blocks

    def _findings(self) -> list[Block]:
        """Say how many rows are anomalies, or what the treatment does on average."""
        if flagged := self.scores.flagged:
            share = flagged.n_flagged / flagged.n_rows
            return [
                f"It flags {flagged.n_flagged:,} of {counted(flagged.n_rows, 'row')} ({share:.1%})"
                f", whose anomaly score is above {flagged.threshold:.3f}. To choose that share, "
                "give --set contamination=SHARE. woodlot predict --reasons says what is odd."
            ]
        if not (effect := self._effect()):
            return []
        treated, control = (short(repr(effect[arm])) for arm in ("treated", "control"))
        average, lower, upper = (significant(effect[k]) for k in ("average", "lower", "upper"))
        return [
            f"The treated rows have the value {treated}, and the others {control} (--set treated "
            f"overrides). The average effect is {average}, with a 95 % confidence interval from "
            f"{lower} to {upper}."
        ]

    def _effect(self) -> dict[str, Any] | None:
        about = self.description
        if not (about.treatments and about.average_effect):
            return None
        (control, treated), (average, error) = about.treatments, about.average_effect
        reach = NormalDist().inv_cdf(0.975) * error
        return {
            "control": control,
            "treated": treated,
            "average": average,
            "standard_error": error,
            "lower": average - reach,
            "upper": average + reach,
        }

    @staticmethod
    def _thresholds(found: Thresholds) -> dict[str, Any]:
        points = dict.fromkeys(found.best(min_recall=recall) for recall in _RECALLS)
        return {"label": found.label, "points": [plain(point) for point in points]}

    def _importances(self) -> list[tuple[str, float]]:
        if not TASKS[self.task].learns_from_y:
            return []  # Random cuts have no gain.
        pairs = [(column.name, column.importance) for column in self.description.columns]
        return sorted(pairs, key=lambda pair: -pair[1])
