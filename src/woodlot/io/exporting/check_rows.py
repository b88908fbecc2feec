"""Rows made to reach a model's splits, however deep, and to fall just on either side of each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from woodlot.arrays import Floats
from woodlot.io.exporting.check_values import check_values, goes_right, read
from woodlot.model.ensemble import FoldModel, Model
from woodlot.model.trees import Trees
from woodlot.model.trend import Trend

Route = tuple[int, list[tuple[int, bool]]]
"""A split, and the splits above it from the root down, each with whether the path turns right."""
Choices = NDArray[np.intp]
"""Positions among a column's check values, ascending. The missing value's is 0."""

_MOST_SPLITS = 4096
_MOST_CELLS = 1 << 25
_N_FREE_ROWS = 512
_SHARE_OF_MISSING = 0.1
_FARTHEST_TIME = 1e17


def rows_to_check(model: Model) -> list[Floats]:
    """Return rows that try the model's splits, by column. A large model's splits are sampled."""
    rng, columns = np.random.default_rng(0), model.schema.columns
    n_splits = int(np.clip(_MOST_CELLS // (3 * len(columns)), 64, _MOST_SPLITS))
    fold_models = model.exported_fold_models
    share = max(1, n_splits // len(fold_models))
    routes = [list(_routes(fold_model.trees, share, rng)) for fold_model in fold_models]
    thresholds = _thresholds(fold_models, routes)
    pools = [check_values(column, thresholds[j], rng) for j, column in enumerate(columns)]
    if trend := model.trend:
        pools[trend.column] = _times_for(trend, model, pools[trend.column])

    aimed: list[dict[int, int]] = []
    for fold_model, its_routes in zip(fold_models, routes, strict=True):
        readings = {}
        for k in np.unique(fold_model.trees.feature).tolist():
            feature = fold_model.features[k]
            readings[k] = read(feature, columns[feature.column], pools[feature.column])
        for route in its_routes:
            aimed += _aim(fold_model, route, readings, rng)

    # Cells that no route fixes take the check values in turn. The last row is all missing.
    n_rows, rows = len(aimed) + _N_FREE_ROWS, []
    for pool in pools:
        values = np.resize(rng.permutation(pool), n_rows)
        values[rng.random(n_rows) < _SHARE_OF_MISSING] = values[-1] = pool[0]
        rows.append(values)
    for i, cells in enumerate(aimed):
        for j, choice in cells.items():
            rows[j][i] = pools[j][choice]
    return rows


def _times_for(trend: Trend, model: Model, times: Floats) -> Floats:
    """Add times along a trend, and drop those at which it is so large as to hide other errors."""
    first = model.fold_models[0]
    size = max(np.abs(first.base).max(), np.abs(first.trees.values).max())
    most_rise = 10.0 if model.link == "exp" else 1000 * size
    reach = most_rise / max(np.abs(trend.slopes).max(), most_rise / _FARTHEST_TIME, 1e-300)
    is_far = np.isfinite(times) & (np.abs(times - trend.origin) > reach)
    return np.r_[times[~is_far], np.round(trend.origin + reach * np.linspace(-1, 1, 9))]


def _routes(trees: Trees, most: int, rng: np.random.Generator) -> Iterator[Route]:
    n_splits = len(trees.feature)
    children = trees.children.reshape(-1)
    roots = np.repeat(trees.split_start[:-1], 2 * np.diff(trees.split_start))
    branches = np.flatnonzero(children >= 0)
    branch_above = np.full(n_splits, -1)
    branch_above[(children + roots)[branches]] = branches
    for split in rng.choice(n_splits, min(most, n_splits), replace=False).tolist():
        above, branch = [], int(branch_above[split])
        while branch >= 0:
            above.append((branch // 2, branch % 2 == 1))
            branch = int(branch_above[branch // 2])
        yield split, above[::-1]


def _thresholds(
    fold_models: Sequence[FoldModel], routes: Sequence[Sequence[Route]]
) -> Mapping[int, dict[str, Floats]]:
    """Return the thresholds of the splits on these routes, by column and reading."""
    found = defaultdict(set)
    for fold_model, its_routes in zip(fold_models, routes, strict=True):
        for split in {s for end, above in its_routes for s in (end, *dict(above))}:
            feature = fold_model.features[fold_model.trees.feature[split]]
            found[feature.column, feature.reading].add(fold_model.trees.threshold[split])
    by_column: dict[int, dict[str, Floats]] = defaultdict(dict)
    for (column, reading), values in found.items():
        by_column[column][reading] = np.array(sorted(values))
    return by_column


def _aim(
    fold_model: FoldModel, route: Route, readings: Mapping[int, Floats], rng: np.random.Generator
) -> list[dict[int, int]]:
    """Return rows that follow the route, and differ only in the column of its last split."""
    allowed: dict[int, Choices] = {}

    def meet(split: int) -> tuple[int, Choices, Floats, NDArray[np.bool_]]:
        k = int(fold_model.trees.feature[split])
        column = fold_model.features[k].column
        choices = allowed[column] if column in allowed else np.arange(len(readings[k]))
        seen = readings[k][choices]
        return column, choices, seen, goes_right(fold_model, split, seen)

    end, above = route
    for split, way in above:
        column, choices, _, is_right = meet(split)
        allowed[column] = choices[is_right == way]
        if not len(allowed[column]):
            return []
    column, choices, seen, is_right = meet(end)
    picks = {0} if choices[0] == 0 else set()
    is_present = (choices > 0) & ~np.isnan(seen)
    for side, nearest in ((~is_right, np.argmax), (is_right, np.argmin)):
        if (side := side & is_present).any():
            picks.add(int(choices[side][nearest(seen[side])]))
    others = {j: int(left[int(rng.random() * len(left))]) for j, left in allowed.items()}
    return [others | {column: pick} for pick in sorted(picks)]
