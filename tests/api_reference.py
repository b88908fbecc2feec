"""Builds the generated part of docs/api.md, from the public objects and their docstrings.

test_manual.py compares the page with this text, and rewrites the page if WOODLOT_UPDATE_DOCS=1.
"""

import re
import sys
import textwrap
from collections import defaultdict
from dataclasses import fields, is_dataclass
from inspect import cleandoc, isfunction, signature

import woodlot
from woodlot.callbacks import RoundResult

PUBLIC = [getattr(woodlot, name) for name in woodlot.__all__]
ESTIMATORS = [item for item in PUBLIC if hasattr(item, "fit")]
FUNCTIONS = [item for item in PUBLIC if isfunction(item)]
GROUPS = {
    "all estimators": "",
    "classifiers": "Classifier",
    "regressors": "Regressor",
    "gradient boosting": "GradientBoosting",
    "forests": "Forest|ExtraTrees",
    "AdaBoost": "AdaBoost",
    "decision trees": "DecisionTree",
}
"""A short name for several estimators, and the pattern that their class names match."""


def markdown(docstring):
    """Turn each numpydoc section into a bold title and a list."""
    summary, *sections = re.split(r"\n\n(.+)\n-{3,}\n", cleandoc(docstring or ""))
    blocks = [summary]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        entries = re.sub(
            r"(?m)^(\S.*)((?:\n    .*)+)",
            lambda entry: f"- `{entry[1]}`: {' '.join(entry[2].split())}",
            body,
        )
        blocks += f"**{title}**", entries
    return "\n\n".join(blocks)


def call(name, item):
    """Show how to call a function or a class: its arguments, with defaults and without types."""
    whole = signature(item)
    arguments = [p.replace(annotation=p.empty) for n, p in whole.parameters.items() if n != "self"]
    bare = whole.replace(parameters=arguments, return_annotation=whole.empty)
    text = name + str(bare).replace("'", '"')
    return f"```py\n{textwrap.fill(text, 100, subsequent_indent='    ')}\n```"


def results_in(annotation, module):
    """Find the dataclasses that an annotation names."""
    named = map(vars(sys.modules[module]).get, re.findall(r"\w+", str(annotation)))
    return [kind for kind in named if is_dataclass(kind)]


def returned_by(function):
    return results_in(signature(function).return_annotation, function.__module__)


def function_text(name, function):
    links = [f"[`{kind.__name__}`](#{kind.__name__.lower()})" for kind in returned_by(function)]
    returns = f"For the result, see {' and '.join(links)}." if links else ""
    return "\n\n".join(filter(None, [call(name, function), markdown(function.__doc__), returns]))


def members(kind):
    """Yield the public methods and properties that Woodlot defines, but not scikit-learn's."""
    for name in dir(kind):
        member = getattr(kind, name, None)
        function = member.fget if isinstance(member, property) else member
        if isfunction(function) and function.__module__.startswith("woodlot") and name[0] != "_":
            yield name, function, isinstance(member, property)


def result_classes():
    """Follow the public functions to what they return, and then to what that holds or returns."""
    found = [kind for function in FUNCTIONS for kind in returned_by(function)] + [RoundResult]
    for kind in found:
        held = [results_in(f.type, kind.__module__) for f in fields(kind) if f.name[0] != "_"]
        returned = [returned_by(function) for _, function, _ in members(kind)]
        found += [other for others in held + returned for other in others if other not in found]
    return sorted(set(found), key=lambda kind: kind.__name__)


def group_names(owners):
    """Name a set of estimators in few words."""
    labels, rest = [], set(owners)
    for label, pattern in GROUPS.items():
        group = {kind.__name__ for kind in ESTIMATORS if re.search(pattern, kind.__name__)}
        if group <= set(owners) and group & rest:
            labels.append(label)
            rest -= group
    return ", ".join(labels + [f"`{name}`" for name in sorted(rest)])


def one_line(docstring):
    return " ".join((docstring or "").split())


def estimator_blocks():
    """Yield each estimator, and then each method and attribute once for all that share it."""
    methods, attributes = defaultdict(lambda: defaultdict(list)), defaultdict(list)
    yield "## Estimators"
    for kind in ESTIMATORS:
        yield f"### {kind.__name__}\n\n{markdown(kind.__doc__)}\n\n{call(kind.__name__, kind)}"
        for name, function, is_property in members(kind):
            if is_property:
                attributes[name, one_line(function.__doc__)].append(kind.__name__)
            else:
                methods[name][function_text(name, function)].append(kind.__name__)
    yield "## Methods of the estimators"
    for name, variants in sorted(methods.items()):
        yield f"### {name}"
        for text, owners in variants.items():
            yield f"*In {group_names(owners)}:*\n\n{text}"
    yield "## Attributes of fitted estimators"
    rows = [f"| `{n}` | {group_names(o)} | {text} |" for (n, text), o in sorted(attributes.items())]
    yield "\n".join(["| Attribute | In | Meaning |", "|---|---|---|", *rows])


def result_blocks():
    yield "## Results"
    for kind in result_classes():
        yield f"### {kind.__name__}\n\n{markdown(kind.__doc__)}"
        for name, function, is_property in members(kind):
            if not is_property:
                yield function_text(f"{kind.__name__}.{name}", function)
            elif function.__doc__:  # The class's docstring describes the other properties.
                yield f"`{kind.__name__}.{name}`: {one_line(function.__doc__)}"


def function_blocks(title, module):
    yield f"## {title}"
    if module is not woodlot:
        yield markdown(module.__doc__)
    for name in module.__all__:
        if isfunction(function := getattr(module, name)):
            yield f"### {module.__name__}.{name}\n\n{function_text(name, function)}"


def reference():
    blocks = [
        *estimator_blocks(),
        *function_blocks("Functions", woodlot),
        *result_blocks(),
        f"## Errors\n\n### DeviceError\n\n{woodlot.DeviceError.__doc__} It is a `RuntimeError`.",
        *function_blocks("Plots", woodlot.plot),
        *function_blocks("Dask", woodlot.dask),
    ]
    return "\n\n".join(blocks) + "\n"
