"""Extremely randomized trees."""

from woodlot.estimators.bagging import ForestClassifier, ForestRegressor
from woodlot.estimators.constructors import with_parameters


@with_parameters
class ExtraTreesClassifier(ForestClassifier):
    """Trees that try one random threshold in each of a node's columns, and that vote."""

    bootstrap: bool = False

    _splitter = "random"


@with_parameters
class ExtraTreesRegressor(ForestRegressor):
    """The mean or the median of trees that try one random threshold in each column."""

    bootstrap: bool = False

    _splitter = "random"
