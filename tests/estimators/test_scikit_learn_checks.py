"""scikit-learn's own checks of an estimator."""

from estimators.cases import CASES
from sklearn.utils.estimator_checks import parametrize_with_checks

FEW_TREES = {
    "DecisionTree": {},
    "RandomForest": {"n_estimators": 5},
    "AdaBoost": {"n_estimators": 5},
    "GradientBoosting": {"n_estimators": 10, "learning_rate": 0.3},
}


def excused(estimator):
    """scikit-learn excuses its own classes of these names from the same two checks."""
    if not type(estimator).__name__.startswith(("RandomForest", "GradientBoosting")):
        return {}
    reason = "Draws and limits count rows, so a weight of 2 is not the same as a repeated row."
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@parametrize_with_checks(
    [case.default(**FEW_TREES[case.family]) for case in CASES], expected_failed_checks=excused
)
def test_check(estimator, check):
    check(estimator)
