"""Keeping a partition's values inside the task that uses them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
from dask.core import get, get_dependencies
from dask.highlevelgraph import HighLevelGraph
from distributed import futures_of

from woodlot.dataset.arguments import FitArguments
from woodlot.dataset.pieces import Piece


@dataclass(frozen=True, eq=False)
class LocalGraph:
    """The tasks that make one partition and no other."""

    graph: dict[Any, Any]
    key: Any


def as_local_graphs(partitions: Sequence[Any]) -> list[Any]:
    """Return each delayed partition as a local graph, unless the scheduler must help make it.

    What a local graph reads is never stored, spilled or sent to another worker.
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

    local = [LocalGraph({}, partition.key) for partition in partitions]
    for key, number in owners.items():
        if number not in needs_scheduler:
            local[number].graph[key] = graph[key]
    return [partitions[i] if i in needs_scheduler else alone for i, alone in enumerate(local)]


def applied(task: Callable[[Piece], Any], partition: Any) -> Any:
    """Return the delayed task on a partition, which is a local graph or is delayed itself."""
    if isinstance(partition, LocalGraph):
        return dask.delayed(partial(_make_and_run, task, partition), pure=False)()
    return dask.delayed(partial(_run, task), pure=False)(partition)


def _make_and_run(task: Callable[[Piece], Any], partition: LocalGraph) -> Any:
    return _run(task, *get(partition.graph, [partition.key]))


def _run(task: Callable[[Piece], Any], given: FitArguments) -> Any:
    return task(Piece(given))
