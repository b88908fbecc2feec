"""Plots of training, round by round."""

from typing import Any

import numpy as np

from woodlot.algorithms.adaboost import amount_of_say
from woodlot.dataset.arguments import FitArguments
from woodlot.estimators.base import Estimator, as_trained, model_of, predictor_of
from woodlot.inspection.arguments import read_truth
from woodlot.inspection.description import has_custom_loss
from woodlot.inspection.evaluate.candidate_curves import candidate_paths, candidate_stages
from woodlot.inspection.evaluate.learning_curve import (
    Stage,
    out_of_bag_voters,
    some_rounds,
    stage_of,
    stages,
)
from woodlot.inspection.evaluate.scored_rows import ScoredRows, score_table
from woodlot.inspection.explain.contributions import has_random_paths
from woodlot.inspection.printing.abbreviation import capital
from woodlot.inspection.trace.retraining import prepare_again
from woodlot.model.ensemble import Measure, Model
from woodlot.plot import canvas
from woodlot.plot.canvas import INK, MAIN, OTHER, QUIET, SOFT, Axes, Figure

_MOST_ROWS = 10_000
_MOST_POINTS = 60
_WHOLE: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1}


def say_against_error(model: Estimator, *, ax: Axes | None = None) -> Figure:
    """Plot AdaBoost's amount of say against total error, with the model's trees on the curve.

    The curve includes the learning rate and the number of classes. A tree with no error is drawn
    at 0, with the say of half a row's error.

    Parameters
    ----------
    model
        A fitted `AdaBoostClassifier` or `AdaBoostRegressor`.
    """
    model = as_trained(model)
    fitted = model_of(model)
    if fitted.family != "adaboost":
        raise ValueError(f"Only AdaBoost's trees have a say, and this is a {type(model).__name__}.")
    _refuse_imported(fitted, "errors of its trees")
    errors, says = fitted.measures["errors"], fitted.fold_models[0].trees.weight
    n_classes = max(2, int(np.count_nonzero(fitted.prior)))
    least = min(0.005, errors[errors > 0].min(initial=1.0))
    grid = np.union1d(np.geomspace(least, 0.1, 60), np.linspace(0.1, 0.995, 180))
    curve = [model.params_["learning_rate"] * amount_of_say(error, n_classes) for error in grid]

    ax = canvas.axes(ax)
    ax.axhline(0, color=QUIET, linewidth=1)
    ax.axvline(1 - 1 / n_classes, color=QUIET, linestyle="--", linewidth=1)
    ax.annotate("chance", (1 - 1 / n_classes, 0), (5, 5), textcoords="offset points", color=SOFT)
    ax.plot(grid, curve, color=MAIN)
    dots = ax.scatter(errors, says, color=OTHER, edgecolors="white", linewidths=0.5, zorder=3)
    what = "stumps" if model.params_["max_depth"] == 1 else "trees"
    canvas.legend(ax, [(dots, f"The model's {what} ({len(says):,})")])
    return canvas.finish(ax, "Total error", "Amount of say")


