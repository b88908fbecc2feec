"""The formulas for a model's predictions, from its features through its trees and its link."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from woodlot.arrays import Floats
from woodlot.io.exporting.formula import Case, Formula, Operand, Program
from woodlot.io.exporting.formula_features import Input
from woodlot.io.exporting.portable_types import LONGEST_EXPONENT, beyond_ties, plain_labels, unlike
from woodlot.model.calibration import Calibration
from woodlot.model.ensemble import Dispersion, FoldModel, Link, Model

Output = tuple[str, Formula]
"""An output's name and formula. The names are those of the columns of `woodlot predict`."""


def input_names(model: Model) -> list[str]:
    """Return the names of a program's inputs: the training columns, and then any offsets."""
    names = list(model.schema.names)
    if not model.has_offset:
        return names
    offset, width = model.offset_column or "offset", model.offset_width
    offsets = [offset] if width == 1 else [f"{offset}_{k}" for k in range(width)]
    return [*names, *(unlike(name, names) for name in offsets)]


def outputs(program: Program, model: Model) -> list[Output]:
    """Add a model to a program, and return its outputs."""
    inputs = [Input(program, column, j) for j, column in enumerate(model.schema.columns)]
    scores = [program.named(score) for score in _raw_scores(program, inputs, model)]
    link = model.link
    if calibration := model.calibration_of_shares:
        scores = _calibrated(program, scores, calibration, model.has_several_outputs)
        link = "sigmoid" if model.has_several_outputs else "softmax"
    values = _linked(program, link, scores)
    if model.n_classes:
        if model.link == "logistic":
            cases = [(scores[0] <= 0.0, program.label(0)), (scores[0] > 0.0, program.label(1))]
        else:
            top = program.named(program.largest(scores))
            cases = [(score >= top, program.label(k)) for k, score in enumerate(scores)]
        labels = plain_labels(model.classes).tolist()
        texts = [str(label).lower() if isinstance(label, bool) else label for label in labels]
        chances = zip((f"probability_{text}" for text in texts), values, strict=True)
        return [("prediction", program.choose(cases, np.nan)), *chances]
    if dispersion := model.dispersion:
        mean, spread = program.named(values[0]), _dispersion(inputs, dispersion, scores[0])
        deviation = program.formula("sqrt({})", dispersion.family.variances(mean, spread, _exp))
        return [("prediction", mean), ("standard_deviation", deviation)]
    if (threshold := model.anomaly_threshold) is not None:
        score = program.named(values[0])
        return [(model.prediction_name, score), ("is_anomaly", score > beyond_ties(threshold))]
    if not model.has_several_outputs:
        return [(model.prediction_name, values[0])]
    results: list[Output] = []
    for name, value in zip(model.output_names, map(program.named, values), strict=True):
        if model.classes.size:
            cases = [(value <= 0.5, program.label(0)), (value > 0.5, program.label(1))]
            results.append((f"prediction_{name}", program.choose(cases, np.nan)))
            results.append((f"probability_{name}", value))
        elif model.task.has_several_targets:
            results.append((f"prediction_{name}", value))
        else:
            results.append((name.replace(" ", "_"), value))
    return results


def _add_trees(program: Program, inputs: Sequence[Input], fold_model: FoldModel) -> list[Formula]:
    used = {k: fold_model.features[k] for k in np.unique(fold_model.trees.feature).tolist()}
    features = {k: inputs[feature.column].feature(feature) for k, feature in used.items()}
    return [program.named(total) for total in program.add_trees(fold_model, features)]


def _dispersion(inputs: Sequence[Input], dispersion: Dispersion, mean_score: Formula) -> Formula:
    program, folds = mean_score.program, dispersion.fold_models
    terms: list[Operand] = [dispersion.values[0]]
    for (low, high), slope in zip(pairwise(dispersion.knots), dispersion.slopes, strict=True):
        within = program.choose([(mean_score < low, low), (mean_score > high, high)], mean_score)
        terms.append((within - low) * slope)
    terms += [_add_trees(program, inputs, fold)[0] / len(folds) for fold in folds]
    return program.named(_exp(program.named(program.total(terms))) + dispersion.least)


