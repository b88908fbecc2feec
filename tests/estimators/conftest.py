import warnings

import pytest
from estimators.cases import CASES, CLASSIFIERS, REGRESSORS


@pytest.fixture
def weak_trees():
    """Allow AdaBoost's warning, for a table on which its first tree may rightly be of no use."""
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
