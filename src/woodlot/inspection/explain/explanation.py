"""One prediction, tree by tree."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.backend.new_categories import new_categories
from woodlot.data.reading.series import is_a, is_series
from woodlot.data.reading.source import Source, count_rows
from woodlot.data.table import Table
from woodlot.estimators.base import Estimator, predictor_of
from woodlot.inspection.arguments import columns_in_use, read_columns
from woodlot.inspection.description import describe_calibration
from woodlot.inspection.explain.contributions import by_column, contributions_of, has_random_paths
from woodlot.inspection.explain.words import word_effects
from woodlot.inspection.outputs import classes_of, outputs_of, score_names
from woodlot.inspection.printing.display import Block, Grid, Result
from woodlot.inspection.printing.formatting import (
    cell_text,
    counted,
    excerpt,
    figure,
    listed,
    new_category_text,
)
from woodlot.inspection.printing.strict_json import plain
from woodlot.inspection.trees.conditions import Conditions
from woodlot.inspection.trees.nodes import answer_of
from woodlot.model.calibration import Calibration
from woodlot.model.ensemble import Model
from woodlot.model.trees import Trees

_MOST_PATHS = 10
_MOST_STEPS = 8
_PATH_WIDTH = 60


@dataclass(frozen=True, slots=True)
class TreePath:
    """The path that a row takes through one tree.

    Attributes
    ----------
    fold_model, round
        The tree's fold model and round, each counted from 1.
    output
        The position of the first raw score that `value` adds to.
    conditions
        The statement that is true of the row at each split, from the root down.
    leaf
        The leaf's position from the left, as `apply` gives it.
    value
        The leaf's values.
    weight
        The factor that multiplies the leaf's values: the amount of say, the learning rate, or 1.
        In a calibrated sum of trees, it includes the calibration's slope.
    answer
        The value in words.
    """

    fold_model: int
    round: int
    output: int
    conditions: tuple[str, ...]
    leaf: int
    value: tuple[float, ...]
    weight: float
    answer: str


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Result):
    """The steps to one prediction. It prints the first few paths, and holds them all.

    Attributes
    ----------
    prediction
        The result of `predict` for the row. For an isolation forest, it is the anomaly score.
    probabilities
        The result of `predict_proba`, or None if the model is no classifier. A model of several
        labels has each label's probability of the second class.
    scores
        The raw scores: what the trees combine into, plus any trend and any offset.
    base
        The raw scores before any tree, without the trend and the offset.
    trend
        The amount that the line in time adds to each raw score, or None if the model has none.
    offset
        The amount that the row's offset adds to each raw score, or None if the model has none.
    row
        The value of each column that the model uses, as text.
    words
        The effect of each word in the row's text columns, the largest first: how much higher the
        prediction, or the predicted class's probability, is than without that word. A model of
        several outputs gives the effects on the first.
    contributions
        For an isolation forest or a causal forest, what each column adds to the raw score of the
        average row, the largest first. These are SHAP values. It is empty for other models.
    paths
        A `TreePath` for every tree, one fold model after another.
    """

    prediction: Any
    probabilities: Floats | None
    scores: Floats
    base: Floats
    trend: Floats | None
    offset: Floats | None
    row: Mapping[str, str]
    words: Mapping[str, float]
    contributions: Mapping[str, float]
    paths: tuple[TreePath, ...]
    _model: Model

    def to_dict(self) -> dict[str, Any]:
        """Return the whole explanation as plain values that strict JSON can hold."""
        names = "prediction", "probabilities", "scores", "base", "trend", "offset", "row", "words"
        model = self._model
        facts = {
            "family": model.family,
            "classes": classes_of(model),
            "outputs": outputs_of(model),
            "combine": model.combine,
            "link": model.link,
            "calibration": describe_calibration(model),
        }
        attributes = {name: getattr(self, name) for name in names}
        last = {"contributions": self.contributions, "paths": self.paths}
        return plain(facts | attributes | last)

    def _blocks(self) -> Sequence[Block]:
        model = self._model
        if has_random_paths(model):
            return by_column(model, self.row, self.contributions, float(self.scores[0]))
        answers = map(str if len(model.classes) else figure, np.ravel(self.prediction))
        if names := outputs_of(model):
            answer = listed(map(" = ".join, zip(names, answers, strict=True)))
        else:
            answer = str(self.prediction) if len(model.classes) else next(answers)
        cells = listed(f"{name} = {text}" for name, text in self.row.items())
        blocks: list[Block] = [f"Prediction: {answer}" + (f", for {cells}." if cells else ".")]
        if effects := [(name, figure(size)) for name, size in self.words.items()][:_MOST_PATHS]:
            what = model.task.wording.prediction
            if names or len(model.classes):
                what += f" of {names[0] if names else answer}"
            blocks.append(Grid(["word", f"effect on the {what}"], effects))
        blocks.append(self._path_grid())
        if len(self.paths) > _MOST_PATHS:
            blocks.append(f"These are the first {_MOST_PATHS} of {len(self.paths):,} trees.")
        if model.calibration:
            blocks.append(self._about_calibration(model.calibration))
        if model.family == "boosting" and len(self.scores) == 1:
            return [*blocks, self._sum()]
        if model.n_classes:
            return [*blocks, self._tally()]
        if names:
            return [*blocks, self._by_output(names)]
        rule = model.combine.replace("weighted_median", "median, weighted by say,")
        if len(self.paths) > 1:
            blocks.append(f"The {rule} of the {len(self.paths):,} trees is {answer}.")
        return blocks

    @property
    def _from_trees(self) -> Floats:
        added = (term for term in (self.trend, self.offset) if term is not None)
        return self.scores - self.base - sum(added)

    def _about_calibration(self, calibration: Calibration) -> str:
        if calibration.floor is None:
            return (
                f"The model is calibrated. Each tree's weight includes the slope of "
                f"{calibration.slope:g}, and the start includes the slope and the intercept."
            )
        score = f"log(share + {calibration.floor:g})"
        link = "The probabilities are the softmax"
        if self._model.has_several_outputs:
            score = f"({score} - log(1 - share + {calibration.floor:g}))"
            link = "A label's probability is the sigmoid"
        return f"The model is calibrated. {link} of {calibration.slope:g} × {score} + intercept."

    def _calibration_terms(self) -> dict[str, list[str]]:
        """Return a calibrated forest's or tree's shares and intercepts, as text."""
        if (calibration := self._model.calibration_of_shares) is None:
            return {}
        terms = {"share": self.scores, "intercept": calibration.intercepts}
        return {name: list(map(figure, term)) for name, term in terms.items()}

    def _path_grid(self) -> Grid:
        model, paths = self._model, self.paths[:_MOST_PATHS]
        columns = {"round": [str(path.round) for path in paths]}
        if len(model.fold_models) > 1:
            columns = {"fold model": [str(path.fold_model) for path in paths]} | columns
        noun = model.task.wording.output
        if model.trees_per_round > 1:
            columns[noun] = [score_names(model)[path.output] for path in paths]
        most = _MOST_STEPS if len(self.paths) > 1 else 100
        steps = [_wrapped(path.conditions, most) for path in paths]
        columns["path"] = [lines[0] for lines in steps]
        columns["γ" if model.family == "boosting" else "answer"] = [p.answer for p in paths]
        if model.family == "adaboost":
            columns["say"] = [figure(path.weight) for path in paths]
        elif len({path.weight for path in self.paths}) > 1:
            columns["weight"] = [f"{path.weight:.4g}" for path in paths]
        header = ["tree" if n == "round" and model.combine != "sum" else n for n in columns]
        align = "".join("l" if name in ("path", noun) else "r" for name in columns)
        lines: list[Sequence[str]] = []
        for first, (_, *rest) in zip(zip(*columns.values(), strict=True), steps, strict=True):
            lines += [first, *([text if n == "path" else "" for n in columns] for text in rest)]
        return Grid(header, lines, align)

    def _sum(self) -> str:
        model, paths, score = self._model, self.paths, self.scores[0]
        added = "" if self.offset is None else f" + {figure(self.offset[0])} (the offset)"
        if self.trend is not None:
            added += f" + {figure(self.trend[0])} (the trend in {model.row_arguments['time']})"
        if len(paths) <= _MOST_PATHS and len({(p.fold_model, p.weight) for p in paths}) == 1:
            terms = " + ".join(figure(path.value[0]) for path in paths)
            text = f"{figure(self.base[0])}{added} + {paths[0].weight:g} × ({terms})"
        else:
            trees = counted(model.n_rounds, "tree")
            if len(model.fold_models) > 1:
                trees += f", as a mean over {len(model.fold_models)} fold models"
            text = f"{figure(self.base[0])} (the start){added}"
            text += f" + {figure(self._from_trees[0])} ({trees})"
        text = f"{text.replace('+ -', '- ')} = {figure(score)}"
        if self.probabilities is not None and model.n_classes:
            p = figure(self.probabilities[-1])
            return f"Log-odds of {model.classes[-1]}: {text}, so p = {p}: {self.prediction}."
        if model.link == "exp":
            return f"Logarithm: {text}, so the prediction is {figure(self.prediction)}."
        return model.task.explain_sum(text, score)

    def _terms(self) -> dict[str, list[str]]:
        """Return the terms that add up to each of a boosted model's raw scores, as text."""
        terms = {
            "start": self.base,
            "trend": self.trend,
            "offset": self.offset,
            "trees": self._from_trees,
            "score": self.scores,
        }
        return {name: list(map(figure, term)) for name, term in terms.items() if term is not None}

    def _by_output(self, names: Sequence[str]) -> Grid:
        model = self._model
        columns = {model.task.wording.output: list(names)}
        if model.family == "boosting":
            columns |= self._terms()
        columns |= self._calibration_terms()
        answers = self.prediction if self.probabilities is None else self.probabilities
        heading = (
            "sorted, the prediction" if model.link == "sorted" else model.task.wording.prediction
        )
        columns[heading] = list(map(figure, answers))
        return Grid.of_columns(columns)

    def _tally(self) -> Grid:
        assert self.probabilities is not None
        classes = self._model.classes
        columns = {"class": list(map(str, classes))}
        if self._model.family == "boosting":
            columns |= self._terms()
        elif self._model.family != "tree":
            votes = np.bincount([np.argmax(p.value) for p in self.paths], minlength=len(classes))
            columns["votes"] = list(map(str, votes))
        if self._model.family == "adaboost":
            if self._model.calibration:
                columns["start"] = list(map(figure, self.base))
            columns["say"] = list(map(figure, self._from_trees))
        columns |= self._calibration_terms()
        columns["probability"] = list(map(figure, self.probabilities))
        return Grid.of_columns(columns)


