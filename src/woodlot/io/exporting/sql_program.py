"""A program's formulas in SQL."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from woodlot.arrays import Floats
from woodlot.io.exporting.formula import Case, Formula, Operand, Program, in_groups_of
from woodlot.io.exporting.formula_outputs import input_names
from woodlot.io.exporting.portable_types import TextCodes, codes_when_retyped, plain_labels
from woodlot.io.exporting.sql_dialects import Dialect
from woodlot.io.exporting.sql_trees import TreeWriter
from woodlot.model.ensemble import FoldModel, Model

_BRANCHES = 16
"""The most branches of one CASE in a look-up. Four levels of them hold every code."""


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class SqlProgram(Program):
    """A program whose inputs are the columns of a table named `input`."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        super().__init__()
        self._columns, self._dialect = model.schema.columns, dialect
        self._input_names, self._labels = input_names(model), plain_labels(model.classes).tolist()
        self.names_read: list[str] = []

    def column(self, name: str) -> str:
        """Return a reference to a column. SQLite would take a bare name that it lacks for text."""
        self.names_read.append(name)
        return f"input.{quoted(name)}"

    def text(self, text: str) -> Formula:
        return self.joined([Formula(self, piece) for piece in self._dialect.pieces(text)], " || ")

    def number(self, value: float) -> str:
        return "NULL" if math.isnan(value) else self._dialect.number(float(value))

    def choose(self, cases: Sequence[Case], otherwise: Operand) -> Formula:
        template = f"CASE {'WHEN {} THEN {} ' * len(cases)}ELSE {{}} END"
        return self.formula(template, *(part for case in cases for part in case), otherwise)

    def largest(self, values: Sequence[Formula]) -> Formula:
        return self.joined(values, ", ", self._dialect.greatest)

    def logarithm(self, x: Formula) -> Formula:
        return self.formula("ln({})", x)

    def look_up(self, x: Formula, edges: Floats, values: Floats) -> Formula:
        def among(part: slice) -> Operand:
            return self.look_up(x, edges[part.start : part.stop - 1], values[part])

        if len(values) == 1:
            return self.formula("{}", values[0])
        *parts, last = in_groups_of(math.ceil(len(values) / _BRANCHES), len(values))
        # The branches are tried from the lowest, since the lowest codes are the commonest.
        return self.choose([(x < edges[part.stop - 1], among(part)) for part in parts], among(last))

    def read_number(self, column: int) -> Formula:
        is_offset = column >= len(self._columns)
        kind = "number" if is_offset else self._columns[column].kind
        missing_texts = () if is_offset else self._columns[column].missing_texts
        if kind == "category" and all(type(c) is bool for c in self._columns[column].categories):
            kind = "boolean"
        reference = self.column(self._input_names[column])
        return Formula(self, self._dialect.read_number(reference, kind, missing_texts))

    def read_code(self, column: int, codes: TextCodes) -> Formula:
        dialect, reference = self._dialect, self.column(self._input_names[column])
        # A column's own collation might take two categories for one.
        text = self.named(Formula(self, f"CAST({reference} AS TEXT) COLLATE {dialect.collation}"))
        loose = self.named(self.formula(dialect.lower(dialect.stripped("{}")), text))
        unseen = self.formula("{}", -1.0)
        if codes.unseen >= 0:
            unseen = self.choose([(self.formula("{} <> ''", loose), codes.unseen)], unseen)
        if retyped := codes_when_retyped(self._columns[column], codes):
            is_retyped = self.named(Formula(self, dialect.is_number_or_boolean(reference)))
            unseen = self.choose([(is_retyped, self._switch(text, retyped, unseen))], unseen)
        return self._switch(text, codes.exact, self._switch(loose, codes.loose, unseen))

    def _switch(self, text: Formula, codes: Mapping[str, int], otherwise: Formula) -> Formula:
        is_equal = "{} = " + self._dialect.compared("{}")
        cases = [
            (self.formula(is_equal, text, self.text(known)), code)
            for known, code in codes.items()
            if self._dialect.has_nul or "\0" not in known
        ]
        return self.choose(cases, otherwise) if cases else otherwise

    def add_trees(self, fold_model: FoldModel, features: Mapping[int, Formula]) -> list[Formula]:
        trees, is_category = fold_model.trees, fold_model.is_category
        between_commas = "',' || CAST({} AS INTEGER) || ','"
        columns = {
            k: self.named(self.formula(between_commas, feature)) if is_category[k] else feature
            for k, feature in features.items()
        }
        writer = TreeWriter(fold_model, {k: x.text for k, x in columns.items()}, self._dialect)
        uses = frozenset[int]().union(*(column.uses for column in columns.values()))
        terms: list[list[Operand]] = [[base] for base in fold_model.base]
        for tree in np.flatnonzero(trees.weight).tolist():
            for k in range(trees.values.shape[1]):
                text = writer.expression(tree, k)
                terms[trees.output[tree] + k].append(Formula(self, f"\n    {text}"))
        return [Formula(self, self.total(its_terms).text, uses) for its_terms in terms]

    def weights_up_to(self, values: Sequence[Formula], weights: Floats) -> list[Formula]:
        pairs = list(zip(values, weights, strict=True))
        return [
            self.total([self.choose([(other <= value, weight)], 0.0) for other, weight in pairs])
            for value in values
        ]

    def label(self, position: int) -> Formula:
        label = self._labels[position]
        if isinstance(label, int):
            return Formula(self, str(label).upper())
        if isinstance(label, float):
            return self.formula("{}", label)
        if "\0" in label and not self._dialect.has_nul:
            raise ValueError(
                f"The class {label!r:.80} has a NUL character, which {self._dialect.title} cannot "
                "hold. Rename the class and fit again."
            )
        return self.text(label)
