"""A tree as one CASE expression."""

from collections.abc import Mapping
from typing import NamedTuple

from woodlot.io.exporting.sql_dialects import Dialect
from woodlot.io.exporting.too_large import too_large
from woodlot.model.ensemble import FoldModel


class _Subtree(NamedTuple):
    """A CASE expression, or only a leaf if it has no clauses."""

    clauses: list[str]
    """The WHEN clauses, last first."""
    otherwise: str
    n_nested: int
    """The number of CASE expressions that are within each other here."""

    @property
    def text(self) -> str:
        if not self.clauses:
            return self.otherwise
        return f"CASE {' '.join(reversed(self.clauses))} ELSE {self.otherwise} END"


class TreeWriter:
    """A writer of one fold model's trees. `names` has the column that holds each feature.

    A category's column holds its code between commas, and a split looks for that in a text. An IN
    list would be a table in SQLite and a join in DuckDB, and a model has thousands.
    """

    def __init__(self, fold_model: FoldModel, names: Mapping[int, str], dialect: Dialect) -> None:
        self._trees, self._is_category = fold_model.trees, fold_model.is_category
        self._names, self._dialect = names, dialect

    def expression(self, tree: int, output: int) -> str:
        """Return the weighted value of a row's leaf, for one of the tree's own outputs.

        Databases limit nesting. So each split nests only its simpler side, and the other side goes
        on as further clauses. A tree then needs 2ⁿ leaves to nest n times, however deep it is.
        """
        trees, splits = self._trees, self._trees.splits_of(tree)
        values = trees.weight[tree] * trees.values[trees.value_row[trees.leaves_of(tree)], output]
        leaves = map(self._dialect.leaf, (values + 0.0).tolist())
        written = {~leaf: _Subtree([], text, 0) for leaf, text in enumerate(leaves)}
        children = trees.children.reshape(-1, 2)[splits].tolist()
        for node in reversed(range(len(children))):
            left, right = map(written.pop, children[node])
            if left == right:
                written[node] = left
                continue
            nests_left = left.n_nested <= right.n_nested
            nested, rest = (left, right) if nests_left else (right, left)
            condition = self._condition(splits.start + node, nests_left)
            rest.clauses.append(f"WHEN {condition} THEN {nested.text}")
            written[node] = rest._replace(n_nested=max(rest.n_nested, nested.n_nested + 1))
        [root] = written.values()
        if root.n_nested > self._dialect.most_nested:
            raise too_large(
                self._dialect.title,
                f"one tree would nest {root.n_nested} CASE expressions, and the limit is "
                f"{self._dialect.most_nested}",
            )
        return root.text

    def _condition(self, split: int, is_left: bool) -> str:
        """Return the condition under which a row goes to one side of a split."""
        trees, dialect = self._trees, self._dialect
        feature = int(trees.feature[split])
        name, takes_missing = self._names[feature], bool(trees.missing_left[split]) == is_left
        if self._is_category[feature]:
            codes = ",".join(map(str, trees.categories_of(split).tolist()))
            listed = dialect.compared(f"',{codes},'")
            return f"{dialect.position}({listed}, {name}) {'=' if takes_missing else '>'} 0"
        threshold = dialect.number(float(trees.threshold[split]))
        comparison = f"{name} {'<=' if is_left else '>'} {threshold}"
        return f"{comparison} OR {name} IS NULL" if takes_missing else comparison
