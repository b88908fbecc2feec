"""Random forests."""

from woodlot.estimators.bagging import ForestClassifier, ForestRegressor
from woodlot.estimators.constructors import with_parameters


@with_parameters
class RandomForestClassifier(ForestClassifier):
    """Trees grown on bootstrap draws, with a fresh choice of columns at each node, that vote."""


@with_parameters
class RandomForestRegressor(ForestRegressor):
    """The mean or the median of trees grown on bootstrap draws."""
