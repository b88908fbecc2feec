"""A program that is written as arithmetic, and becomes source code in SQL or in C.

Every value is a double. A missing one is NULL in SQL and NaN in C. In both, arithmetic keeps it
missing, and no comparison with it is true.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from woodlot.arrays import Floats
from woodlot.io.exporting.portable_types import TextCodes
from woodlot.model.ensemble import FoldModel


@dataclass(frozen=True, eq=False)
class Formula:
    """An expression's source code. `//` and `%` round down, as Python's do."""

    program: Program
    text: str
    uses: frozenset[int] = frozenset()
    """The numbers of the program's steps that the text names."""

    def __add__(self, other: Operand) -> Formula:
        return self.program.formula("({} + {})", self, other)

    def __sub__(self, other: Operand) -> Formula:
        return self.program.formula("({} - {})", self, other)

    def __mul__(self, other: Operand) -> Formula:
        return self.program.formula("({} * {})", self, other)

    def __truediv__(self, other: Operand) -> Formula:
        return self.program.formula("({} / {})", self, other)

    def __floordiv__(self, other: Operand) -> Formula:
        return self.program.formula("floor({} / {})", self, other)

    def __mod__(self, other: Operand) -> Formula:
        return self - self // other * other

    def __lt__(self, other: Operand) -> Formula:
        return self.program.formula("{} < {}", self, other)

    def __le__(self, other: Operand) -> Formula:
        return self.program.formula("{} <= {}", self, other)

    def __gt__(self, other: Operand) -> Formula:
        return self.program.formula("{} > {}", self, other)

    def __ge__(self, other: Operand) -> Formula:
        return self.program.formula("{} >= {}", self, other)


Operand = Formula | float
Case = tuple[Formula, Operand]
"""A condition, and the value that it chooses."""

_TERMS_IN_A_GROUP = 8


class Program(ABC):
    """A list of steps, each of which gives a name to a formula. A subclass is one language."""

    def __init__(self) -> None:
        self.steps: list[Formula] = []
        self._named: dict[str, Formula] = {}

    def formula(self, template: str, *operands: Operand) -> Formula:
        """Put the operands into the template's braces."""
        parts = [x if isinstance(x, Formula) else Formula(self, self.number(x)) for x in operands]
        uses = frozenset[int]().union(*(part.uses for part in parts))
        return Formula(self, template.format(*(part.text for part in parts)), uses)

    def named(self, formula: Formula) -> Formula:
        """Return a name for a formula, which is then computed once for each row."""
        if formula.text not in self._named:
            name = Formula(self, step_name(len(self.steps)), frozenset({len(self.steps)}))
            self._named[formula.text] = self._named[name.text] = name
            self.steps.append(formula)
        return self._named[formula.text]

    def steps_for(self, results: Iterable[Formula]) -> list[int]:
        """Return the numbers of the steps that these results need, ascending."""
        needed = set[int]().union(*(result.uses for result in results))
        for number in reversed(range(len(self.steps))):
            if number in needed:
                needed |= self.steps[number].uses
        return sorted(needed)

    def joined(self, terms: Sequence[Operand], separator: str, function: str = "") -> Formula:
        """Join terms in nested groups, since a database limits both chains and argument lists."""
        if len(terms) == 1:
            return self.formula("{}", terms[0])
        if len(terms) > _TERMS_IN_A_GROUP:
            groups = in_groups_of(_TERMS_IN_A_GROUP, len(terms))
            parts = [self.joined(terms[group], separator, function) for group in groups]
            return self.joined(parts, separator, function)
        return self.formula(f"{function}({separator.join(['{}'] * len(terms))})", *terms)

    def total(self, terms: Sequence[Operand]) -> Formula:
        return self.joined(terms, " + ")

    @abstractmethod
    def number(self, value: float) -> str:
        """Return source code for exactly this double."""

    @abstractmethod
    def choose(self, cases: Sequence[Case], otherwise: Operand) -> Formula:
        """Return the value of the first case whose condition is true."""

    @abstractmethod
    def largest(self, values: Sequence[Formula]) -> Formula:
        """Return the largest of some values."""

    @abstractmethod
    def logarithm(self, x: Formula) -> Formula:
        """Return the natural logarithm of a positive value."""

    @abstractmethod
    def look_up(self, x: Formula, edges: Floats, values: Floats) -> Formula:
        """Return `values[k]`, where k counts the ascending edges that `x` is at or beyond."""

    @abstractmethod
    def read_number(self, column: int) -> Formula:
        """Return an input as a number. A date, a time or a duration is in microseconds."""

    @abstractmethod
    def read_code(self, column: int, codes: TextCodes) -> Formula:
        """Return the code of an input that is text, or -1 for a missing value."""

    @abstractmethod
    def add_trees(self, fold_model: FoldModel, features: Mapping[int, Formula]) -> list[Formula]:
        """Return the base plus the weighted leaves, for each of a fold model's outputs."""

    @abstractmethod
    def weights_up_to(self, values: Sequence[Formula], weights: Floats) -> list[Formula]:
        """Return, for each value, the total weight of the values that are at most that one."""

    @abstractmethod
    def label(self, position: int) -> Formula:
        """Return what stands for one of the model's classes."""


def step_name(number: int) -> str:
    return f"v{number}"


def in_groups_of(size: int, n_items: int) -> list[slice]:
    return [slice(start, min(start + size, n_items)) for start in range(0, n_items, size)]
