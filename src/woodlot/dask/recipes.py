"""Keeping a partition's values inside the task that uses them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
from dask.core import get, get_dependencies
from dask.highlevelgraph import HighLevelGraph
from distributed import futures_of


@dataclass(frozen=True, eq=False)
class Recipe:
    """The tasks that make one partition and no other."""

    graph: dict[Any, Any]
    key: Any


def as_recipes(partitions: Sequence[Any]) -> list[Any]:
    """Each delayed partition as a recipe, unless the scheduler must have a part in making it.

    What a recipe reads is never stored, spilled or sent to another worker.
    """
    graphs = {id(partition.dask): partition.dask for partition in partitions}
    whole = HighLevelGraph.merge(*graphs.values())
    if any(layer.annotations for layer in whole.layers.values()):
        return list(partitions)
    graph = whole.to_dict()
    owners: dict[Any, int] = {}
    needs_scheduler = set()
    for number, partition in enumerate(partitions):
        keys = [partition.key]
        while keys:
            key = keys.pop()
            if key in owners:
                if owners[key] != number:
                    needs_scheduler |= {owners[key], number}
                continue
            owners[key] = number
            task = graph.get(key)
            # A key outside the graph is a future's. A shuffle's tasks ask not to be fused.
            if task is None or futures_of(task) or getattr(task, "block_fusion", False):
                needs_scheduler.add(number)
            if task is not None:
                keys += getattr(task, "dependencies", None) or get_dependencies(graph, key)

    recipes = [Recipe({}, partition.key) for partition in partitions]
    for key, number in owners.items():
        if number not in needs_scheduler:
            recipes[number].graph[key] = graph[key]
    return [partitions[i] if i in needs_scheduler else own for i, own in enumerate(recipes)]


def applied(function: Callable[[Any], Any], partition: Any) -> Any:
    """The delayed function of a recipe's partition, or of a delayed one."""
    if isinstance(partition, Recipe):
        return dask.delayed(partial(_follow, partition, function), pure=False)()
    return dask.delayed(function, pure=False)(partition)


def _follow(recipe: Recipe, function: Callable[[Any], Any]) -> Any:
    return function(*get(recipe.graph, [recipe.key]))
