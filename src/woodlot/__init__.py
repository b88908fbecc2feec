"""Random forests, AdaBoost and gradient boosting for real tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from woodlot import dask as dask
    from woodlot import plot as plot
    from woodlot.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
    from woodlot.estimators.boosting import GradientBoostingClassifier, GradientBoostingRegressor
    from woodlot.estimators.extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
    from woodlot.estimators.forest import RandomForestClassifier, RandomForestRegressor
    from woodlot.estimators.loading import load
    from woodlot.estimators.ranker import GradientBoostingRanker
    from woodlot.estimators.survival import GradientBoostingSurvival
    from woodlot.estimators.tree import DecisionTreeClassifier, DecisionTreeRegressor
    from woodlot.inspection.description import describe
    from woodlot.inspection.evaluate.comparison import compare
    from woodlot.inspection.evaluate.evaluation import evaluate
    from woodlot.inspection.evaluate.thresholds import thresholds
    from woodlot.inspection.explain.dependence import partial_dependence
    from woodlot.inspection.explain.explanation import explain
    from woodlot.inspection.explain.importances import importance
    from woodlot.inspection.explain.shapley import shap_values
    from woodlot.inspection.report import report
    from woodlot.inspection.trace.tracing import trace
    from woodlot.io.exporting import export
    from woodlot.io.importing import import_model
    from woodlot.io.tables import read_table

__version__ = "0.3.0"

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRanker",
    "GradientBoostingRegressor",
    "GradientBoostingSurvival",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "compare",
    "describe",
    "evaluate",
    "explain",
    "export",
    "import_model",
    "importance",
    "load",
    "partial_dependence",
    "read_table",
    "report",
    "shap_values",
    "thresholds",
    "trace",
]

# Each name is imported on first use, so that `woodlot --help` need not wait for scikit-learn.
_HOMES = {
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostRegressor": "estimators.adaboost",
    "DecisionTreeClassifier": "estimators.tree",
    "DecisionTreeRegressor": "estimators.tree",
    "ExtraTreesClassifier": "estimators.extra_trees",
    "ExtraTreesRegressor": "estimators.extra_trees",
    "GradientBoostingClassifier": "estimators.boosting",
    "GradientBoostingRegressor": "estimators.boosting",
    "GradientBoostingRanker": "estimators.ranker",
    "GradientBoostingSurvival": "estimators.survival",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "compare": "inspection.evaluate.comparison",
    "describe": "inspection.description",
    "evaluate": "inspection.evaluate.evaluation",
    "explain": "inspection.explain.explanation",
    "export": "io.exporting",
    "import_model": "io.importing",
    "importance": "inspection.explain.importances",
    "load": "estimators.loading",
    "partial_dependence": "inspection.explain.dependence",
    "read_table": "io.tables",
    "report": "inspection.report",
    "shap_values": "inspection.explain.shapley",
    "thresholds": "inspection.evaluate.thresholds",
    "trace": "inspection.trace.tracing",
}

# Hidden from type checkers, which would take it to mean that every name exists.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("dask", "plot"):
            return import_module(f"woodlot.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'woodlot' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"woodlot.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    # `help` reads every name here, and `dask` and `plot` raise without their extras.
    return [*__all__, "__version__"]
