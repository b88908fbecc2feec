"""Which columns of a LightGBM model were pandas categories.

Its file lists their categories in the columns' order, but does not say whose each list is.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from woodlot.arrays import Floats
from woodlot.io.importing.foreign_model import Unsupported
from woodlot.model.tree_checks import require


def columns_of_lists(
    lists: Sequence[Sequence[Any]],
    names: Sequence[str],
    ranges: Sequence[str],
    declared: Collection[int],
    given: Sequence[str] | None,
) -> list[int]:
    """Find the column of each list of categories. `ranges` are the file's `feature_infos`.

    A column that LightGBM took as categorical is the likeliest owner. Any other had a category
    whose codes it took as numbers, as it does those of an ordered one.
    """
    highest = np.array([_highest_code(text) for text in ranges])
    sizes = np.array([len(categories) for categories in lists])[:, None]
    if given is not None:
        wanted = {name.replace(" ", "_") for name in given}
        positions = [j for j, name in enumerate(names) if name in wanted]
        if not len(wanted) == len(positions) == len(lists) or any(
            highest[positions] >= sizes[:, 0]
        ):
            raise Unsupported(
                f"pandas_categories={given!r:.200} does not name the {len(lists)} of its columns "
                "that had pandas' category type"
            )
        return positions
    if not lists:
        return []

    # Text is the only safe ground for the weaker sign: in a column of numbers, it is an error.
    is_text = np.array([any(isinstance(value, str) for value in values) for values in lists])
    is_declared = np.isin(np.arange(len(names)), list(declared))
    signs = (len(lists) + 1) * is_declared + (is_text[:, None] & (highest == sizes - 1))
    totals = _best_totals(np.where(highest < sizes, signs, -np.inf))
    require(totals.max() > -np.inf, "its lists of categories do not suit its columns")
    owners = totals.argmax(axis=1)

    # The user may have declared a column of plain numbers, and left the real category as numbers.
    # That is too likely to rule out where the list suits another column better. If the list has
    # numbers, which would be misread without an error, it is enough that it suits one as well.
    n_unused = np.where(is_declared & (highest < 0), 0, sizes - 1 - highest)
    n_unused += np.array([_lowest_code(text) for text in ranges]).clip(0, sizes.max())
    owners_unused = np.take_along_axis(n_unused, owners[:, None], axis=1)
    suits = (highest < sizes) & (n_unused <= owners_unused)
    is_own_codes = np.array([list(values) == list(range(len(values))) for values in lists])
    could_mislead = ~is_text & ~is_own_codes
    is_rival = could_mislead[:, None] | ((n_unused == 0) & (owners_unused > 0))
    is_rival &= _best_totals(np.where(suits, 0.0, -np.inf)) == 0
    for values, owner, rivals in zip(
        lists, owners, is_rival | (totals == totals.max()), strict=True
    ):
        if others := [j for j in np.flatnonzero(rivals).tolist() if j != owner]:
            raise Unsupported(
                f"it does not say whether the categories {values!r:.80} are those of "
                f"{names[owner]!r} or of {names[others[0]]!r}. List the columns that had pandas' "
                "category type in pandas_categories="
            )
    return owners.tolist()


def _best_totals(scores: Floats) -> Floats:
    """Return, by list and column, the best total of all lists if that column has that list."""
    return _best_before(scores) + scores + _best_before(scores[::-1, ::-1])[::-1, ::-1]


def _lowest_code(text: str) -> float:
    """Return the least value of a column that was taken for numbers, and 0 for any other."""
    return float(text[1:].partition(":")[0]) if text.startswith("[") else 0.0


def _highest_code(text: str) -> float:
    """Return a column's highest code: infinity if it has no codes, and -1 if it has no values."""
    if text == "none":
        return -1
    values = [float(value) for value in text.strip("[]").split(":")]
    least = 0 if text.startswith("[") else -1
    return max(values) if all(v.is_integer() and v >= least for v in values) else np.inf


def _best_before(scores: Floats) -> Floats:
    """Return, by list and column, the best total for the earlier lists in earlier columns."""
    best = np.zeros_like(scores)
    for i in range(1, len(scores)):
        best[i] = np.r_[-np.inf, np.maximum.accumulate(best[i - 1] + scores[i - 1])[:-1]]
    return best
