"""From probabilities to decisions: what each threshold flags, and which is best."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.backend.predictor import Predictor
from woodlot.dataset.targets import Targets
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import check_share, class_position, output_position, read_rows
from woodlot.inspection.outputs import outputs_of, score_names
from woodlot.inspection.printing.abbreviation import percent, short
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import number_text, significant
from woodlot.inspection.printing.strict_json import plain
from woodlot.metrics.curves import Curve
from woodlot.metrics.standard import chances_to_flag, label_chances_to_flag
from woodlot.model.ensemble import Model

if TYPE_CHECKING:
    import polars


_ERRORS = ("false_positive", "false_negative")
_COLUMNS = ("threshold", "flagged", "precision", "recall", "false_positive_rate", "lift")
_RECALLS_SHOWN = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True)
class OperatingPoint:
    """What one threshold does. With sample weights, the counts are sums of weights.

    Attributes
    ----------
    threshold
        A row is flagged if its probability is at least this. Infinity flags none.
    flagged
        How many rows that is.
    precision, recall, f1, false_positive_rate, lift
        Lift is precision over the class's share of all rows. With no row flagged, both are NaN.
    true_positives, false_positives, false_negatives, true_negatives
        The confusion matrix.
    """

    threshold: float
    flagged: float
    precision: float
    recall: float
    f1: float
    false_positive_rate: float
    lift: float
    true_positives: float
    false_positives: float
    false_negatives: float
    true_negatives: float


@dataclass(frozen=True, eq=False, repr=False)
class Thresholds(Result):
    """The effect of each threshold, with an entry for each distinct probability, highest first.

    `flagged`, `precision`, `recall`, `false_positive_rate` and `lift` are arrays of the figures
    that an `OperatingPoint` has for one threshold.

    Attributes
    ----------
    label
        The class that is flagged.
    threshold
        A row is flagged if its probability is at least this. A probability of 0.5 that loses a
        tie in `predict` counts as the number just under 0.5.
    true_positives, false_positives
        How many flagged rows are of that class, and how many not; or the sums of their weights.
    measure
        What the thresholds are on: "probability", or "anomaly score".
    """

    label: str
    threshold: Floats
    true_positives: Floats
    false_positives: Floats
    measure: str = "probability"

    @classmethod
    def of(
        cls,
        is_positive: NDArray[np.bool_],
        probabilities: Floats,
        weights: Floats | None = None,
        label: str = "True",
    ) -> Thresholds:
        """Build the curve from each row's truth and probability. Any weights must be positive."""
        if is_positive.all() or not is_positive.any():
            raise ValueError(
                f"Thresholds need rows that are {short(label)!r} and rows that are not, but "
                f"{'all' if is_positive.any() else 'none'} of these are."
            )
        weights = np.ones(len(is_positive)) if weights is None else weights
        return cls(label, *Curve.of(is_positive, probabilities, weights))

    @property
    def flagged(self) -> Floats:
        return self.true_positives + self.false_positives

    @property
    def precision(self) -> Floats:
        return self.true_positives / self.flagged

    @property
    def recall(self) -> Floats:
        return self.true_positives / self.true_positives[-1]

    @property
    def false_positive_rate(self) -> Floats:
        return self.false_positives / self.false_positives[-1]

    @property
    def lift(self) -> Floats:
        return self.precision / self.precision[-1]

    def at(self, threshold: float) -> OperatingPoint:
        """Return the figures of any one threshold."""
        if threshold != math.inf:
            check_share("threshold", threshold)
        n_passed = np.count_nonzero(self.threshold >= threshold)
        sums = self.true_positives, self.false_positives
        true, false = (float(counts[n_passed - 1]) if n_passed else 0.0 for counts in sums)
        positives, negatives = (float(counts[-1]) for counts in sums)
        precision = true / (true + false) if n_passed else math.nan
        return OperatingPoint(
            threshold=float(threshold),
            flagged=true + false,
            precision=precision,
            recall=true / positives,
            f1=2 * true / (true + false + positives),
            false_positive_rate=false / negatives,
            lift=precision / (positives / (positives + negatives)),
            true_positives=true,
            false_positives=false,
            false_negatives=positives - true,
            true_negatives=negatives - false,
        )

    def best(
        self,
        *,
        min_recall: float | None = None,
        min_precision: float | None = None,
        costs: Sequence[float] | Mapping[str, float] | None = None,
    ) -> OperatingPoint:
        """Return the best threshold that meets the limits. By default, that has the highest F1.

        Parameters
        ----------
        min_recall
            If it is the only argument, the best has the highest precision.
        min_precision
            If it is the only argument, the best has the highest recall.
        costs
            Of a false positive and of a false negative, as a pair or as a dict with the keys
            "false_positive" and "false_negative". The best has the least total, and may flag none.
        """
        allowed = np.ones(len(self.threshold), np.bool_)
        for name, least in (("recall", min_recall), ("precision", min_precision)):
            if least is not None:
                check_share(f"min_{name}", least)
                reached = getattr(self, name)
                if (highest := reached[allowed].max()) < least:
                    at_recall = "" if min_recall is None else f" at a recall of {min_recall:g}"
                    raise ValueError(
                        f"No threshold has a precision of {least:g}{at_recall}. The highest is "
                        f"{math.floor(highest * 1e4) / 1e4:g}."
                    )
                allowed &= reached >= least

        positives = self.true_positives[-1]
        if costs is not None:
            of_false_alarm, of_miss = _read_costs(costs)
            aims = [of_miss * self.true_positives - of_false_alarm * self.false_positives]
            if not (min_recall or min_precision) and aims[0].max() <= 0:
                return self.at(math.inf)
        elif (min_recall is None) == (min_precision is None):
            aims = [self.true_positives / (self.flagged + positives)]
        else:
            aims = [self.recall] if min_recall is None else [self.precision, self.recall]
        # Of thresholds that are as good as each other, the highest flags the fewest rows.
        for aim in aims:
            allowed &= aim == aim[allowed].max()
        return self.at(self.threshold[allowed.argmax()])

    def to_frame(self) -> polars.DataFrame:
        """Return a table with a row for each threshold, and a column for each figure."""
        import polars

        return polars.DataFrame(self._columns())

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as plain values that strict JSON can hold."""
        return plain({"label": self.label, **self._columns()})

    def _columns(self) -> dict[str, Floats]:
        names = (*_COLUMNS, "true_positives", "false_positives")
        return {name: getattr(self, name) for name in names}

    def _blocks(self) -> Sequence[Block]:
        best = self.best().threshold
        reaching = self.threshold[self.recall.searchsorted(_RECALLS_SHOWN)].tolist()
        shown = {floored_threshold(threshold) for threshold in (*reaching, best)}
        lines = [
            (
                number_text(point.threshold),
                f"{point.flagged:,.0f}" if point.flagged % 1 == 0 else significant(point.flagged),
                *map(percent, (point.precision, point.recall, point.false_positive_rate)),
                f"{point.lift:.2f}",
            )
            for point in map(self.at, sorted(shown, reverse=True))
        ]
        return [
            f"A row is flagged as {short(self.label)} if its {self.measure} is at least the "
            f"threshold. {percent(self.precision[-1])} of these rows are {short(self.label)}.",
            Grid([name.replace("_", " ") for name in _COLUMNS], lines, "r" * len(_COLUMNS)),
            f"F1 is highest at about {number_text(floored_threshold(best))}.",
        ]


def thresholds(
    model: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    pos_label: Any = None,
    offset: Any = None,
) -> Thresholds:
    """Find the rows flagged, precision, recall and lift at each threshold on a probability.

    Parameters
    ----------
    model
        A fitted Woodlot classifier, or an isolation forest, whose anomaly scores are then used.
    X, y
        Rows that the model was not trained on, and their true labels.
    sample_weight
        The rows' weights.
    pos_label
        The class to flag: by default the second of two. For several labels, one's column.
    offset
        For a model that was fitted with one. By default, the column that `fit` was given.
    """
    predictor = predictor_of(model)
    flagged_output(predictor.model, pos_label)
    _, table, targets = read_rows(predictor, X, y, sample_weight, offset)
    return thresholds_from_scores(predictor, predictor.scores(table), targets, pos_label)


def thresholds_from_scores(
    predictor: Predictor, scores: Floats, targets: Targets, pos_label: Any = None
) -> Thresholds:
    k, label = flagged_output(predictor.model, pos_label)
    if predictor.model.task.flags_rows:
        label, predictions = str(targets.classes[1]), predictor.link(scores)[:, 0]
        curve = Thresholds.of(targets.y == 1, predictions, targets.sample_weight, label)
        return replace(curve, measure=predictor.model.task.wording.prediction)
    is_positive = targets.y[:, k] > 0 if targets.y.ndim == 2 else targets.y == k
    chances = output_chances(predictor.model, predictor.link(scores), k)
    return Thresholds.of(is_positive, chances, targets.sample_weight, label)


def output_chances(model: Model, answers: Floats, k: int) -> Floats:
    """Return the chances of class or label k, as they are compared with a threshold."""
    if model.has_several_outputs:
        return label_chances_to_flag(answers[:, k])
    return chances_to_flag(answers, k)


def flagged_output(model: Model, pos_label: Any) -> tuple[int, str]:
    """Return the flagged class's or label's column among the probabilities, and its name."""
    if model.task.flags_rows:
        refuse_pos_label(model, pos_label)
        return 0, "anomaly"
    if not model.task.has_classes:
        raise ValueError(f"A threshold needs a classifier, but this model's task is {model.task}.")
    names, outputs = score_names(model), outputs_of(model)
    if pos_label is None:
        if model.n_classes != 2:
            raise ValueError(
                f"A threshold is for one {model.task.wording.output}. Name it with pos_label, "
                f"among {list(names)!r:.200}."
            )
        return 1, names[1]
    k = output_position(outputs, pos_label) if outputs else class_position(model.classes, pos_label)
    return k, names[k]


def refuse_pos_label(model: Model, pos_label: Any) -> None:
    """Refuse a `pos_label` for a model that has no classes."""
    if pos_label is not None:
        advice = " Pass a y that is True for the anomalies." if model.task.flags_rows else ""
        raise ValueError(
            f"pos_label is for one column of classes, but this model's task is {model.task}."
            + advice
        )


def check_threshold(model: Model, threshold: Any) -> None:
    """Check a threshold that is to decide the class of every row."""
    check_share("threshold", threshold)
    if model.task.flags_rows:
        return
    if not len(model.classes):
        raise ValueError(f"threshold is for a classifier, but this model's task is {model.task}.")
    if len(model.classes) != 2:
        raise ValueError(
            f"threshold is for two classes, but this model has {len(model.classes):,}. For one "
            "class against the rest, use woodlot.thresholds with pos_label."
        )


def _read_costs(costs: Any) -> tuple[float, float]:
    if isinstance(costs, Mapping):
        pair = [costs[name] for name in _ERRORS] if costs.keys() == set(_ERRORS) else []
    else:
        pair = list(costs) if np.iterable(costs) else []
    are_costs = all(isinstance(cost, Real) and 0 <= float(cost) < math.inf for cost in pair)
    if len(pair) != 2 or not are_costs or not any(pair):
        raise ValueError(
            "costs must be those of a false positive and of a false negative, at least 0 and not "
            f"both 0: a pair, or a dict with the keys {_ERRORS}. It is {costs!r:.80}."
        )
    return float(pair[0]), float(pair[1])


def floored_threshold(threshold: float) -> float:
    """Round a threshold down to three digits, so that it still flags the rows that are at it.

    Near 1, those are the first three digits of its distance from 1.
    """
    is_near_one = 0.99 < threshold < 1
    return rounded_down(threshold, 2 - math.floor(math.log10(1 - threshold)) if is_near_one else 3)


def rounded_down(number: float, n_digits: int) -> float:
    """Round a number down to so many significant digits."""
    return float(Context(prec=n_digits, rounding=ROUND_FLOOR).create_decimal(repr(number)))
