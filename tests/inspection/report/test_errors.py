import numpy as np
import polars as pl
import pytest
from inspection.report.pages import unpacked
from sklearn.metrics import confusion_matrix

import woodlot
from woodlot.dataset.arguments import FitArguments
from woodlot.inspection.report import write_report


def regions(seed, names=("north", "south", "east", "west"), n=1000):
    """A table in which only x matters, and twenty other columns do not."""
    random = np.random.default_rng(seed)
    X = pl.DataFrame(random.normal(size=(n, 21)), ["x", *(f"noise {k}" for k in range(20))])
    X = X.with_columns(region=random.choice(list(names), n), code=random.integers(0, 12, n))
    return X, 5 * X["x"].to_numpy() + random.normal(size=n)


@pytest.fixture(scope="module")
def tree():
    return woodlot.DecisionTreeRegressor(max_depth=4).fit(*regions(0, n=900))


@pytest.mark.parametrize(("column", "value"), [("region", "east"), ("code", 7)])
def test_a_hard_group_is_found_in_a_column_that_the_model_does_not_use(words, tree, column, value):
    X, y = regions(1)
    assert "No group stands out" in words(tree, X, y)
    is_reversed = (X[column] == value).to_numpy()
    y = np.where(is_reversed, -y, y)
    error = np.abs(y - tree.predict(X))[is_reversed].mean()
    text = words(tree, X, y)
    assert "It was given 23 columns and uses 1." in text
    assert f" {column} is {value} {is_reversed.sum()} {error:#.3g} " in text


def test_one_outlier_does_not_make_its_group_hard(words, tree):
    X, y = regions(1)
    y[17] = 1e4
    assert "No group stands out" in words(tree, X, y)


@pytest.mark.parametrize("n_outliers", [1, 30])
def test_outliers_elsewhere_do_not_hide_a_hard_group(words, tree, n_outliers):
    X, y = regions(1)
    is_east = (X["region"] == "east").to_numpy()
    y = np.where(is_east, -y, y)
    y[np.flatnonzero(~is_east)[:n_outliers]] = 1e5
    errors = np.abs(y - tree.predict(X))[is_east]
    text = words(tree, X, y)
    assert f"region is east {len(errors)} {errors.mean():#.3g} {np.median(errors):#.3g} " in text
    median = f"{np.median(np.abs(y - tree.predict(X))):#.3g}"
    assert f"Half of its errors are within {median}," in text
    assert f" {median} A few very large errors raise the average of all rows." in text
    assert ("A dot for each of 999 rows" in text) == (n_outliers == 1)


def test_errors_with_a_heavy_tail_make_no_group_hard(words, tree):
    X, _ = regions(1)
    y = tree.predict(X) + np.random.default_rng(0).standard_cauchy(len(X))
    assert "No group stands out" in words(tree, X, y)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_new_category_has_its_name_and_is_apart_from_missing_values(words, tree):
    X, y = regions(1, ["north", "south", "mars", "venus", "none"])
    X = X.with_columns(pl.col("region").replace("none", None))
    is_mars = (X["region"] == "mars").fill_null(False).to_numpy()
    groups, worst = words(tree, X, y + 30 * is_mars).split("Its worst errors")
    assert f"region is mars (new) {is_mars.sum()} " in groups
    assert "region is missing" not in groups
    assert worst.count("mars (new)") == 5


def test_rows_have_the_numbers_that_they_had_in_their_file(tree, path):
    X, y = regions(1, n=40)
    y[39] = 1e3
    write_report(tree, FitArguments(X, y), path, np.arange(11, 51))
    assert '<th scope="row">50</th><td>1,000' in path.read_text("utf-8")
    [stepper] = unpacked(path, "stepper")
    assert stepper["known"][0] == ["Row", [str(number) for number in range(11, 51)]]
    assert stepper["steps"][0]["rows"][1]["titles"][-1].startswith("Row 50:")


def test_of_many_classes_the_most_confused_pairs_are_counted_both_ways(words):
    letters = np.array(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    X = np.repeat(np.arange(26.0), np.arange(45, 19, -1))[:, None]
    y = letters[X[:, 0].astype(int)]
    model, truth = woodlot.DecisionTreeClassifier().fit(X, y), y.copy()
    for said, actual, n in [("Z", "Y", 9), ("Y", "Z", 4), ("W", "Q", 10), ("A", "B", 1)]:
        truth[np.flatnonzero(y == said)[:n]] = actual
    assert confusion_matrix(truth, model.predict(X))[24, 25] == 9
    text = words(model, X, truth)
    assert "hold 24 of its 24 mistakes" in text
    assert "Y Z 13 9 4 Q W 10 10 0 B A 1 1 0" in text
    assert "Truly Y" in text


def test_a_word_can_mark_a_hard_group(words):
    random = np.random.default_rng(0)
    said = random.choice(["stale", "fresh", "warm", "soft", "dry"], 400)
    X = pl.DataFrame({"review": [f"{word} loaf" for word in said]})
    model = woodlot.DecisionTreeRegressor(text_features=["review"]).fit(X, 1.0 * (said == "fresh"))
    text = words(model, X, (said == "fresh") + 9.0 * (said == "stale"))
    assert 'review contains "fresh" 1.00' in text
    assert f'review contains "stale" {np.sum(said == "stale")} 9.00' in text