def learning_curve(
    model: Estimator,
    X: Any = None,
    y: Any = None,
    *,
    offset: Any = None,
    groups: Any = None,
    treatment: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the loss after each round.

    Without rows, the plot has the training and validation losses that boosting recorded. With rows,
    it has any model's error on a sample of at most 10,000 of them, at up to 60 rounds.

    A blend has a curve for each candidate that has weight, and a level line for the whole model.

    Parameters
    ----------
    model
        A fitted Woodlot estimator.
    X, y
        Rows and their true targets.
    groups, treatment
        A ranker's queries, or a causal forest's groups and treatment: a column's name or a value
        for each row. By default, as in `fit`.
    """
    model = as_trained(model)
    fitted = model_of(model)
    if (X is None) != (y is None) or (X is None and fitted.family != "boosting"):
        raise ValueError("learning_curve needs both X and y. Only boosting can do without them.")
    for name, value in (("offset", offset), ("groups", groups), ("treatment", treatment)):
        if X is None and value is not None:
            raise ValueError(f"{name} is for the rows of X. Pass X and y too, or leave it out.")
    if X is not None:
        given = FitArguments(X, y, offset=offset, groups=groups, treatment=treatment)
        _, table, targets = read_truth(model, given)
        scored = score_table(predictor_of(model), table, targets, _MOST_ROWS)
        if candidate_paths(fitted):
            return _candidates_on_rows(model, scored, ax)
        points = list(stages(model, scored, some_rounds(fitted.n_rounds, _MOST_POINTS)))
        return _curve(ax, points, "Round", capital(points[0].measure))

    _refuse_imported(fitted, "losses by round. Pass X and y")
    recorded = [
        (fitted.measures["train_loss"], "Training rows", MAIN),
        (fitted.measures["validation_loss"], "Validation rows", OTHER),
    ]
    recorded = [curve for curve in recorded if np.isfinite(curve[0]).any()]
    if not recorded:
        raise ValueError("This model recorded no loss in training. Pass X and y.")
    ax, y_label = canvas.axes(ax), "Mean loss"
    if not has_custom_loss(model.params_):
        loss = fitted.task.wording.training_loss or model.params_["loss"].replace("_", " ")
        y_label += f" ({loss})"
    if _has_candidates_losses(fitted):
        _candidates_in_training(fitted, ax)
        return canvas.finish(ax, "Round of the candidate", y_label)
    entries = [
        (_line(ax, np.arange(len(losses)) + 1, losses, colour), name)
        for losses, name, colour in recorded
    ]
    if candidate_paths(fitted):
        # An updated blend, or one from an older file, has only the losses of the trees so far.
        n_blended = sum(candidate.n_rounds for candidate in fitted.candidates)
        shade = ax.axvspan(1, n_blended, color=QUIET, alpha=0.2, linewidth=0)
        entries.append((shade, "The blend's candidates, added in turn"))
    canvas.legend(ax, entries)
    return canvas.finish(ax, "Round", y_label)


def out_of_bag_curve(
    model: Estimator, X: Any, y: Any, sample_weight: Any = None, *, ax: Axes | None = None
) -> Figure:
    """Plot a forest's out-of-bag error as its trees are added.

    Each row is predicted by the trees so far that never drew it. It uses a sample of at most
    10,000 rows, at up to 60 sizes of forest. Like `oob_score_`, it counts rows by weight.

    Parameters
    ----------
    model
        A fitted random forest.
    X, y, sample_weight
        The data that the forest was fitted on, in the same order. Other data is refused.
    """
    model = as_trained(model)
    fitted = model_of(model)
    if has_random_paths(fitted):
        raise ValueError(
            f"A forest for {fitted.task.wording.title} has no out-of-bag error. Use learning_curve."
        )
    _refuse_imported(fitted, "record of the rows that each tree drew. Use learning_curve")
    if fitted.family != "forest" or not model.params_["bootstrap"]:
        raise ValueError(
            "Only a forest with bootstrap=True has out-of-bag rows. Use learning_curve."
        )
    again = prepare_again(model, FitArguments(X, y, sample_weight))
    forest, encoded = again.forest, again.encoded
    assert forest is not None
    scored = score_table(predictor_of(model), encoded.table, encoded.targets, _MOST_ROWS)
    voters = out_of_bag_voters(forest, fitted.n_rounds, scored.rows)
    points = list(stages(model, scored, some_rounds(fitted.n_rounds, _MOST_POINTS), voters))
    if not points:
        raise ValueError("Every tree drew every row, so none is out of bag. Use more trees.")
    return _curve(ax, points, "Trees", f"Out-of-bag {points[0].measure}")


def _has_candidates_losses(model: Model) -> bool:
    names: tuple[Measure, ...] = ("candidate_train_loss", "candidate_validation_loss")
    return bool(candidate_paths(model)) and all(len(model.measures.get(n, ())) for n in names)


def _candidates_in_training(model: Model, ax: Axes) -> None:
    """Draw each candidate's recorded losses. Its validation loss ends at its out-of-fold loss."""
    paths, measures = candidate_paths(model), model.measures
    entries = [(ax.axhline(measures["validation_loss"][-1], **_WHOLE), "the whole model")]
    colours = canvas.colours(len(paths))
    for path, colour in zip(paths, colours, strict=True):
        losses = measures["candidate_validation_loss"][np.array(path.rounds) - 1]
        entries.append((_line(ax, np.arange(len(losses)) + 1, losses, colour), path.label))
    for path, colour in zip(paths, colours, strict=True):
        losses = measures["candidate_train_loss"][np.array(path.rounds) - 1]
        ax.plot(np.arange(len(losses)) + 1, losses, ":", color=colour)
    for style, name in (("-", "Validation rows"), (":", "Training rows")):
        entries.append((ax.plot([], [], style, color=SOFT)[0], name))
    canvas.legend(ax, entries)


def _candidates_on_rows(model: Estimator, scored: ScoredRows, ax: Axes | None) -> Figure:
    fitted = model_of(model)
    paths = [path.rounds for path in candidate_paths(fitted)]
    wanted = {path[n - 1] for path in paths for n in some_rounds(len(path), _MOST_POINTS)}
    curves = candidate_stages(model, scored, wanted)
    whole = stage_of(model, scored, fitted.n_rounds, scored.scores)
    ax = canvas.axes(ax)
    entries = [(ax.axhline(whole.loss, **_WHOLE), "the whole model")]
    for (path, points), colour in zip(curves.items(), canvas.colours(len(curves)), strict=True):
        line = _line(ax, [p.round for p in points], [p.loss for p in points], colour)
        entries.append((line, path.label))
    canvas.legend(ax, entries)
    return canvas.finish(ax, "Round of the candidate", capital(whole.measure))


def _refuse_imported(model: Model, missing: str) -> None:
    if model.imported_from:
        raise ValueError(
            f"This model was imported from {model.imported_from}, and has no {missing}."
        )


def _curve(ax: Axes | None, points: list[Stage], x_label: str, y_label: str) -> Figure:
    ax = canvas.axes(ax)
    _line(ax, [point.round for point in points], [point.loss for point in points], MAIN)
    return canvas.finish(ax, x_label, y_label)


def _line(ax: Axes, rounds: Any, losses: Any, colour: str) -> Any:
    ax.locator_params("x", integer=True, min_n_ticks=1)
    return ax.plot(rounds, losses, color=colour, marker="o" if len(rounds) <= 10 else "")[0]
