import re
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

import woodlot
from woodlot.inspection.evaluate.learning_curve import some_rounds


@pytest.fixture(scope="module")
def forest(shop):
    X, y = shop
    return woodlot.RandomForestRegressor(n_estimators=10, n_jobs=1).fit(X[:300], y[:300])


def test_it_says_how_good_what_drives_and_where_it_errs_in_that_order(words, forest, shop):
    X, y = shop[0][300:], shop[1][300:].to_numpy()
    errors, mean = np.abs(y - forest.predict(X)), shop[1][:300].mean()
    north = (X["region"] == "north").to_numpy()
    text = words(forest, X, y)
    statements = [
        f"is off by {errors.mean():#.3g} on average",
        f"always predicts {mean:.1f}, is off by {np.abs(y - mean).mean():#.3g}.",
        "relies most on price",
        f"region is north {north.sum()} {errors[north].mean():#.3g}",
        f" {errors.argmax() + 1} {y[errors.argmax()]:.1f} ",
        "day Date 0%",
    ]
    positions = [text.index(statement) for statement in statements]
    assert positions == sorted(positions)


def test_a_classifiers_commonest_mistake_is_counted(words, tax):
    text = words(woodlot.AdaBoostClassifier(n_estimators=1).fit(*tax), *tax)
    assert "right for 70% of these rows (accuracy). The baseline, which always answers “No”" in text
    assert "answer “No” where the truth is “Yes” (3 rows)" in text
    assert "Truly No 7 0 Truly Yes 3 0" in text


def test_the_training_rows_are_known_even_from_a_saved_model(words, forest, shop, tmp_path):
    X, y = shop[0][:300], shop[1][:300]
    forest.save(tmp_path / "model.woodlot")
    loaded = woodlot.load(tmp_path / "model.woodlot")
    assert "These are the training rows" in words(loaded, X.select("day", "price", "region"), y)
    assert "These may be the training rows" in words(forest, X[::-1], y[::-1])
    assert "a fair test only if none" in words(forest, X[:100], y[:100])


def test_a_model_no_better_than_the_baseline_is_called_so(words, forest, shop):
    X, y = shop[0][300:], shop[1][300:]
    assert "no better than the baseline" not in words(forest, X, y)
    assert "no better than the baseline" in words(forest, X, y[::-1])


def test_a_quantile_model_is_evaluated_as_one(words, shop):
    model = woodlot.GradientBoostingRegressor(loss="quantile", quantile=0.9, n_estimators=20)
    share = np.mean(shop[1].to_numpy() <= model.fit(*shop).predict(shop[0]))
    assert f"a quantile, and {100 * share:.3g}% of rows are at or below" in words(model, *shop)


def test_a_long_table_and_deep_trees_are_sampled_and_the_page_says_so(words, tmp_path):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60_000, 2)), random.normal(size=60_000)
    model = woodlot.RandomForestRegressor(n_estimators=35, n_jobs=1).fit(X[:1000], y[:1000])
    text = words(model, X, y)
    assert "a sample of 50,000 of the 60,000 rows" in text
    assert "30 of the 35 trees" in text
    assert (tmp_path / "report.html").stat().st_size < 1e6
    row, actual = re.search(r"Row Actual Predicted x\d x\d ([\d,]+) (\S+)", text).groups()
    assert f"{y[int(row.replace(',', '')) - 1]:.2f}" == actual.replace("−", "-")


def test_the_chosen_rounds_run_from_first_to_last_within_the_limit():
    for n_rounds in [*range(1, 200), 2000, 10**6]:
        rounds = some_rounds(n_rounds, 30)
        assert (rounds[0], rounds[-1], len(set(rounds))) == (1, n_rounds, min(30, n_rounds))
        assert rounds == sorted(rounds)


def test_a_warning_about_the_rows_is_given_once(words, forest, shop):
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        words(forest, shop[0].with_columns(region=pl.lit("mars")), shop[1])
    assert ["region" in str(warning.message) for warning in given] == [True]


def test_bad_input_is_named_and_leaves_the_old_file(forest, shop, tmp_path):
    X, y = shop
    path = tmp_path / "report.html"
    path.write_text("old")
    for arguments, error, cause in [
        ((forest, X.drop("price"), y), ValueError, "price"),
        ((forest, X, y[:7]), ValueError, "7"),
        ((forest, X[:0], y[:0]), ValueError, "no rows"),
        ((woodlot.AdaBoostRegressor(), X, y), NotFittedError, "not fitted"),
        (("model.woodlot", X, y), TypeError, "Woodlot estimator"),
    ]:
        with pytest.raises(error, match=cause):
            woodlot.report(*arguments, path)
    assert path.read_text() == "old"
    with pytest.raises(FileNotFoundError, match="absent"):
        woodlot.report(forest, X, y, tmp_path / "absent" / "report.html")


def test_it_needs_no_extra(tmp_path):
    program = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("matplotlib", "pandas", "pyarrow"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
import woodlot
X, y = [[1], [2]], [1, 2]
woodlot.report(woodlot.DecisionTreeRegressor().fit(X, y), X, y, sys.argv[1])
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "report.html"], check=True)
    assert "How good it is" in (tmp_path / "report.html").read_text("utf-8")
