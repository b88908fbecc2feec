"""Putting the rows of each query in order."""

from dataclasses import dataclass

from woodlot.arrays import Floats
from woodlot.metrics.ranking import ranking_metrics
from woodlot.tasks.task import Task
from woodlot.tasks.truth import Figures, Truth
from woodlot.tasks.wording import Headline, Wording


@dataclass(frozen=True)
class Ranking(Task):
    name = "ranking"
    objective = "lambdarank"
    needs = ("groups",)
    has_non_negative_y = True
    predicts_order = True
    has_queries = True
    wording = Wording(
        aim="It ranks each query's rows by {target}.",
        headline=Headline("ndcg", "earns", "of what the best order would (NDCG@10)", "earns"),
        importance="fall in NDCG@10",
        report_title="Ranking by {target}",
        prediction="score",
        unnamed_target="their relevance",
        y_value="relevance",
        group="query",
        in_groups="Its training rows were in queries, {}.",
        baseline="The baseline puts each query's rows in a random order.",
        report_baseline="puts each query's rows in a random order",
        training_loss="1 − NDCG@10",
        plots="learning_curve, or woodlot.evaluate",
    )

    def pace(self, n_classes: int) -> tuple[float, int]:
        return 2, 150  # NDCG improves in rare jumps.

    def metrics(self, truth: Truth, predictions: Floats) -> Figures:
        assert truth.groups is not None
        return Figures(ranking_metrics(truth.y, predictions[:, 0], truth.groups, truth.weights))


RANKING = Ranking()
