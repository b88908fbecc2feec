"""The tasks: what a model predicts, and all that follows from that. Each has a file of its own."""

from woodlot.tasks.anomaly import ANOMALY
from woodlot.tasks.classification import CLASSIFICATION
from woodlot.tasks.distribution import DISTRIBUTION
from woodlot.tasks.effect import EFFECT
from woodlot.tasks.multilabel import MULTILABEL
from woodlot.tasks.multioutput import MULTIOUTPUT
from woodlot.tasks.quantiles import QUANTILES
from woodlot.tasks.ranking import RANKING
from woodlot.tasks.regression import REGRESSION
from woodlot.tasks.survival import SURVIVAL
from woodlot.tasks.task import TASKS, Task

__all__ = [
    "ANOMALY",
    "CLASSIFICATION",
    "DISTRIBUTION",
    "EFFECT",
    "MULTILABEL",
    "MULTIOUTPUT",
    "QUANTILES",
    "RANKING",
    "REGRESSION",
    "SURVIVAL",
    "TASKS",
    "Task",
]
