import warnings

import pytest
from estimators.cases import CASES, CLASSIFIERS, REGRESSORS


@pytest.fixture
def weak_trees():
    """For a table on which AdaBoost may rightly say that its first tree is no use."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "AdaBoost's first tree")
        yield


@pytest.fixture(params=CASES, ids=str)
def case(request):
    return request.param


@pytest.fixture(params=CLASSIFIERS, ids=str)
def classifier(request):
    return request.param


@pytest.fixture(params=REGRESSORS, ids=str)
def regressor(request):
    return request.param
