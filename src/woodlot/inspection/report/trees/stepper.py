"""The stepper: for each of some rounds, its tree, the rows' state and the loss so far."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from woodlot.inspection.evaluate.learning_curve import (
    SHARE_WRONG,
    Stage,
    Voters,
    out_of_bag_voters,
    some_rounds,
    stages,
)
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import capital, percent, rounded, short
from woodlot.inspection.printing.formatting import counted
from woodlot.inspection.printing.strict_json import plain
from woodlot.inspection.report.blend import Recipes
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import axis, mark, packed, panel, tag
from woodlot.inspection.report.trees import round_tables, row_bars
from woodlot.inspection.report.trees.split_tables import split_tables
from woodlot.inspection.trace.results import TracedRound
from woodlot.inspection.trace.tracing import trace
from woodlot.model.ensemble import Model

_MOST_BARS = 40
"""The most rows of a small table, for which each round shows its numbers."""
_MOST_ROUNDS = 30
_MOST_LINES = 6000
"""The limit on rows times rounds times the classes in the menu, for a small table."""
_MOST_SCORED = 2000
_MOST_MEDIANS = 2e8
"""The limit on rows times the square of the rounds, since each round's median is found afresh."""
_MOST_REPLAYED = 3e8
"""The limit on rows times rounds, for replaying AdaBoost's weights."""
_METHODS = {
    "tree": "A single tree is grown in one round.",
    "forest": "Each round grows a tree of its own, and the trees' answers are pooled.",
    "adaboost": "Each round grows a small tree that heeds the rows which earlier trees got wrong.",
    "boosting": "Each round grows a tree that corrects a little of what is still wrong.",
}
_ADDITIVE = (
    "Boosting's many small trees were merged into one for each table of the scorecard. The first "
    "round adds a constant, and each later round adds one table."
)


