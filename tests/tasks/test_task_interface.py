"""The rest of the source asks a task what it needs, and seldom which task it is."""

import ast
from pathlib import Path

import pytest

import woodlot
from woodlot.tasks import TASKS

SOURCE = Path(woodlot.__file__).parent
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