def _raw_scores(program: Program, inputs: Sequence[Input], model: Model) -> list[Formula]:
    add_trees, first = partial(_add_trees, program, inputs), model.fold_models[0]
    n_trees = len(first.trees)
    if model.combine in ("median", "weighted_median"):
        # Each tree gets an output of its own.
        ones = np.ones(n_trees)
        apart = replace(first.trees, output=np.arange(n_trees, dtype=np.int32), weight=ones)
        values = add_trees(replace(first, trees=apart, base=np.zeros(n_trees)))
        if model.combine == "weighted_median":
            return _lowest_reaching(values, first.trees.weight, [first.trees.weight.sum() / 2])
        low, high = _lowest_reaching(values, ones, [(n_trees + 1) // 2, n_trees // 2 + 1])
        return [(low + high) / 2.0]

    count = n_trees if model.combine == "mean" else len(model.fold_models)
    by_output = zip(*map(add_trees, model.fold_models), strict=True)
    scores = [program.total(totals) / count for totals in by_output]
    if trend := model.trend:
        time = inputs[trend.column].number
        cases: list[Case] = [(time <= -np.inf, 0.0), (time < np.inf, time - trend.origin)]
        elapsed = program.named(program.choose(cases, 0.0))
        lines = zip(scores, trend.levels, trend.slopes, strict=True)
        scores = [score + (elapsed * slope + level) for score, level, slope in lines]
    if model.has_offset:
        offsets = [program.read_number(len(inputs) + k) for k in range(model.offset_width)]
        scores = [
            score + program.named(offsets[k % len(offsets)]) for k, score in enumerate(scores)
        ]
    return scores


def _calibrated(
    program: Program, shares: list[Formula], calibration: Calibration, are_labels: bool
) -> list[Formula]:
    """Return the scores whose softmax, or for labels whose sigmoid, is a forest's probabilities."""
    floor, scores = calibration.floor, []
    assert floor is not None
    for share, intercept in zip(shares, calibration.intercepts.tolist(), strict=True):
        logarithm = program.logarithm(share + floor)
        if are_labels:
            logarithm -= program.logarithm(share * -1.0 + 1.0 + floor)
        scores.append(program.named(logarithm * calibration.slope + intercept))
    return scores


def _linked(program: Program, link: Link, scores: list[Formula]) -> list[Formula]:
    """Return the classes' probabilities, or the prediction of each output."""
    match link:
        case "identity":
            return scores
        case "exp":
            return [_exp(score) for score in scores]
        case "sigmoid":
            return [_sigmoid(score) for score in scores]
        case "logistic":
            return [_sigmoid(program.named(scores[0] * -1.0)), _sigmoid(scores[0])]
        case "softmax" | "softmax_of_twice":
            top, factor = program.named(program.largest(scores)), 1 + (link != "softmax")
            odds = [program.named(_exp((score - top) * factor)) for score in scores]
            total = program.named(program.total(odds))
            return [share / total for share in odds]
        case "sorted":
            return _lowest_reaching(scores, np.ones(len(scores)), range(1, len(scores) + 1))
    raise ValueError(f"SQL and C cannot express this model's link, {link!r}. Use save.")


def _exp(x: Formula) -> Formula:
    """Return e to a power, which is limited as in the core. PostgreSQL refuses an underflow."""
    cases = [(x < -LONGEST_EXPONENT, -LONGEST_EXPONENT), (x > LONGEST_EXPONENT, LONGEST_EXPONENT)]
    return x.program.formula("exp({})", x.program.choose(cases, x))


def _sigmoid(x: Formula) -> Formula:
    return x.program.formula("({} / {})", 1.0, _exp(x * -1.0) + 1.0)


def _lowest_reaching(
    values: Sequence[Formula], weights: Floats, amounts: Sequence[float]
) -> list[Formula]:
    """Return, for each amount, the lowest value at which the running weight reaches it.

    This gives medians and sorted values without a sort, which SQL lacks within a row.
    """
    program = values[0].program
    reached = [program.named(total) for total in program.weights_up_to(values, weights)]

    def lowest(amount: float) -> Formula:
        # A missing value reaches nothing, and must give a missing result.
        negated = [
            program.choose([(total >= amount, value * -1.0)], value - np.inf)
            for value, total in zip(values, reached, strict=True)
        ]
        return program.largest(negated) * -1.0

    return [lowest(amount) for amount in amounts]
