"""A whole model as one file of C99."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest

from woodlot.io.exporting.c_functions import CATEGORY, FUNCTIONS, HEADER
from woodlot.io.exporting.c_program import CProgram, braced, c_text
from woodlot.io.exporting.formula import step_name
from woodlot.io.exporting.formula_outputs import input_names, outputs
from woodlot.io.exporting.portable_types import TextCodes, is_read_as_text, plain_labels
from woodlot.io.exporting.too_large import too_large
from woodlot.model.ensemble import Model

MOST_LEAVES = 4_000_000
"""The most leaves in a file. A compiler needs gigabytes for more than these."""


def c_source(model: Model) -> Iterator[str]:
    """Yield the file in parts."""
    all_trees = [fold_model.trees for fold_model in model.exported_fold_models]
    if (size := sum(len(trees.value_row) for trees in all_trees)) > MOST_LEAVES:
        raise too_large("C", f"it has {size:,} leaves, and the limit is {MOST_LEAVES:,}")
    program, names = CProgram(), input_names(model)
    results = outputs(program, model)
    labels = [str(label) for label in plain_labels(model.classes).tolist()]
    yield HEADER.format(n_inputs=len(names), n_outputs=len(results), n_classes=len(labels))
    yield _inputs(model, names)
    yield _texts("woodlot_outputs", (c_text(name) for name, _ in results))
    yield _texts("woodlot_classes", map(c_text, labels))
    yield from _categories(model, len(names))
    yield CATEGORY

    lines = ["(void)row;"]
    for k in program.steps_for(formula for _, formula in results):
        declared = f"*{step_name(k)}" if k in program.arrays else step_name(k)
        lines.append(f"const double {declared} = {program.steps[k].text};")
    lines += [f"outputs[{k}] = {formula.text};" for k, (_, formula) in enumerate(results)]
    body = "\n  ".join(lines)
    words = set(re.findall(r"\w+", body))
    yield from (f"{text}\n" for name, text in (FUNCTIONS | program.tables).items() if name in words)
    yield f"void woodlot_predict(const double *row, double *outputs) {{\n  {body}\n}}\n\n#endif\n"


def _inputs(model: Model, names: Sequence[str]) -> str:
    """Return the list of the inputs' names, each with a comment on what it holds."""
    kinds = ["woodlot_category" if is_read_as_text(c) else c.kind for c in model.schema.columns]
    pairs = enumerate(zip_longest(kinds, names, fillvalue="offset"))
    return _texts("woodlot_inputs", (f"/* {j}: {kind} */ {c_text(n)}" for j, (kind, n) in pairs))


def _texts(name: str, texts: Iterable[str]) -> str:
    return f"const woodlot_text {name}[] = {braced([*texts, '{NULL, 0}'])};\n\n"


def _categories(model: Model, n_inputs: int) -> Iterator[str]:
    """Yield the spellings of each input that is text, and then a table that has every input."""
    entries = ["{NULL, NULL, 0, 0, NAN}"] * n_inputs
    for j, column in enumerate(model.schema.columns):
        if is_read_as_text(column):
            codes = TextCodes.of(column)
            tables = {f"exact_{j}": codes.exact, f"loose_{j}": codes.loose}
            yield from (_spellings(name, table) for name, table in tables.items() if table)
            pointers = ", ".join(name if table else "NULL" for name, table in tables.items())
            unseen = codes.unseen if codes.unseen >= 0 else "NAN"
            entries[j] = f"{{{pointers}, {len(codes.exact)}, {len(codes.loose)}, {unseen}}}"
    yield f"static const struct categories categories[] = {braced(entries)};\n\n"


def _spellings(name: str, codes: Mapping[str, int]) -> str:
    texts = sorted(codes, key=lambda text: (len(text.encode()), text.encode()))
    lines = (f"{{{c_text(text)}, {codes[text]}}}" for text in texts)
    return f"static const struct spelling {name}[] = {braced(lines)};\n\n"
