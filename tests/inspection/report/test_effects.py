import re

import numpy as np
import polars as pl
from inspection.report.pages import unpacked

import woodlot
from woodlot.inspection.report.effects import pairs


def test_rare_categories_that_drive_the_target_are_charted(words):
    counts = [100] * 8 + [20] * 29 + [10] * 3
    shops = np.repeat(np.arange(40), counts)
    X, y = pl.DataFrame({"shop": [f"s{k}" for k in shops]}), 100.0 * (shops - 36).clip(0)
    text = words(woodlot.DecisionTreeRegressor().fit(X, y), X, y)
    assert "s39 300 s38 200 s37 100 " in text


def interacting():
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.integers(0, 3, (200, 3)), ["a", "b", "c"])
    return X, 100.0 * X["a"] * X["c"] + 100 * X["b"] + 100


def test_the_strongest_pairs_and_their_table_are_the_functions(words):
    X, y = interacting()
    model = woodlot.RandomForestRegressor(n_estimators=5, n_jobs=1).fit(X, y)
    text = words(model, X, y)
    strongest = woodlot.shap_values(model, X, interactions=True).strongest_pairs(1)[0]
    assert f"interaction values). a and c {strongest.strength:#.3g} " in text
    means = woodlot.partial_dependence(model, X, ("a", "c")).average
    lines = (f"{a} " + " ".join(f"{mean:.0f}" for mean in line) for a, line in enumerate(means))
    assert f"(across). Darker is higher. 0 1 2 {' '.join(lines)}" in text


def test_pairs_that_cannot_be_measured_are_left_out_with_the_reason(words, monkeypatch):
    X, y = interacting()
    stumps = woodlot.GradientBoostingRegressor(n_estimators=20, max_depth=1, n_folds=1).fit(X, y)
    assert "no column's effect depends on another" in words(stumps, X, y)
    assert "in a median of trees" in words(
        woodlot.AdaBoostRegressor(n_estimators=2).fit(X, y), X, y
    )
    monkeypatch.setattr(pairs, "_COST_LIMIT", 30 * 30)
    assert "too large to measure" in words(stumps, X, y)
    forest = woodlot.RandomForestRegressor(n_estimators=5, n_jobs=1).fit(X, y)
    assert "rows and 1 tree (SHAP" in words(forest, X, y)


def test_long_names_that_begin_alike_get_labels_that_differ(words, path):
    random, start = np.random.default_rng(0), "the answer to the question about " * 6
    X = pl.DataFrame(
        {
            start + end: [start + pet for pet in random.choice(["cats", "dogs"], 40)]
            for end in ("tea", "jam")
        }
    )
    first, second = (X[name].str.ends_with("cats").to_numpy() for name in X.columns)
    y = np.array([start + "yes", start + "nay"])[1 * (first & second)]
    text = words(woodlot.DecisionTreeClassifier().fit(X, y), X, y)
    [stepper], [trees] = unpacked(path, "stepper"), unpacked(path, "trees")
    for part in (text, str(stepper["known"] + stepper["targets"]), str(trees)):
        assert {"tea", "jam", "yes", "nay"} <= set(re.findall(r"\w+", part))
        # A label that ends in an ellipsis has lost what tells it from the other.
        assert not re.search(r"…(?![\w ]*(tea|jam|yes|nay|cats|dogs))", part)


def one_signal(strength):
    random = np.random.default_rng(0)
    X = pl.DataFrame(random.normal(size=(400, 4)), ["signal", "a", "b", "c"])
    return X, 100 + strength * X["signal"].to_numpy() + random.normal(size=400)


def test_noise_has_no_share_of_a_forests_importance_on_its_training_rows(words):
    X, y = one_signal(1)
    text = words(woodlot.RandomForestRegressor(30, n_jobs=1).fit(X, y), X, y)
    assert "It relies most on signal . signal 100% " in text
    assert "predicted out of bag" in text
    text = words(woodlot.ExtraTreesRegressor(5, n_jobs=1).fit(X, y), X, y)
    assert "a column that the model only memorised looks important" in text


def test_importance_is_doubted_where_no_column_helps(words):
    X, y = one_signal(0)
    assert "No column clearly helps" in words(woodlot.RandomForestRegressor(30).fit(X, y), X, y)


def test_an_outlying_target_does_not_decide_the_importance(words):
    X, y = one_signal(2)
    model = woodlot.RandomForestRegressor(10, n_jobs=1).fit(X[:250], y[:250])
    y[X[250:]["signal"].arg_min() + 250] *= 100
    text = words(model, X[250:], y[250:])
    assert "It relies most on signal" in text
    assert "That leaves out 1 row with an outlying target." in text
    assert "No column clearly helps" not in text
