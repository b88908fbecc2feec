"""What a table's rows say about its columns, in a form that adds up across partitions."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from woodlot.data.categories import as_category
from woodlot.data.column import Category, Kind
from woodlot.data.encoding import HOLDS, NUMERIC, zone_of
from woodlot.data.reading.cells import Cells, Coded, Numbers, from_objects, kind_of
from woodlot.data.reading.source import Source, open_table
from woodlot.data.reading.sparse_column import SparseColumn

MAX_CELLS_SCANNED = 4_000_000
"""The most cells of a table in which the missing values among numbers are counted."""

_HEAD = 64
"""The number of first rows that settle most questions about a column, before all of it is read."""


@dataclass(frozen=True, slots=True)
class ColumnProfile:
    kind: Kind | None
    """The kind of the column's values, or None if all are missing."""
    n_missing: int | None
    counts: dict[Category, int] = field(default_factory=dict)
    zones: frozenset[str | None] = frozenset()
    unique_numbers: NDArray[Any] | None = None
    """The sorted values, if every row has a different whole number."""
    is_declared: bool = False
    """True if the dtype or `categorical_features` made the column a category."""
    is_text: bool | None = False
    """True if `text_features` names the column; None if it leaves that to the contents."""
    order: tuple[Category, ...] = ()
    """The categories, ascending, if the dtype declares that they have an order."""
    targets_in_order: NDArray[Any] | None = None
    """The target of the row that has each of `unique_numbers`, if the targets were given."""
    n_fractions: int | None = None
    """The number of short fractions, if the column has a name and no number beyond ±1."""


PLAIN_NUMBERS = ColumnProfile("number", None)
"""The profile that the ordinary columns of a large matrix share."""


@dataclass(frozen=True, slots=True)
class Profile:
    names: tuple[str, ...]
    named: bool
    n_rows: int
    columns: tuple[ColumnProfile, ...]


def profile(
    X: Any,
    categorical_features: Any = "from_dtype",
    rows: NDArray[np.int64] | None = None,
    text_features: Any = "auto",
    targets: Callable[[], NDArray[Any]] | None = None,
    only: Collection[int] | None = None,
) -> Profile:
    """Return the profile of a table or a partition, or of its `rows` alone.

    `targets` returns those rows' targets: numbers as floats, or labels as objects. If `only` some
    columns are wanted, the others are not read, and count as all missing.
    """
    source = open_table(X)
    if source.n_rows and not source.n_columns:
        raise ValueError(
            f"X has 0 feature(s) (shape=({source.n_rows}, 0)) while a minimum of 1 is required."
        )
    names = source.names or positional_names(source.n_columns)
    chosen = _chosen("categorical_features", categorical_features, "from_dtype", names)
    texts = _chosen("text_features", text_features, "auto", names)
    if both := chosen & texts:
        raise ValueError(
            f"Column {names[min(both)]!r} is in both categorical_features and text_features. "
            "Leave it out of one."
        )
    from_dtype = isinstance(categorical_features, str)
    n_rows = source.n_rows if rows is None else len(rows)
    count_missing = n_rows * len(names) <= MAX_CELLS_SCANNED
    settled = _ordinary_matrix_columns(source, rows, count_missing)

    def of_column(j: int) -> ColumnProfile:
        if only is not None and j not in only:
            return ColumnProfile(None, n_rows)
        if j not in chosen and j not in texts:
            if j in settled:
                return settled[j]
            if (sparse := source.sparse_column(j)) and (found := _of_sparse(sparse, rows)):
                if source.named and found.kind == "number" and not abs(sparse.fill) > 1:
                    stored = Numbers("number", sparse.values_at(rows))
                    return replace(found, n_fractions=_count_fractions(stored))
                return found
        cells = source.cells(j, names[j])
        cells = cells if rows is None else cells.take(rows)
        has_category_type = isinstance(cells, Coded) and cells.is_categorical
        declared = j in chosen or (from_dtype and has_category_type)
        column = profile_cells(names[j], cells, declared, count_missing)
        if j in chosen and column.kind not in ("category", None):
            raise ValueError(
                f"categorical_features names column {names[j]!r}, which holds dates or times. "
                "Convert it to text to use it as a category."
            )
        if column.kind == "category":
            declared = declared or has_category_type
            is_open = isinstance(text_features, str) and not declared
            return replace(column, is_declared=declared, is_text=None if is_open else j in texts)
        if j in texts and column.kind is not None:
            raise ValueError(
                f"text_features names column {names[j]!r}, which holds {HOLDS[column.kind]}, not "
                "text. Leave it out, or convert it to text."
            )
        if source.named and column.kind == "number" and isinstance(cells, Numbers):
            column = replace(column, n_fractions=_count_fractions(cells))
        if targets and column.unique_numbers is not None:
            values = (
                cells.values
                if isinstance(cells, Numbers)
                else cells.spread(cells.used_values(), None, float)
            )
            return replace(column, targets_in_order=targets()[values.argsort()])
        return column

    return Profile(names, source.named, n_rows, tuple(map(of_column, range(len(names)))))


