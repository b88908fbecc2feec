"""Finding a text's category in an ONNX graph, as `predict` finds it."""

import math
from collections import defaultdict

import numpy as np

from woodlot.data.column import Column
from woodlot.io.exporting.onnx_graph import Graph, Value
from woodlot.io.exporting.portable_types import codes_by_spelling, codes_by_text
from woodlot.io.exporting.spellings import any_spelling_of

_CHARACTERS_AN_EXPRESSION = 10_000
"""The size of one regular expression. onnxruntime's RE2 refuses one that compiles to megabytes."""
_WHOLE_NUMBER = r"\s*[-+]?[0-9]+(?:\.0*)?\s*"
_NOT_BLANK = r"(?s).*\S.*"


def code_plus_one(texts: Value, column: Column) -> Value:
    """Return each text's code plus one, or 0 if it is missing. Only inexact texts need a search."""
    graph, codes = texts.graph, codes_by_text(column)
    exact = graph.op(
        "LabelEncoder",
        texts,
        keys_strings=[text.encode() for text in (*codes, "")],
        values_int64s=np.array([*codes.values(), -1]) + 1,
        default_int64=-1,
    )
    unmatched = graph.op("NonZero", graph.op("Less", exact, 0)).take(0)

    as_it_is, searched = graph.inner(), graph.inner()
    as_it_is.output(exact, np.int64, ["rows", 1])
    found = _by_spelling(searched, searched.op("Gather", texts, unmatched), codes, column)
    rows = searched.op("Unsqueeze", unmatched, [1])
    searched.output(searched.op("ScatterND", exact, rows, found), np.int64, ["rows", 1])
    is_needed = graph.op("Greater", graph.op("Size", unmatched), 0)
    return graph.op("If", is_needed, then_branch=searched.proto, else_branch=as_it_is.proto)


def _by_spelling(graph: Graph, texts: Value, codes: dict[str, int], column: Column) -> Value:
    """Return the code plus one of texts that differ from a category in case or spaces.

    The answer is written with two digits. Each value of each digit has one regular expression,
    which matches all the categories that have it. So the expressions that a row meets number about
    twice the square root of the number of categories.
    """
    base, by_digit = math.isqrt(column.n_codes) + 1, defaultdict(list)
    for spelling, code in codes_by_spelling(codes).items():
        low_digit = (code + 1) % base
        by_digit[low_digit].append(spelling)
        by_digit[code + 1 - low_digit].append(spelling)
    by_digit.pop(0, None)

    def matches(pattern: str) -> Value:
        return graph.op("RegexFullMatch", texts, pattern=pattern).cast(np.int64)

    total = graph.op("Expand", 0, graph.op("Shape", texts))
    for digit, spellings in by_digit.items():
        n_parts = min(len(spellings), sum(map(len, spellings)) // _CHARACTERS_AN_EXPRESSION + 1)
        for part in range(n_parts):
            total += matches(any_spelling_of(spellings[part::n_parts])) * digit
    if column.last_takes_unseen:
        pattern = _NOT_BLANK if isinstance(column.categories[-1], str) else _WHOLE_NUMBER
        is_unlisted = graph.op("Equal", total, 0).cast(np.int64) * matches(pattern)
        total += is_unlisted * column.n_codes
    return total
