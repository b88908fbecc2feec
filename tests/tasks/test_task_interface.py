"""The rest of the source asks a task what it needs, and seldom which task it is."""

import ast
import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_percentage_error

import woodlot
from woodlot.estimators import families, loading
from woodlot.objectives.objective import Objective
from woodlot.tasks import TASKS

SOURCE = Path(woodlot.__file__).parent
GUIDE = Path(__file__).parents[2] / "docs" / "contributing.md"
EXEMPT = ("tasks/", "model/checks.py", "model/layout.py", "model/migrations.py")
"""The tasks themselves, and the code that reads a model file."""
TASK_NAMES = {spelt for name in TASKS for spelt in (repr(name), name.upper(), name.capitalize())}
STAND_INS = {"has_queries", "GradientBoostingRanker", "GradientBoostingSurvival"}
"""The names that single out one task, though they are not the task's."""
IDENTIFYING_FIELDS = ("task.name", "task.needs", "task.measures")


def words_of(node):
    """Return the quoted strings and the names that an expression is, or that it lists."""
    match node:
        case ast.Constant(value=value):
            return {repr(value)}
        case ast.Name(id=word) | ast.Attribute(attr=word):
            return {word}
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            return set().union(*map(words_of, items))
        case ast.BinOp(left=left, right=right):
            return words_of(left) | words_of(right)
    return set()


def is_task_test(node):
    match node:
        case ast.Compare():
            sides = [node.left, *node.comparators]
            return any(words_of(side) & TASK_NAMES for side in sides) or any(
                ast.unparse(side).endswith(IDENTIFYING_FIELDS) for side in sides
            )
        case ast.MatchValue(value=pattern) | ast.MatchClass(cls=pattern):
            return bool(words_of(pattern) & TASK_NAMES)
        case ast.Call(func=ast.Name(id="isinstance"), args=[_, classes]):
            return bool(words_of(classes) & (TASK_NAMES | STAND_INS))
        case ast.Dict(keys=keys):
            return sum(bool(words_of(key) & TASK_NAMES) for key in keys) > 1
        case ast.Attribute(attr=name):
            return name in STAND_INS
    return False


def lines_that_test_the_task(code):
    return sorted({node.lineno for node in ast.walk(ast.parse(code)) if is_task_test(node)})


@pytest.mark.parametrize(
    "code",
    [
        'model.task.name == "ranking"',
        'task in ("ranking", "survival")',
        "model.task.name in _SCORED_UPWARDS",
        "task is tasks.SURVIVAL",
        "isinstance(task, Regression | Quantiles)",
        'match name:\n    case "multilabel": pass',
        '{"ranking": "score", "survival": "log risk"}',
        '"event" in task.needs',
        "model.task.has_queries",
    ],
)
def test_the_scan_finds_each_way_to_test_a_task(code):
    assert len(lines_that_test_the_task(code)) == 1


def test_at_most_twenty_lines_test_which_task_it_is():
    files = [path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py")]
    found = [
        f"{file}:{line}"
        for file in files
        if not file.startswith(EXEMPT)
        for line in lines_that_test_the_task((SOURCE / file).read_text(encoding="utf-8"))
    ]
    assert 0 < len(found) <= 20, "\n".join(found)


@pytest.fixture
def amount_regressor():
    """Run the code of "Add a task", and yield its estimator. The task is removed afterwards."""
    section = GUIDE.read_text("utf-8").partition("## Add a task")[2]
    names = {"__name__": __name__}
    with patch.dict(TASKS), patch.dict(Objective.kinds):
        exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], names)
        yield names["AmountRegressor"]


def amounts(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 3))
    return X, np.exp(X[:, 1]) * rng.gamma(50, 1 / 50, len(X))


@pytest.mark.parametrize("preset", ["tuned", "textbook"])
def test_a_new_task_trains_with_its_objective_and_has_its_metrics(amount_regressor, preset):
    (X, y), (new_X, new_y) = amounts(0), amounts(1)
    model = amount_regressor(preset=preset).fit(X, y)
    predictions, result = model.predict(new_X), woodlot.evaluate(model, new_X, new_y)

    gamma = woodlot.GradientBoostingRegressor(preset=preset, loss="gamma").fit(X, y)
    np.testing.assert_allclose(predictions, gamma.predict(new_X), rtol=1e-6)
    error = mean_absolute_percentage_error(new_y, predictions)
    assert (result.task, result.metrics) == ("amounts", {"relative_error": pytest.approx(error)})
    assert error < result.baseline["relative_error"] / 4
    with pytest.raises(ValueError, match="y must be above zero"):
        model.fit(X, y - 1)


def test_a_new_task_is_inspected_in_its_words(amount_regressor, tmp_path):
    (X, y), (new_X, new_y) = amounts(0), amounts(1)
    model = amount_regressor().fit(X, y)

    assert "an amount, with intervals" in " ".join(str(woodlot.describe(model)).split())
    importance = woodlot.importance(model, new_X, new_y)
    assert "rise in relative error" in " ".join(str(importance).split())
    assert importance.values.argmax() == 1
    lower, upper = model.predict_interval(new_X, 0.9).T
    assert np.mean((lower <= new_y) & (new_y <= upper)) == pytest.approx(0.9, abs=0.05)
    woodlot.report(model, new_X, new_y, tmp_path / "report.html")
    assert "of the amount" in (tmp_path / "report.html").read_text("utf-8")


def test_a_new_task_refuses_another_loss_and_a_file_that_could_not_be_opened(
    amount_regressor, tmp_path
):
    X, y = [[1.0], [2.0], [3.0]], [1.0, 2.0, 4.0]
    with pytest.raises(ValueError, match="has its own loss"):
        amount_regressor(loss="absolute_error").fit(X, y)
    with pytest.raises(ValueError, match="cannot hold the task 'amounts'"):
        amount_regressor().fit(X, y).save(tmp_path / "model.woodlot")


def test_a_new_task_is_saved_and_loaded(amount_regressor, tmp_path, monkeypatch):
    # These lines stand for defining the class in estimators/, and listing it in FAMILIES.
    amount_regressor.__module__ = "woodlot.estimators.amounts"
    monkeypatch.setitem(families.FAMILIES["boosting"], "amounts", amount_regressor)
    monkeypatch.setitem(loading._ESTIMATORS, "AmountRegressor", amount_regressor)

    X, y = amounts(0)
    model = amount_regressor(n_estimators=5).fit(X, y)
    model.save(tmp_path / "amounts.woodlot")
    loaded = woodlot.load(tmp_path / "amounts.woodlot")
    assert woodlot.describe(loaded).task == "amounts"
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
