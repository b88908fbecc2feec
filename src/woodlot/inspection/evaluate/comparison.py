"""The families ranked by cross-validation on the same folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags

from woodlot.config.parameters import checked, one_of, seed_from, whole
from woodlot.data.reading.source import count_rows
from woodlot.data.targets.target_columns import target_columns
from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.splitting.cv import MAX_FOLDS, given_splits
from woodlot.dataset.splitting.splitters import CopyTrials
from woodlot.estimators.base import Estimator, config_of
from woodlot.estimators.families import FAMILIES, check_fit_arguments, task_of
from woodlot.fit import OneMachine, prepare
from woodlot.inspection.evaluate.cross_validation import (
    default_splitter,
    fit_trial,
    folds_of,
    score_trial,
)
from woodlot.inspection.evaluate.evaluation import evaluate_out_of_sample
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import significant
from woodlot.inspection.printing.strict_json import plain
from woodlot.metrics.metric import metric_label
from woodlot.tasks import CLASSIFICATION, REGRESSION, SURVIVAL, TASKS, Task

_MOST_CELLS_FOR_BEST = 200_000
_NOT_PRINTED = ("precision", "recall", "f1", "average_precision")
"""With these metrics and their spreads too, the table would be too wide for a terminal."""
_ABOUT_COPIES = (
    "Many rows look like copies of others, so these scores are for rows that have no copy in "
    "training. Where the same rows recur, the models do better than this."
)


@dataclass(frozen=True)
class Standing:
    """One entry of a comparison.

    Attributes
    ----------
    name
        "boosting", "forest", "boosting (best)", "extra trees", "adaboost", "tree" or "constant".
    metrics, spreads
        Each metric's mean and standard deviation over the folds that define it.
    seconds
        The mean time of one fit.
    """

    name: str
    metrics: dict[str, float]
    spreads: dict[str, float]
    seconds: float


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """The families, ranked by cross-validation.

    Attributes
    ----------
    task
        The name of the task, as in `Evaluation`.
    n_rows, n_folds
        How many rows of positive weight there were, and in how many folds.
    loss
        The name of the metric that ranks them.
    standings
        A `Standing` for each family and for a constant, best first.
    holds_out_copies
        Whether many rows looked like copies of others, and were held out together with them.
    """

    task: str
    n_rows: int
    n_folds: int
    loss: str
    standings: tuple[Standing, ...]
    holds_out_copies: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values that strict JSON can hold, with None for NaN."""
        return plain(self)

    def _blocks(self) -> Sequence[Block]:
        names = [name for name in self.standings[0].metrics if name not in _NOT_PRINTED]
        rows = [
            (
                standing.name,
                *(_with_spread(standing.metrics[k], standing.spreads[k]) for k in names),
                f"{standing.seconds:.2f}",
            )
            for standing in self.standings
        ]
        return [
            f"{self.task.capitalize()} of {self.n_rows:,} rows in {self.n_folds} folds, best first "
            f"by {metric_label(self.loss)}. ± is the standard deviation over the folds.",
            Grid(("model", *(metric_label(k) for k in names), "seconds a fit"), rows),
            *([_ABOUT_COPIES] if self.holds_out_copies else []),
        ]


