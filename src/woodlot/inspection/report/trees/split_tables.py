"""Why the nodes of the stepper's trees have their splits, for as many as time allows."""

from bisect import bisect
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from woodlot.inspection.printing.abbreviation import short
from woodlot.inspection.printing.display import Block, printable
from woodlot.inspection.report.inputs import Inputs
from woodlot.inspection.trace.retraining import stretches_of
from woodlot.inspection.trace.splits.growth import growths_of
from woodlot.inspection.trace.splits.searches import TreeSearches, search_cost
from woodlot.inspection.trees.conditions import Conditions
from woodlot.inspection.trees.nodes import Place
from woodlot.model.trees import Trees
from woodlot.tuning.boosting_method import BoostingMethod

_LEAST_BUDGET, _MOST_BUDGET = 800, 3000
"""The limits of the page's budget, in the unit of `search_cost`."""
_MOST_FOR_ROOTS = 10_000
"""If all the trees' roots cost no more than this, each is explained even beyond the budget."""
_CELLS_FOR_A_UNIT = 100
"""The budget grows with the table, as the time of the report's other sections does."""
_CUTS_LIKE_A_FEATURE = 12
_MOST_REPLAYED = 1e9
"""The limit on training again, in the unit of `replay_cost`."""
_MOST_CUTS, _MOST_UNFOLDED = 300, 20
_FIRST_TREES_SHARE = 1 / 3


def split_tables(inputs: Inputs, trees: Sequence[int], is_small: bool) -> dict[int, Any]:
    """Return the accounts of some nodes of these trees, which ascend, or why a tree has none.

    The first tree has a large share of the budget. A tree's nodes are taken from the top down.
    """
    model, again = inputs.model, inputs.training
    n_cells = model.n_rows * len(model.fold_models[0].features)
    budget = min(_MOST_BUDGET, _LEAST_BUDGET + n_cells / _CELLS_FOR_A_UNIT)
    root_cost = search_cost(model, model.n_rows)
    if not again or inputs.is_additive or root_cost > _MOST_BUDGET:
        return {}
    stretches = []
    if isinstance(again.method, BoostingMethod):
        stretches = list(stretches_of(model, again.method, again.method.folds(again.data)[0]))
    growths, conditions = growths_of(again, stretches), Conditions(model)
    tables: dict[int, Any] = {}
    has_every_root = root_cost * len(trees) <= _MOST_FOR_ROOTS
    # Each of a blend's candidates is trained again from its own start.
    ends, replayed = [stretch.rounds.stop for stretch in stretches], dict[int, float]()
    for position, tree in enumerate(trees):
        searches = TreeSearches(model, growths, 0, tree, conditions, brief=True)
        costs = replayed | {bisect(ends, tree // model.trees_per_round): searches.replay_cost}
        is_spent = bool(tables) and budget < root_cost
        if (is_spent and not has_every_root) or sum(costs.values()) > _MOST_REPLAYED:
            continue
        replayed = costs
        share = max(1 / (len(trees) - position), 0 if position else _FIRST_TREES_SHARE)
        try:
            tables[tree], cost = _top_nodes(searches, budget * share, is_small and not is_spent)
        except ValueError as refusal:
            tables[tree], cost = str(refusal), 0
        budget -= cost
    return tables


def _top_nodes(
    searches: TreeSearches, budget: float, lists_all_cuts: bool
) -> tuple[list[dict[str, Any]], float]:
    """Return the accounts of the root and of as many more nodes as are afforded, and their cost."""
    model, growth, accounts, spent = searches.model, searches.growth(), [], 0.0
    for node in _level_by_level(model.fold_models[0].trees, searches.tree):
        search = searches.why(node, growth, _MOST_CUTS * lists_all_cuts)
        name = f"Node {node:,}: {short(search.path[-1]) if search.path else 'all rows'}"
        blocks: list[Any] = list(map(_plain_block, search._blocks(_MOST_UNFOLDED)))
        accounts.append({"node": node, "name": name, "blocks": blocks})
        if len(cuts := search.cuts[:_MOST_CUTS]) > _MOST_UNFOLDED:
            title = f"{'All' if len(cuts) == search.n_cuts else 'The best'} {len(cuts)} cuts"
            blocks.append({"title": title, "lines": _plain_block(search._grid(cuts))})
        spent += search_cost(model, search.total.n_rows) if search.best else 1
        spent += len(cuts) / _CUTS_LIKE_A_FEATURE
        if spent >= budget:
            break
    return sorted(accounts, key=lambda account: account["node"]), spent


def _level_by_level(trees: Trees, tree: int) -> Iterator[int]:
    """Yield the numbers of a tree's nodes, which count from 1 in preorder."""
    waiting = deque([Place.of_root(trees, tree)])
    while waiting:
        yield waiting[0].number
        waiting += waiting.popleft().children(trees, tree)


def _plain_block(block: Block) -> str | list[list[str]]:
    """Return a sentence, or a table's lines with its heading first. Figures get true minuses."""
    if isinstance(block, str):
        return printable(block)
    lines = [[cut, *(cell.replace("-", "−") for cell in cells)] for cut, *cells in block.rows]
    return [list(map(printable, line)) for line in [block.header, *lines]]
