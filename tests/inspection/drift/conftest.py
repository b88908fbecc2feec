import pytest
from inspection.drift.shops import shops

import woodlot


@pytest.fixture(scope="session")
def model():
    X, y = shops(3000, seed=0)
    return woodlot.GradientBoostingRegressor(n_estimators=40, text_features=["note"]).fit(X, y)


@pytest.fixture
def rows():
    return shops(500, seed=1)[0]