def explain(model: Estimator, row: Any, *, offset: Any = None) -> Explanation:
    """Follow one row through every tree, to the votes or the sum that give its prediction.

    For an isolation forest or a causal forest, the result prints what each column contributes.

    Parameters
    ----------
    model
        A fitted estimator.
    row
        A table of one row, a dict or a pandas Series by column name, or a list or 1-D array in
        the order of the training columns.
    offset
        The row's offset, if the model was fitted with one: a column's name, a number, or a number
        for each of more than two classes. The default is the column that `fit` was given.
    """
    predictor = predictor_of(model)
    fitted, X = predictor.model, _as_table(row)
    if (n_rows := count_rows(X)) != 1:
        raise ValueError(
            f"explain takes one row, but this table has {n_rows:,}. Choose one, or use "
            "shap_values for many."
        )
    if offset is not None and not isinstance(offset, str):
        offset = np.reshape(np.asarray(offset), (1, -1) if fitted.offset_width > 1 else -1)
    table = predictor.encode(X, offset)
    scores = predictor.scores(table)
    answers = predictor.link(scores)[0]
    used, columns = columns_in_use(fitted), fitted.schema.columns
    cells = read_columns(fitted, table, used)
    found = new_categories(fitted, X, (j for j in used if cells[j][0] < 0))
    new = {j: name for j, [name] in found.items() if name is not None}

    def text_of(j: int) -> str:
        if j in table.texts:
            return excerpt(table.text(j, 0))
        return new_category_text(new[j]) if j in new else cell_text(columns[j], cells[j][0])

    prediction: Any = answers if fitted.has_several_outputs else float(answers[0])
    return Explanation(
        prediction=predictor.labels(scores)[0] if len(fitted.classes) else prediction,
        probabilities=answers if len(fitted.classes) else None,
        scores=scores[0],
        base=np.mean([fold_model.base for fold_model in fitted.fold_models], axis=0),
        trend=predictor.trend_scores(table)[0] if fitted.trend else None,
        offset=None if table.offset is None else table.offset[0] + np.zeros(fitted.n_outputs),
        row={columns[j].name: text_of(j) for j in used},
        words=word_effects(predictor, table, 0 if outputs_of(fitted) else int(answers.argmax())),
        contributions=contributions_of(predictor, table) if has_random_paths(fitted) else {},
        paths=tuple(
            p for i in range(len(fitted.fold_models)) for p in _paths(fitted, i, table, new)
        ),
        _model=fitted,
    )