def merge(profiles: Iterable[Profile]) -> Profile:
    """Return the profile of the table that these partitions make up."""
    parts = list(profiles)
    if not parts:
        raise ValueError("X has no partitions, so there is nothing to learn from.")
    names = parts[0].names
    for part in parts:
        if part.names != names:
            raise ValueError(f"The partitions' columns differ: {names!r:.200}, {part.names!r:.200}")
    parts = [part for part in parts if part.n_rows] or parts
    columns = (_merge_column(name, [p.columns[j] for p in parts]) for j, name in enumerate(names))
    return Profile(names, parts[0].named, sum(part.n_rows for part in parts), tuple(columns))


def positional_names(n_columns: int) -> tuple[str, ...]:
    return tuple(f"x{j}" for j in range(n_columns))


def _chosen(parameter: str, choice: Any, default: str, names: Sequence[str]) -> set[int]:
    if choice is None or (isinstance(choice, str) and choice == default):
        return set()
    is_list = isinstance(choice, Collection) and not isinstance(choice, str)
    items: list[Any] = list(choice) if is_list else [None]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(
                f"{parameter} is a mask of {len(items)} values, but X has {len(names)} columns."
            )
        return set(np.flatnonzero(items).tolist())
    positions = {name: j for j, name in enumerate(names)}
    for item in items:
        if isinstance(item, bool) or not isinstance(item, str | Integral):
            raise ValueError(
                f"{parameter} must be None, {default!r}, or a list of column names, "
                f"positions or booleans, not {choice!r:.80}."
            )
        if item not in (positions if isinstance(item, str) else range(len(names))):
            raise ValueError(
                f"{parameter} holds {item!r}, which is not among the {len(names)} columns of X."
            )
    return {positions[item] if isinstance(item, str) else int(item) for item in items}


def _ordinary_matrix_columns(
    source: Source, rows: NDArray[np.int64] | None, count_missing: bool
) -> dict[int, ColumnProfile]:
    """Profile, all at once, those columns of a matrix that are neither unique nor empty."""
    matrix = source.matrix
    if matrix is None or source.n_rows == 0 or (rows is not None and len(rows) == 0):
        return {}
    if isinstance(matrix, np.ndarray):
        head = matrix[:_HEAD] if rows is None else matrix[rows[:_HEAD]]
        ordinary = ~_whole_and_unique(np.sort(head, axis=0)) & ~np.isnan(head).all(axis=0)
        if count_missing:
            n_missing = np.isnan(matrix if rows is None else matrix[rows]).sum(axis=0)
    else:
        matrix = matrix if rows is None else matrix[rows]
        ordinary = np.diff(matrix.indptr) < matrix.shape[0] - 1
        if count_missing:
            n_missing = np.diff(
                np.searchsorted(np.flatnonzero(np.isnan(matrix.data)), matrix.indptr)
            )
    kind: Kind = "boolean" if matrix.dtype.kind == "b" else "number"
    positions = np.flatnonzero(ordinary).tolist()
    if not count_missing:
        return dict.fromkeys(
            positions, PLAIN_NUMBERS if kind == "number" else ColumnProfile(kind, None)
        )
    return {j: ColumnProfile(kind, int(n_missing[j])) for j in positions}


def _of_sparse(column: SparseColumn, rows: NDArray[np.int64] | None) -> ColumnProfile | None:
    """Profile a sparse column, or return None if it is so full that it may be an identifier."""
    stored, n_rows = column.values_at(rows), column.n_rows if rows is None else len(rows)
    if (n_filled := n_rows - len(stored)) <= 1:
        return None
    n_missing = int(np.isnan(stored).sum()) + (n_filled if np.isnan(column.fill) else 0)
    kind: Kind = "boolean" if stored.dtype.kind == "b" else "number"
    return ColumnProfile(kind if n_missing < n_rows else None, n_missing)


