"""Whether what a model states comes true, for every task but classification."""

import math
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.evaluate.coverage import interval_coverage, pit_histogram
from woodlot.inspection.evaluate.evaluation import Evaluation
from woodlot.inspection.evaluate.survival_curves import risk_groups
from woodlot.inspection.printing.abbreviation import capital, percent, rounded
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import (
    axis,
    chart,
    legend,
    mark,
    one_at_a_time,
    panel,
    table,
    tag,
)
from woodlot.inspection.report.survival import RISK_TONES, SurvivalNames, risk_tones
from woodlot.metrics.deciles import deciles


def calibration(inputs: Inputs, scores: Evaluation) -> Iterator[Element]:
    model = inputs.model
    if model.has_survival_curves:
        yield from _survival_curves(inputs)
    elif model.task.has_queries:
        yield tag(
            "p",
            "A ranker's scores only put one query's rows in order. They are neither chances nor "
            "amounts, so there is nothing to hold against what came true.",
        )
    elif scores.loss == "pinball_loss":
        yield from _quantiles(inputs)
    elif model.has_several_outputs:
        noun = model.task.wording.output
        yield from one_at_a_time(noun, inputs.output_labels, lambda k: _amounts(inputs, k))
    else:
        yield from _amounts(inputs, 0)


def _amounts(inputs: Inputs, output: int) -> Iterator[Element]:
    evaluated = inputs.evaluated
    scored = evaluated.one_output(output) if evaluated.outputs else evaluated
    found = deciles(scored.truth, scored.predicted)
    predicted, actual = found.total_predicted, found.total_actual
    lead = f"Its predictions add up to {rounded(predicted)}, and the truth to {rounded(actual)}"
    if scored.truth.min() >= 0 and actual > 0 and predicted != actual:
        side = "high" if predicted > actual else "low"
        lead += f": the total is {percent(abs(predicted / actual - 1))} too {side}"
    yield tag("p.lead", f"{lead}.")
    if math.isfinite(found.gini):
        yield tag(
            "p",
            f"For putting the rows in order it scores {found.gini:.3f}".replace("-", "−"),
            ", where luck gives 0 and the true order 1 (normalised Gini).",
        )

    places = np.arange(len(found.n_rows)) + 1
    lines = [
        (str(place), f"{n:,}", scored.text_of(stated), scored.text_of(true))
        for place, n, stated, true in zip(
            places, found.n_rows, found.predicted, found.actual, strict=True
        )
    ]
    by_tenth = chart(
        "The mean prediction and the mean truth, as in the table beside it.",
        axis("Tenth, from the lowest predictions to the highest", whole=True),
        axis("Mean"),
        mark("line", places, found.predicted),
        mark("dot", places, found.actual, "other"),
    )
    grid = Grid(("Tenth", "Rows", "Predicted", "Actual"), lines)
    yield tag(
        "div.pair",
        panel(
            "Actual against predicted, by tenth (deciles)",
            "The rows are cut into tenths by prediction. The dots should be on the line.",
            by_tenth,
            legend(("Predicted", "main"), ("Actual", "other")),
        ),
        panel(
            "The means of each tenth",
            "Equal predictions stay together, so there may be fewer than ten.",
            table(grid, "By tenth"),
        ),
    )
    if inputs.model.dispersion:
        yield _distribution(inputs)
    yield from _intervals(interval_coverage(inputs.predictor, evaluated, output))


def _distribution(inputs: Inputs) -> Element:
    shares, places = pit_histogram(inputs.predictor, inputs.evaluated, 10), np.arange(1, 11)
    by_tenth = chart(
        "The share of the rows in each tenth of their distributions, as in the table beside it.",
        axis("Tenth of the row's distribution, from the lowest to the highest", whole=True),
        axis("Share of rows", percent=True, spans=[0, 0.2]),
        mark("line", [0.5, 10.5], [0.1, 0.1]),
        mark("dot", places, shares, "other"),
    )
    lines = [(str(place), percent(share)) for place, share in zip(places, shares, strict=True)]
    return tag(
        "div.pair",
        panel(
            "Where the truth falls in its distributions (PIT histogram)",
            "The dots should be on the line. If both ends are high, the distributions are too "
            "narrow, and if the middle is high, too wide. A slope shows a bias or a wrong skew.",
            by_tenth,
            legend(("Promised", "main"), ("Actual", "other")),
        ),
        panel(
            "The rows in each tenth",
            "Each row's distribution is cut into ten parts that it calls equally likely.",
            table(Grid(("Tenth", "Share of rows"), lines), "By tenth of the distribution"),
        ),
    )


def _intervals(held: dict[float, float]) -> Iterator[Element]:
    yield tag("h3", "How often its ranges hold (prediction intervals)")
    if not held:
        yield tag("p.note", "This model gives no range around a prediction.")
        return
    yield tag("p.note", "It can give each row a range that should hold the truth so often.")
    lines = [(percent(promised), percent(share)) for promised, share in held.items()]
    yield table(Grid(("Promised", "Held"), lines, "ll"), "Prediction intervals")


def _quantiles(inputs: Inputs) -> Iterator[Element]:
    evaluated = inputs.evaluated
    quantiles = inputs.model.measures.get("quantiles")
    if quantiles is None:
        quantiles = np.ravel(inputs.estimator.params_["quantile"])
    below = (evaluated.truth[:, None] <= evaluated.answers).mean(axis=0)
    yield tag(
        "p",
        "A quantile promises that a share of the rows will be at or below it. It is not meant to "
        "add up to the true total, so the totals are left out.",
    )
    lines = [
        (percent(level), percent(share)) for level, share in zip(quantiles, below, strict=True)
    ]
    yield table(Grid(("Promised", "Rows at or below"), lines, "ll"), "Quantiles")


def _survival_curves(inputs: Inputs) -> Iterator[Element]:
    groups = risk_groups(inputs.predictor, inputs.evaluated, len(RISK_TONES))
    tones, called = risk_tones(len(groups.names)), SurvivalNames.of(inputs.model)
    marks = []
    for tone, predicted, observed in zip(tones, groups.predicted, groups.observed, strict=True):
        marks.append(mark("line", groups.times, observed, tone))
        marks.append(mark("line", groups.times, predicted, tone, dashed=True))
    names = [
        f"{capital(name)} ({counted(n, 'row')})"
        for name, n in zip(groups.names, groups.n_rows, strict=True)
    ]
    yield tag(
        "p",
        "The rows are grouped by the risk that the model gives them. A dashed line is the share "
        "that it expects to last without the event, and a solid one the share that did "
        "(Kaplan–Meier). Its chances can be trusted where the two stay close.",
    )
    curves = chart(
        "Predicted and observed survival curves, for groups of rows by risk.",
        axis(called.time),
        axis(f"Share still without {called.event}", percent=True, spans=[0, 1]),
        *marks,
    )
    yield tag("div.tall", curves, legend(*zip(names, tones, strict=True)))
    yield tag("p.note", "Few rows are followed to the end, so the solid lines are rough there.")
