"""The groups of rows in which the errors are larger than chance would make them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats, Mask
from woodlot.data.features import WORDS_SPLIT_ON, contains
from woodlot.inspection.evaluate.scored_rows import ScoredRows
from woodlot.inspection.printing.abbreviation import percent, rounded
from woodlot.inspection.printing.display import Grid
from woodlot.inspection.report.cells import ShownColumn, shown_columns
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.report.page.markup import table, tag

_MOST_LINES = 5
_MOST_OF_A_COLUMN = 3
_SMALLEST_GROUP = 10
_FEW_VALUES = 24
"""The most distinct numbers in a column that may be a code, such as a region's."""
_CHANCE_OF_A_FALSE_ONE = 0.02
_MOST_CELLS = 1e8
_MOST_COLUMNS = 5000


@dataclass(frozen=True, eq=False)
class _Partition:
    """The groups of rows that one column defines. Only those of a text's words may overlap."""

    sums: Floats
    """Three sums for each group: of its rows, of their rank scores and of those squared."""
    rows: Callable[[int], Mask]
    name: Callable[[int], str]


def hard_groups(
    inputs: Inputs, scored: ScoredRows, errors: Floats, noun: str, ranked: list[int]
) -> Iterator[Element]:
    """Yield the hardest groups. Even a column that the model hardly uses may define one.

    `noun` is what the table calls an error that has a size.
    """
    columns = inputs.model.schema.columns
    usable = [j for j, column in enumerate(columns) if column.kind != "ignored"]
    affordable = int(_MOST_CELLS / len(errors) / max(1, len(inputs.scored.outputs)))
    searched = list(dict.fromkeys([*ranked, *usable]))[: min(affordable, _MOST_COLUMNS)]
    scores = _rank_scores(errors)
    powers = scores[:, None] ** np.arange(3)

    def figures(some: Floats) -> tuple[float, float, int]:
        return 0.0 if scored.classes else float(np.median(some)), float(some.mean()), len(some)

    found, n_tried = set(), 0
    for cells in shown_columns(inputs, scored, searched):
        for partition in _partitions(cells, powers):
            excess = _excess(partition.sums, scores)
            n_tried += int(np.count_nonzero(partition.sums[:, 0] >= _SMALLEST_GROUP))
            for k in np.argsort(-excess, kind="stable")[:_MOST_OF_A_COLUMN].tolist():
                if excess[k] > _standard_errors_needed(1):
                    found.add((excess[k], *figures(errors[partition.rows(k)]), partition.name(k)))
    needed = _standard_errors_needed(max(1, n_tried))
    clearest = [row[1:] for row in sorted(found, reverse=True)[:_MOST_LINES] if row[0] > needed]

    yield tag("h3", "The groups that it finds hardest")
    if len(searched) < len(usable):
        yield tag("p.note", f"{len(searched):,} of the {len(usable):,} columns were searched.")
    if not clearest:
        yield tag("p.note", "No group stands out from the rest by more than chance.")
        return
    groups = [*sorted(clearest, reverse=True), (*figures(errors), "All rows")]
    medians, means, sizes, names = zip(*groups, strict=True)
    shown = {"Group": list(names), "Rows": [f"{size:,}" for size in sizes]}
    if scored.classes:
        shown["Wrong"] = list(map(percent, means))
    else:
        shown[f"Average {noun}"] = list(map(rounded, means))
        shown[f"Median {noun}"] = list(map(rounded, medians))
    yield table(Grid.of_columns(shown), "The hardest groups")
    if min(means[:-1]) <= means[-1]:
        yield tag("p.note", "A few very large errors raise the average of all rows.")
    if any(name.endswith("(new)") for name in names):
        yield tag("p.note", "Training never saw a new category. The model reads it as missing.")


def _rank_scores(errors: Floats) -> Floats:
    """Replace each error by the exponential distribution's quantile at its rank (Savage's scores).

    Large errors still count the most, but none is large enough to hide a group or to make one.
    """
    _, places, counts = np.unique(errors, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return -np.log1p(-ranks / (len(errors) + 1))[places]


def _standard_errors_needed(n_tried: int) -> float:
    """Return the excess that is beyond chance among so many groups, by Bonferroni's rule."""
    return -NormalDist().inv_cdf(_CHANCE_OF_A_FALSE_ONE / n_tried)


def _excess(sums: Floats, scores: Floats) -> Floats:
    """Return by how many standard errors each group's mean score is above that of all rows."""
    sizes = sums[:, 0]
    means, squares = (sums[:, 1:] / sizes.clip(1)[:, None]).T
    # A group's variance counts too, or a few large errors would make a small group stand out.
    variances = np.maximum(squares - means**2, scores.var())
    is_tried = (sizes >= _SMALLEST_GROUP) & (sizes < len(scores)) & (np.ptp(scores) > 0)
    excess = (means - scores.mean()) * np.sqrt(sizes / np.where(variances > 0, variances, np.inf))
    return np.where(is_tried, excess, 0.0)


def _partitions(cells: ShownColumn, powers: Floats) -> Iterator[_Partition]:
    column = cells.column
    for groups in _groupings(cells):
        sums = np.column_stack([np.bincount(groups, power) for power in powers.T]).astype(
            np.float64
        )
        yield _Partition(sums, partial(np.equal, groups), partial(_name, cells, groups))
    if column.kind == "text":
        has_word = cells.scored.table.words(cells.position).matrix(len(column.words))
        yield _Partition(
            (has_word.T @ powers)[:WORDS_SPLIT_ON],
            lambda word: has_word[:, [word]].toarray()[:, 0] > 0,
            lambda word: f"{cells.label} {contains(column.words[word])}",
        )


def _groupings(cells: ShownColumn) -> Iterator[NDArray[np.intp]]:
    """Yield each row's group: by category, or by value and by fifth. Missing values are group 0."""
    if cells.column.kind == "category":
        yield cells.values.astype(np.intp) + 1
        return
    missing = np.isnan(cells.values)
    ordered = np.sort(cells.values[~missing])
    distinct = np.unique(ordered)
    cuts = [distinct] if len(distinct) <= _FEW_VALUES else []
    if len(distinct) > 5:
        cuts.append(ordered[np.arange(1, 5) * len(ordered) // 5])
    for edges in cuts:
        yield np.where(missing, 0, 1 + np.searchsorted(edges, cells.values))


def _name(cells: ShownColumn, groups: NDArray[np.intp], group: int) -> str:
    values = cells.values[groups == group]
    low, high = cells.value_text(values.min()), cells.value_text(values.max())
    verb = "has" if cells.column.kind == "text" else "is"
    return f"{cells.label} " + (f"{verb} {low}" if low == high else f"from {low} to {high}")