def _wrapped(conditions: Sequence[str], most: int) -> list[str]:
    """Return the conditions as lines of text, which break only between two conditions."""
    if len(conditions) > most:
        conditions = [*conditions[: most - 1], f"{len(conditions) - most + 1} more"]
    lines = [conditions[0] if conditions else "all rows"]
    for condition in conditions[1:]:
        if len(lines[-1]) + len(condition) < _PATH_WIDTH:
            lines[-1] += f" → {condition}"
        else:
            lines.append(f"→ {condition}")
    return lines


def _as_table(row: Any) -> Any:
    if (isinstance(row, Mapping) and not hasattr(row, "nnz")) or is_a(row, "pandas", "Series"):
        items = list(row.items())
        names = tuple(str(name) for name, _ in items)
        if len(set(names)) < len(names):
            raise ValueError(f"The row has {max(names, key=names.count)!r} more than once.")
        cells = np.fromiter((value for _, value in items), object, len(items))
        return Source(1, len(items), lambda j: cells[j : j + 1], names, named=True)
    if isinstance(row, list | tuple):
        return row if row and np.ndim(row[0]) else [row]
    if is_series(row):
        return np.asarray(row)[None]
    return row.reshape(1, -1) if getattr(row, "ndim", 2) == 1 else row


def _paths(model: Model, fold_model: int, row: Table, new: Mapping[int, str]) -> Iterator[TreePath]:
    trees = model.fold_models[fold_model].trees
    is_category = model.fold_models[fold_model].is_category
    conditions = Conditions(model, fold_model, row, of_rows_only=True, new=new)
    for tree in range(len(trees)):
        splits, steps = trees.splits_of(tree), []
        node = 0 if splits.stop > splits.start else ~0
        while node >= 0:
            split = splits.start + node
            feature = int(trees.feature[split])
            left = _goes_left(trees, split, conditions.values(feature)[0], is_category[feature])
            steps.append(conditions.of(split, left))
            node = int(trees.children[split, 0 if left else 1])
        value = tuple(trees.values[trees.value_row[trees.leaves_of(tree).start + ~node]].tolist())
        yield TreePath(
            fold_model=fold_model + 1,
            round=tree // model.trees_per_round + 1,
            output=int(trees.output[tree]),
            conditions=tuple(steps),
            leaf=~node,
            value=value,
            weight=float(trees.weight[tree]),
            answer=answer_of(model, value),
        )


def _goes_left(trees: Trees, split: int, value: float, is_category: bool) -> bool:
    missing_left = bool(trees.missing_left[split])
    if is_category:
        return (value in trees.categories_of(split)) != missing_left
    return missing_left if np.isnan(value) else bool(value <= trees.threshold[split])