def compare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    task: str | None = None,
    n_folds: int = 5,
    groups: Any = None,
    time: Any = None,
    cv: Any = None,
    best: bool | None = None,
    random_state: Any = 0,
    n_jobs: int | None = -1,
) -> Comparison:
    """Rank boosting, a forest, extra trees, AdaBoost, one tree and a constant, at their defaults.

    All are scored on the same random folds, over which each class is spread evenly. Rows that
    belong together, such as one customer's, make every model look too good unless `groups` or
    `time` is given. A family that cannot take the task is left out.

    Parameters
    ----------
    X, y, sample_weight
        As for `fit`.
    task
        "classification", "regression", "ranking" or "survival". By default, numbers are
        measurements unless they are whole and have at most ten different values, which repeat. The
        first two take a y of several columns, and ranking takes its queries from `groups`.
    n_folds
        The number of folds, or of windows in time.
    groups, time
        A column's name, or a value for each row. Every family is then scored on other groups, or
        on later rows. Boosting and the forest also get them at `fit`.
    cv
        A scikit-learn splitter or a list of (train, validation) positions, in place of the folds.
    best
        Whether to try boosting's `preset="best"` too, which takes longer than all the rest. By
        default it is tried on a table of at most 200,000 cells.
    random_state
        Seeds the folds and the models.
    n_jobs
        The number of threads for each fit.
    """
    if isinstance(task, str) and task in FAMILIES["forest"].keys() - FAMILIES["boosting"].keys():
        raise ValueError(
            f"Only {FAMILIES['forest'][task].__name__} takes task={task!r}, so there is nothing to "
            "compare. Fit it, and use woodlot.evaluate."
        )
    rules = {"n_folds": (whole(2, MAX_FOLDS),), "task": one_of(*FAMILIES["boosting"])}
    task = _task_of(y, count_rows(X)).name if task is None else task
    arguments = {"task": task, "n_folds": n_folds, "random_state": random_state, "cv": cv}
    cv = checked(arguments, rules)["cv"]
    if not (best is None or isinstance(best, bool | np.bool_)):
        raise ValueError(f"best must be True, False or None, not {best!r:.60}.")
    seed = seed_from(random_state.item() if isinstance(random_state, np.generic) else random_state)
    given = FitArguments(X, y, sample_weight, groups=groups, time=time)
    entries = _entries(TASKS[task], y, count_rows(X), {"random_state": seed, "n_jobs": n_jobs})
    check_fit_arguments(entries["boosting"], time=time)
    # Any family would do, to read the table as the splitter needs it.
    machine = OneMachine(given)
    job = prepare(config_of(entries.get("tree", entries["boosting"])), machine)
    data, rows = machine.dataset(job), machine.encoded[0]
    if cv is None and len(rows.targets) < n_folds:
        raise ValueError(f"n_folds={n_folds} needs as many rows, but X has {len(rows.targets)}.")
    splitter = (
        default_splitter(data, int(n_folds)) if cv is None else given_splits(cv, given, rows.rows)
    )
    folds = folds_of(data, splitter, seed)
    is_small = len(rows.targets) * len(data.matrix.schema.columns) <= _MOST_CELLS_FOR_BEST
    del data

    if is_small if best is None else best:
        entries["boosting (best)"] = clone(entries["boosting"]).set_params(preset="best")
    standings = []
    for name, estimator in entries.items():
        results, seconds = [], 0.0
        for train, validation in folds:
            start = perf_counter()
            trial = fit_trial(estimator, given, rows, train)
            seconds += perf_counter() - start
            scored = score_trial(trial, given, rows, validation)
            results.append(evaluate_out_of_sample(trial, scored))
        standings.append(_standing(name, [r.metrics for r in results], seconds / len(folds)))
    standings.append(_standing("constant", [r.baseline for r in results], 0.0))
    loss = results[0].loss
    standings.sort(key=lambda entry: entry.metrics[loss], reverse=results[0].greater_is_better)
    sizes, has_copies = (len(rows.targets), len(folds)), isinstance(splitter, CopyTrials)
    return Comparison(results[0].task, *sizes, loss, tuple(standings), has_copies)


def _task_of(y: Any, n_rows: int) -> Task:
    columns = target_columns(y, n_rows)
    if columns is None:
        return task_of(y, n_rows)
    tasks = [task_of(column, n_rows) for column in columns.vectors]
    if [task.has_classes for task in tasks] == [True, False]:
        if getattr(getattr(y, "dtype", None), "names", None):
            return SURVIVAL
        raise ValueError(
            "y may be (event, time) or two numbers. Say which, by task='survival' or 'regression'."
        )
    return CLASSIFICATION if all(task.has_classes for task in tasks) else REGRESSION


def _entries(task: Task, y: Any, n_rows: int, params: dict[str, Any]) -> dict[str, Estimator]:
    has_several = target_columns(y, n_rows) is not None
    found = {
        name: kinds[task.name](**params) for name, kinds in FAMILIES.items() if task.name in kinds
    }
    return {
        name.replace("_", " "): estimator
        for name, estimator in found.items()
        if name == "boosting" or not has_several or get_tags(estimator).target_tags.multi_output
    }


def _standing(name: str, by_fold: list[dict[str, float]], seconds: float) -> Standing:
    means, spreads = {}, {}
    for metric in by_fold[0]:
        values = [fold[metric] for fold in by_fold if not np.isnan(fold[metric])]
        means[metric] = float(np.mean(values)) if values else np.nan
        spreads[metric] = float(np.std(values, ddof=1)) if len(values) > 1 else np.nan
    return Standing(name, means, spreads, seconds)


def _with_spread(mean: float, spread: float) -> str:
    """Write a mean, and its spread to as many decimal places."""
    text = significant(mean)
    if np.isnan(spread):
        return text
    places = len(text.partition(".")[2])
    return f"{text} ± {spread:.1e}" if "e" in text else f"{text} ± {spread:,.{places}f}"
