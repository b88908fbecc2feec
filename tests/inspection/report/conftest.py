import os
import re
from datetime import date, timedelta
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from inspection.report.browsers import PROGRAMS, Tab, find_programs, start

import woodlot


@pytest.fixture(scope="session", params=PROGRAMS)
def browser(request):
    programs = find_programs(request.param)
    if absent := [name for name, path in programs.items() if path is None]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{absent[0]} is not installed.")
    with start(request.param, *programs.values()) as driver:
        yield Tab(driver)


@pytest.fixture(autouse=True)
def few_split_tables(monkeypatch):
    """Keep each report quick, by having its stepper explain only a few nodes."""
    monkeypatch.setattr("woodlot.inspection.report.trees.split_tables._LEAST_BUDGET", 20)
    monkeypatch.setattr("woodlot.inspection.report.trees.split_tables._MOST_FOR_ROOTS", 0)


@pytest.fixture
def path(tmp_path):
    """The path to which `opened` and `words` write the report."""
    return tmp_path / "report.html"


@pytest.fixture
def opened(browser, path):
    """A function that opens a model's report. The test fails if the page complains or fetches."""
    browser.complaints.clear()
    browser.resize(1280)

    def open_report(model, X, y):
        woodlot.report(model, X, y, path)
        browser.open(path)
        return browser

    yield open_report
    assert browser.run("return performance.getEntriesByType('resource').length") == 0
    assert browser.complaints == []


@pytest.fixture
def words(path):
    """A function that returns the text of a model's report, without its markup."""

    def of(model, X, y, **options):
        woodlot.report(model, X, y, path, **options)
        main = re.search("<header>.*</main>", path.read_text("utf-8"), re.S)
        return " ".join(unescape(re.sub("<[^>]*>", " ", main[0])).split())

    return of


@pytest.fixture(scope="session")
def tax():
    table = pl.read_csv(Path(__file__).parents[3] / "examples" / "tax.csv")
    return table.drop("Evade"), table["Evade"]


@pytest.fixture(scope="session")
def shop():
    """A table of text, dates and missing values, with a target that is noisy only in the north."""
    random, n = np.random.default_rng(0), 500
    price, days = random.uniform(0, 10, n), random.integers(0, 300, n)
    region = random.choice(["north", "south", "east", "west"], n)
    X = pl.DataFrame(
        {
            "region": region,
            "price": pl.Series(np.where(random.random(n) < 0.02, np.nan, price), nan_to_null=True),
            "day": [date(2024, 1, 1) + timedelta(int(day)) for day in days],
        }
    )
    noise = random.normal(size=n) * np.where(region == "north", 10, 0.3)
    return X, pl.Series("sales", 5 * price + days / 30 + 6 * (region == "north") + noise)


@pytest.fixture(scope="session")
def buyers():
    """A forest, whose chances are often equal, and new rows of which about a tenth buy."""
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(1500, 3)), ["age", "income", "visits"])
    y = np.where(X["income"].to_numpy() + random.normal(size=1500) > 1.8, "Yes", "No")
    model = woodlot.RandomForestClassifier(n_estimators=10, n_jobs=1).fit(X[:300], y[:300])
    return model, X[300:], y[300:]
