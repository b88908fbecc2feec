"""The values of --set."""

import ast
from collections.abc import Collection, Sequence
from typing import Any

import click

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    """Parse settings written as NAME=VALUE. A value is a Python literal, or else a word."""
    values = {}
    for setting in settings:
        name, sign, text = (part.strip() for part in setting.partition("="))
        if not (name and sign):
            raise click.UsageError(f"--set needs NAME=VALUE, such as max_depth=4, not {setting!r}.")
        values[name.replace("-", "_")] = _value(text)
    return values


def check_names(settings: Collection[str], known: Collection[str], owner: str) -> None:
    from woodlot.estimators.compatibility.hints import hint_for

    for name in settings:
        if name not in known:
            hint = hint_for(name, known, ()).removesuffix("Give it to the constructor.")
            hint = hint or f"It has {', '.join(known)}."
            raise click.UsageError(f"{owner} has no setting {name!r}. {hint}")


def _value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(_BareWords().visit(ast.parse(text, mode="eval")))
    except (ValueError, SyntaxError, TypeError):
        return text


class _BareWords(ast.NodeTransformer):
    """A reader of names as text, since a shell takes the quotes out of ["year"] and {"age":1}."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_WORDS.get(node.id.lower(), node.id))