def profile_cells(name: str, cells: Cells, is_declared: bool, count_missing: bool) -> ColumnProfile:
    """Return one column's profile. If it `is_declared`, its numbers too are categories."""
    if isinstance(cells, Numbers) and not (is_declared and cells.kind in NUMERIC):
        return _of_numbers(cells, count_missing)
    coded = cells.coded()
    used = [
        (v, n) for v, n in zip(coded.values, coded.counts(), strict=True) if n and v is not None
    ]
    n_missing = len(coded) - sum(n for _, n in used)
    examples = {kind_of(value): value for value in {type(v): v for v, _ in used}.values()}
    if not examples:
        return ColumnProfile(None, n_missing)
    if examples.keys() <= {"category", *NUMERIC} and (is_declared or "category" in examples):
        counts: dict[Category, int] = {}
        for value, n in used:
            category = as_category(value)
            counts[category] = counts.get(category, 0) + n
        order = (as_category(v) for v in coded.values if v is not None) if coded.is_ordered else ()
        return ColumnProfile(
            "category", n_missing, counts, is_declared=is_declared, order=tuple(order)
        )
    if len(examples) > 1 and not examples.keys() <= NUMERIC:
        first, second, *_ = examples.values()
        raise ValueError(f"Column {name!r} mixes values such as {first!r} and {second!r}.")
    kind = "number" if "number" in examples else next(iter(examples))
    if kind == "datetime":
        return ColumnProfile(kind, n_missing, zones=frozenset(zone_of(v) for v, _ in used))
    if kind == "number" and len(used) == len(coded):
        numbers = from_objects([value for value, _ in used])
        values = numbers.values if isinstance(numbers, Numbers) else np.array(numbers.values, float)
        return ColumnProfile(kind, n_missing, unique_numbers=_sorted_if_unique(values))
    return ColumnProfile(kind, n_missing)


def _of_numbers(cells: Numbers, count_missing: bool) -> ColumnProfile:
    n_missing = None
    if cells.mask is None and cells.values.dtype.kind != "f":
        n_missing = 0
    elif count_missing or cells.kind not in NUMERIC or cells.take(slice(_HEAD)).missing().all():
        n_missing = int(np.count_nonzero(cells.missing()))
    if n_missing == len(cells):
        return ColumnProfile(None, n_missing)
    if cells.kind == "datetime":
        return ColumnProfile(cells.kind, n_missing, zones=frozenset({cells.zone}))
    if cells.kind != "number" or n_missing or (cells.mask is not None and cells.mask.any()):
        return ColumnProfile(cells.kind, n_missing)
    return ColumnProfile(cells.kind, n_missing, unique_numbers=_sorted_if_unique(cells.values))


def _count_fractions(cells: Numbers) -> int | None:
    """Count the fractions of up to four decimals, as 12.34% has, unless a number is beyond ±1."""
    for part in (cells.take(slice(_HEAD)), cells):
        if ((sizes := np.abs(part.with_nan())) > 1).any():
            return None
    ten_thousandths = sizes[(sizes > 1e-5) & (sizes < 1)].astype(np.float64) * 10_000
    return int(np.count_nonzero(np.abs(ten_thousandths - ten_thousandths.round()) < 1e-3))


def _whole_and_unique(ordered: NDArray[Any]) -> Any:
    """Tell whether a sorted column, or each of a matrix, has whole numbers that never repeat."""
    answer = (ordered[1:] != ordered[:-1]).all(axis=0)
    if ordered.dtype.kind == "f":
        answer &= ((ordered == np.floor(ordered)) & np.isfinite(ordered)).all(axis=0)
    return answer


def _sorted_if_unique(values: NDArray[Any]) -> NDArray[Any] | None:
    """Sort values that are whole and unique, or return None. Longer and longer heads are tried."""
    if len(set(values[:_HEAD].tolist())) < min(len(values), _HEAD):
        return None
    length = _HEAD
    while _whole_and_unique(ordered := np.sort(values[:length])):
        if length >= len(values):
            return ordered
        length *= 16
    return None


def _merge_column(name: str, parts: list[ColumnProfile]) -> ColumnProfile:
    kinds = {part.kind for part in parts if part.kind is not None}
    if kinds == NUMERIC:
        kinds = {"number"}
    if len(kinds) > 1:
        first, second, *_ = sorted(HOLDS[kind] for kind in kinds)
        raise ValueError(
            f"Column {name!r} holds {first} in one partition and {second} in another. "
            "Give it the same dtype in all of them."
        )
    n_missing = [part.n_missing for part in parts if part.n_missing is not None]
    unique = [part.unique_numbers for part in parts if part.unique_numbers is not None]
    choices = {part.is_text for part in parts}
    orders = {part.order for part in parts if part.kind is not None}
    targets = [part.targets_in_order for part in parts if part.targets_in_order is not None]
    in_order = None
    if len(targets) == len(parts) and len({y.shape[1:] for y in targets}) == 1:
        in_order = np.concatenate(targets)[np.concatenate(unique).argsort()]
    n_fractions = [part.n_fractions for part in parts if part.kind is not None]
    counts: Counter[Category] = Counter()
    for part in parts:
        counts.update(part.counts)
    return ColumnProfile(
        next(iter(kinds), None),
        sum(n_missing) if len(n_missing) == len(parts) else None,
        counts,
        reduce(frozenset.union, (part.zones for part in parts)),
        _sorted_if_unique(np.concatenate(unique)) if len(unique) == len(parts) else None,
        any(part.is_declared for part in parts),
        None if None in choices else any(choices),
        orders.pop() if len(orders) == 1 else (),
        in_order,
        None if None in n_fractions else sum(filter(None, n_fractions)),
    )
