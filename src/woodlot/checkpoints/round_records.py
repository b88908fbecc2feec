"""Rounds as a checkpoint's records: a line of JSON with their figures, and then their trees."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

from woodlot.algorithms.rounds import Round
from woodlot.backend.growing import trees_from_bytes, trees_to_bytes

_LEAVES_IN_A_RECORD = 20_000
"""A record ends at about this many leaves, so that writing needs little memory."""

Figures = tuple[float, float, float, float, float]


def figures_of(round_: Round) -> Figures:
    losses = round_.train_loss, round_.validation_loss, round_.validation_score
    return round_.weight, *losses, round_.left_out_loss


def to_records(rounds: Sequence[Round]) -> Iterator[bytes]:
    first, n_leaves = 0, 0
    for end, round_ in enumerate(rounds, 1):
        n_leaves += len(round_.trees) * round_.trees[0].n_leaves
        if n_leaves >= _LEAVES_IN_A_RECORD or end == len(rounds):
            yield _to_record(rounds[first:end])
            first, n_leaves = end, 0


def from_record(record: bytes) -> Iterator[Round]:
    line, _, tree_bytes = record.partition(b"\n")
    trees = iter(trees_from_bytes(tree_bytes))
    for candidate, number, n_trees, figures in json.loads(line):
        yield Round(number, list(islice(trees, n_trees)), *figures, candidate=candidate)  # type: ignore[misc]


def _to_record(rounds: Sequence[Round]) -> bytes:
    facts = [(r.candidate, r.number, len(r.trees), figures_of(r)) for r in rounds]
    line = json.dumps(facts, default=float).encode() + b"\n"
    return trees_to_bytes(line, [tree for round_ in rounds for tree in round_.trees])
