"""Random forests, AdaBoost and gradient boosting for real tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from woodlot import dask as dask
    from woodlot import plot as plot
    from woodlot.backend.cuda.cards import DeviceError as DeviceError
    from woodlot.estimators.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from woodlot.estimators.adaboost import AdaBoostRegressor as AdaBoostRegressor
    from woodlot.estimators.boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from woodlot.estimators.boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from woodlot.estimators.causal import CausalForest as CausalForest
    from woodlot.estimators.extra_trees import ExtraTreesClassifier as ExtraTreesClassifier
    from woodlot.estimators.extra_trees import ExtraTreesRegressor as ExtraTreesRegressor
    from woodlot.estimators.forest import RandomForestClassifier as RandomForestClassifier
    from woodlot.estimators.forest import RandomForestRegressor as RandomForestRegressor
    from woodlot.estimators.isolation import IsolationForest as IsolationForest
    from woodlot.estimators.loading import load as load
    from woodlot.estimators.ranker import GradientBoostingRanker as GradientBoostingRanker
    from woodlot.estimators.survival import GradientBoostingSurvival as GradientBoostingSurvival
    from woodlot.estimators.tree import DecisionTreeClassifier as DecisionTreeClassifier
    from woodlot.estimators.tree import DecisionTreeRegressor as DecisionTreeRegressor
    from woodlot.inspection.description import describe as describe
    from woodlot.inspection.drift.comparison import drift as drift
    from woodlot.inspection.evaluate.comparison import compare as compare
    from woodlot.inspection.evaluate.evaluation import evaluate as evaluate
    from woodlot.inspection.evaluate.thresholds import thresholds as thresholds
    from woodlot.inspection.explain.dependence import partial_dependence as partial_dependence
    from woodlot.inspection.explain.explanation import explain as explain
    from woodlot.inspection.explain.importances import importance as importance
    from woodlot.inspection.explain.reasons import reasons as reasons
    from woodlot.inspection.explain.shapley import shap_values as shap_values
    from woodlot.inspection.report import report as report
    from woodlot.inspection.scorecard.building import scorecard as scorecard
    from woodlot.inspection.trace.tracing import trace as trace
    from woodlot.io.exporting import export as export
    from woodlot.io.importing import import_model as import_model
    from woodlot.io.tables import read_table as read_table

__version__ = "0.3.0"

# Each name is imported on first use, so that `woodlot --help` need not wait for scikit-learn.
_HOMES = {
    "AdaBoostClassifier": "estimators.adaboost",
    "AdaBoostRegressor": "estimators.adaboost",
    "CausalForest": "estimators.causal",
    "DecisionTreeClassifier": "estimators.tree",
    "DecisionTreeRegressor": "estimators.tree",
    "DeviceError": "backend.cuda.cards",
    "ExtraTreesClassifier": "estimators.extra_trees",
    "ExtraTreesRegressor": "estimators.extra_trees",
    "GradientBoostingClassifier": "estimators.boosting",
    "GradientBoostingRegressor": "estimators.boosting",
    "GradientBoostingRanker": "estimators.ranker",
    "GradientBoostingSurvival": "estimators.survival",
    "IsolationForest": "estimators.isolation",
    "RandomForestClassifier": "estimators.forest",
    "RandomForestRegressor": "estimators.forest",
    "compare": "inspection.evaluate.comparison",
    "describe": "inspection.description",
    "drift": "inspection.drift.comparison",
    "evaluate": "inspection.evaluate.evaluation",
    "explain": "inspection.explain.explanation",
    "export": "io.exporting",
    "import_model": "io.importing",
    "importance": "inspection.explain.importances",
    "load": "estimators.loading",
    "partial_dependence": "inspection.explain.dependence",
    "read_table": "io.tables",
    "reasons": "inspection.explain.reasons",
    "report": "inspection.report",
    "scorecard": "inspection.scorecard.building",
    "shap_values": "inspection.explain.shapley",
    "thresholds": "inspection.evaluate.thresholds",
    "trace": "inspection.trace.tracing",
}
__all__ = sorted(_HOMES)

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