def chosen_rounds(inputs: Inputs) -> list[int]:
    is_small = inputs.n_given <= _MOST_BARS
    n_views = len(round_tables.output_menu(inputs, is_small)) or 1
    most = _MOST_LINES // max(inputs.n_given * n_views, 6) if is_small else _MOST_ROUNDS
    # Each recipe of a blend starts afresh, and so has early rounds of its own.
    sizes = [candidate.n_rounds for candidate in inputs.model.candidates if candidate.n_rounds]
    sizes += filter(None, [inputs.model.n_rounds - sum(sizes)])
    return [
        start + number
        for start, size in zip(accumulate(sizes, initial=0), sizes, strict=False)
        for number in some_rounds(size, max(2, most // len(sizes)))
    ]


def stepper(inputs: Inputs, rounds: list[int]) -> Iterator[Element]:
    model, forest = inputs.model, inputs.training and inputs.training.forest
    if model.imported_from:
        yield tag("p", f"This is left out: {model.imported_from} trained the model, not Woodlot.")
        return
    affordable = _MOST_MEDIANS / model.n_rounds**2 if model.combine == "weighted_median" else 1e9
    sample = inputs.scored.sample(int(np.clip(affordable, _MOST_BARS, _MOST_SCORED)))
    shown = sample.sample(_MOST_BARS)
    shown = shown.take(np.arange(min(len(shown.rows), _MOST_BARS)))  # One query may be long.
    needed = sorted({*rounds, *(number - 1 for number in rounds)})
    staged = {stage.round: stage for stage in stages(inputs.estimator, shown, needed)}
    traced, voters = _traced(inputs, shown, rounds), None
    if forest and forest.settings.n_draws:
        voters = out_of_bag_voters(forest, model.n_rounds, sample.rows)
        bars = row_bars.draws(forest, shown, rounds)
    elif traced and model.family == "adaboost":
        bars = row_bars.weights(traced, shown, model.n_rows)
    else:
        bars = row_bars.residuals(inputs, staged, rounds)
    curve = {s.round: s for s in stages(inputs.estimator, sample, [0, *rounds], voters)}
    recipes = Recipes(inputs, sample, rounds)
    curve |= recipes.stages

    rows_chart, marks = _rows_chart(inputs, shown, bars, is_whole=voters is not None)
    is_small = inputs.n_given <= _MOST_BARS
    menu = round_tables.output_menu(inputs, is_small)
    outputs, step_size = range(len(menu) or 1), model.trees_per_round
    steps: list[dict[str, Any]] = [
        {
            "title": f"Round {number:,} of {model.n_rounds:,}",
            "story": _story(model, number, curve, voters is not None)
            + _rows_scored(voters, number),
            "trees": [(number - 1) * step_size + k % step_size for k in outputs],
            "rows": row_marks,
            "loss": _loss_dot(curve.get(number)),
        }
        for number, row_marks in zip(rounds, marks, strict=True)
    ]
    data: dict[str, Any] = {
        "steps": steps,
        "rows": rows_chart,
        "loss": _loss_chart(curve, rounds[-1], recipes),
        "splits": split_tables(inputs, sorted({t for s in steps for t in s["trees"]}), is_small),
    }
    if is_small:
        data["known"] = round_tables.known_columns(inputs)
        data["targets"] = [round_tables.target_column(inputs, k) for k in outputs]
        for i, (step, number) in enumerate(zip(steps, rounds, strict=True)):
            step["numbers"] = [
                round_tables.traced_columns(inputs, traced[i], k)
                if traced
                else round_tables.staged_columns(inputs, staged, number, k if menu else None)
                for k in outputs
            ]

    yield _introduction(inputs)
    yield from recipes.introduction()
    controls = _controls(model, len(rounds), menu)
    yield tag("div.controls", *controls, id="stepper", data_stepper=packed(plain(data)))
    yield tag("p", id="round-story", aria_live="polite")
    rows = counted(len(sample.rows), "row")
    loss_note = f"On {rows}"
    if voters is not None:
        loss_note = f"On those of the {rows} that a tree has left out, as such trees predict them"
    added = ", with the trend" if model.trend else ""
    added += ", with each row's offset" if model.has_offset else ""
    yield tag(
        "div.pair",
        panel(bars.title, bars.note, tag("div.chart", id="round-rows")),
        panel(
            f"The {'score' if curve[0].greater_is_better else 'error'} so far",
            f"{loss_note}. The dashed line is the start, before any tree{added}.",
            tag("div.chart", id="round-loss"),
            *recipes.legend(),
        ),
    )
    if is_small:
        note = round_tables.table_note(inputs, traced, bool(menu))
        yield panel("This round's numbers", note, tag("div", id="round-numbers"))
    yield tag("h3", "This round's tree")
    yield tag("div", id="round-tree")
    yield from _why_this_split(inputs)
    limits = [
        f"The steps cover {len(rounds)} of the {model.n_rounds:,} rounds."
        * (len(rounds) < model.n_rounds),
        "The trees of the other sums (fold models) are left out." * (len(model.fold_models) > 1),
        f"The menu has the first {len(menu)} of {model.n_outputs:,}."
        * (0 < len(menu) < model.n_outputs),
    ]
    yield tag("p.note", " ".join(filter(None, limits)))


def _controls(model: Model, n_steps: int, menu: list[str]) -> Iterator[Element]:
    """Yield what the bar holds that stays on the screen: the round, and the ways to change it."""
    slider = {"type": "range", "min": "0", "max": str(n_steps - 1), "value": "0"}
    place = tag("div", tag("strong", id="round-title"), id="round-place")
    if menu:
        choice = tag("select", *(tag("option", name) for name in menu), id="round-output")
        place.append(tag("label", f"{capital(model.task.wording.output)} ", choice))
    yield place
    yield tag("button", "Previous", id="round-previous")
    yield tag("input", id="round-slider", aria_label="Round", **slider)
    yield tag("button", "Next", id="round-next")


def _why_this_split(inputs: Inputs) -> Iterator[Element]:
    if inputs.is_additive:
        return
    if not inputs.training:
        yield tag("p.note", "A report on the training rows also shows why each split was chosen.")
        return
    yield tag("h3", "Why this split")
    yield tag(
        "p.note",
        "A cut's gain is the node's impurity less the weighted mean of the two sides' impurities"
        + " (or, for a Newton score, less their sum)" * (inputs.model.family == "boosting")
        + ". The left side has the rows for which the cut is true. Choose a node here, or in the "
        "tree.",
    )
    yield tag("div.controls", tag("select", id="round-node", aria_label="Node"))
    yield tag("div", id="round-splits")


def _introduction(inputs: Inputs) -> Element:
    model, whose = inputs.model, "The charts follow the training rows."
    if not inputs.training:
        whose = (
            "The trees are from training, but the charts follow the rows given to this report: "
            "they show how the model would have done on them had it stopped at each round."
        )
    at_random = " A tree chooses its questions among random ones." * inputs.is_extra_trees
    method = _ADDITIVE if inputs.is_additive else _METHODS[model.family]
    return tag("p", f"{method}{at_random} {whose}")


def _traced(inputs: Inputs, shown: ScoredRows, rounds: list[int]) -> Sequence[TracedRound]:
    """Return the traced rounds, or none if the page has no use for them or tracing fails."""
    model, given = inputs.model, inputs.given
    has_weights = model.family == "adaboost" and model.n_rows * rounds[-1] <= _MOST_REPLAYED
    if not inputs.training or not (has_weights or inputs.n_given <= _MOST_BARS):
        return ()
    try:
        return trace(
            inputs.estimator,
            given.X,
            given.y,
            rounds=rounds,
            rows=shown.rows + 1,
            offset=given.offset,
            groups=given.groups,
        ).rounds
    except ValueError:
        # Another version of Woodlot may grow other trees from the same rows.
        return ()


def _rows_chart(
    inputs: Inputs, shown: ScoredRows, bars: row_bars.RowBars, *, is_whole: bool
) -> tuple[dict[str, Any], list[list[dict[str, Any]]]]:
    """Return the axes of the chart of rows, and each round's marks."""
    first = shown.one_output(0) if shown.truth.ndim == 2 else shown
    places, is_sample = np.arange(len(shown.rows)), len(shown.rows) < inputs.n_given
    order = np.argsort(first.truth, kind="stable") if is_sample else places
    names = np.array(inputs.row_labels(shown))[order].tolist()
    marks = []
    for i, after in enumerate(values[order] for values in bars.after):
        tones = np.where(bars.is_orange[i][order], "other", "main")
        titles = [f"Row {name}: {rounded(value)}" for name, value in zip(names, after, strict=True)]
        marks.append([mark("bar", places, after, tones=tones, titles=titles, width=0.6)])
        if bars.before:
            marks[i].insert(0, mark("bar", places, bars.before[i][order], "pale", width=1.1))
    heights = np.array([*bars.after, *(bars.before or [])])
    by = inputs.model.task.wording.y_axis.format(target=short(first.target))
    frame = {
        "description": f"{bars.title}. {bars.note}",
        "x": axis(
            f"{counted(len(order), 'row')}, in order of {by}" if is_sample else "Row",
            spans=[-0.6, len(order) - 0.4],
            ticks=[] if is_sample else list(enumerate(names)),
        ),
        "y": axis(bars.unit, spans=[0, heights.min(), heights.max()], whole=is_whole),
    }
    return frame, marks


def _loss_chart(curve: dict[int, Stage], last: int, recipes: Recipes) -> dict[str, Any]:
    start = curve[0]
    lines = [mark("line", list(curve), [stage.loss for stage in curve.values()])]
    if recipes.stages:
        lines, last = recipes.lines(start), max(stage.round for stage in curve.values())
    return {
        "description": f"{capital(start.measure)} by round.",
        "x": axis("Round of the recipe" if recipes.stages else "Round", whole=True),
        "y": axis(capital(start.measure), percent=start.measure == SHARE_WRONG, spans=[0]),
        "marks": [mark("line", [0, last], [start.loss] * 2, "quiet"), *lines],
    }


def _loss_dot(stage: Stage | None) -> dict[str, Any]:
    return mark("dot", [stage.round], [stage.loss]) if stage else mark("dot", [], [])


def _rows_scored(voters: Voters | None, number: int) -> str:
    """Say how many rows are behind an out-of-bag error, if some have no such prediction yet."""
    if voters is None:
        return ""
    n_scored, n_rows = np.count_nonzero(voters[:number].any(axis=0)), voters.shape[1]
    scored = f" It counts the {n_scored:,} of {n_rows:,} rows that a tree has left out so far."
    return scored if 0 < n_scored < n_rows else ""


def _story(model: Model, number: int, curve: dict[int, Stage], is_out_of_bag: bool) -> str:
    story, whose = "", "The out-of-bag" if is_out_of_bag else "The"
    if model.family == "adaboost":
        error = model.measures["errors"][number - 1]
        say = model.fold_models[0].trees.weight[number - 1]
        story = f"This tree's total error (ε) was {error:.4f}, for a say of {say:.4f} (α). "
    elif model.family == "boosting" and model.updated_at and number > model.updated_at[0]:
        story = "An update added it. "
    elif len(model.candidates) > 1:
        ends = np.cumsum([candidate.n_rounds for candidate in model.candidates])
        story = f"It belongs to the recipe “{model.candidates[ends.searchsorted(number)].name}”. "
        whose = "That recipe's own"
    if number not in curve:
        return story + "No row has been left out of a draw yet."
    measure = curve[0].measure
    if np.isnan(curve[number].loss):
        return f"{story}The {measure} is not defined for these rows."
    text_of = percent if measure == SHARE_WRONG else rounded
    now, start = text_of(curve[number].loss), text_of(curve[0].loss)
    return f"{story}{whose} {measure} is now {now}, from {start} at the start."
