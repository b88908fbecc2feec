"""Putting the rows of each query in order."""

from __future__ import annotations

from dataclasses import dataclass

from woodlot.tasks.task import Task


@dataclass(frozen=True)
class Ranking(Task):
    name = "ranking"
    objective = "lambdarank"
    predicts_order = True
    has_queries = True
    group_noun = "query"

    def pace(self, n_classes: int) -> tuple[float, int]:
        return 2, 150  # NDCG improves in rare jumps.


RANKING = Ranking()
