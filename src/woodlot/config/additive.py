"""The additive preset's settings for its trees, and for its search for pairs."""

from dataclasses import replace

from woodlot.algorithms.boosting import BoostingSettings
from woodlot.backend.keys import Purpose, key_for
from woodlot.config.presets import PresetConfig
from woodlot.data.lazy_tuple import special_items
from woodlot.data.schema import Schema
from woodlot.tuning.additive.pairs import PairSearch
from woodlot.tuning.additive.tables import MOST_CELLS_IN_PAIR

_MOST_TRIAL_ROUNDS = 500
_LEAVES = 8
_FEW_ROWS = 5


def with_smaller_leaves(settings: BoostingSettings) -> BoostingSettings:
    """Let a tree find a category that has enough rows in all, though it sees only about half."""
    fewest = settings.tree.min_rows_leaf
    fewest = max(min(fewest, _FEW_ROWS), fewest // 3)
    return replace(settings, tree=replace(settings.tree, min_rows_leaf=fewest))


def pair_search(
    singles: BoostingSettings, config: PresetConfig, schema: Schema
) -> PairSearch | None:
    """Return the search, or None if there are to be no pairs."""
    tree, columns = singles.tree, frozenset(range(len(schema.columns)))
    # A pair's table could undo the order that a constraint gives to the column's own table.
    unpaired = {j for j, direction in enumerate(tree.monotone) if direction}
    unpaired |= {j for j, c in special_items(schema.columns) if c.n_codes >= MOST_CELLS_IN_PAIR}
    groups = tuple(filter(None, (group - unpaired for group in tree.interactions or [columns])))
    if not (config.n_interactions and groups) or config.n_fitted_rounds:
        return None
    trial = replace(
        singles,
        tree=replace(
            tree, pairs=None, interactions=groups, max_depth=2, max_leaves=4, max_features=0.5
        ),
        seed=key_for(singles.seed, Purpose.PAIRS),
        rate=min(0.3, 1.5 * singles.rate),
        n_rounds=min(singles.n_rounds, _MOST_TRIAL_ROUNDS),
    )
    leaves = tree.max_leaves if "max_leaf_nodes" in config.given else _LEAVES
    return PairSearch(config.n_interactions, trial, leaves)
