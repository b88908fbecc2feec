from pathlib import Path

import polars as pl
import pytest
from matplotlib import pyplot

import woodlot

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def _without_a_window():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def tax():
    table = pl.read_csv(EXAMPLES / "tax.csv")
    return table.drop("Evade"), table["Evade"]


@pytest.fixture(scope="session")
def penguins():
    return woodlot.read_table(EXAMPLES / "penguins.csv").drop_nulls()


def fitted(estimator, table, target):
    X, y = table.drop(target), table[target]
    return estimator.set_params(n_jobs=1).fit(X[::2], y[::2]), X[1::2], y[1::2]


@pytest.fixture(scope="session")
def two_classes(penguins):
    estimator = woodlot.GradientBoostingClassifier(preset="textbook", n_estimators=20)
    return fitted(estimator, penguins, "sex")


@pytest.fixture(scope="session")
def three_classes(penguins):
    return fitted(woodlot.RandomForestClassifier(n_estimators=15), penguins, "island")


@pytest.fixture(scope="session")
def numbers(penguins):
    estimator = woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=20)
    return fitted(estimator, penguins, "body_mass_g")
