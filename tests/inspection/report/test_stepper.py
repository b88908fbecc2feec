import numpy as np
import polars as pl
import pytest
from inspection.report.pages import share, unpacked
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

import woodlot
from woodlot.inspection.report.trees import split_tables

ESTIMATORS = [
    woodlot.DecisionTreeClassifier(),
    woodlot.DecisionTreeRegressor(),
    woodlot.RandomForestClassifier(n_estimators=4),
    woodlot.RandomForestRegressor(n_estimators=4, aggregation="median"),
    woodlot.ExtraTreesClassifier(n_estimators=4),
    woodlot.AdaBoostClassifier(n_estimators=4, sampling="resample"),
    woodlot.AdaBoostRegressor(n_estimators=4),
    woodlot.GradientBoostingClassifier(n_estimators=4, preset="textbook"),
    woodlot.GradientBoostingRegressor(n_estimators=4, n_folds=2),
]


def bars(page):
    """Return the stepper's value for each row, as the bars' tooltips give it."""
    titles = page.each("#round-rows rect title", "element.textContent")
    pairs = (title.removeprefix("Row ").replace("−", "-").split(": ") for title in titles)
    return {int(row): float(value) for row, value in pairs}


def numbers(page):
    """Return the round's table, by row number and heading."""
    table = {}
    for part in range(len(page.each("#round-numbers table"))):
        header, *lines = page.rows(f"#round-numbers > :nth-child({part + 1})")
        for line in lines:
            table.setdefault(int(line[0]), {}).update(zip(header, line, strict=True))
    return table


@pytest.mark.parametrize("model", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_every_estimator_steps_on_its_own_rows_and_on_others(words, path, shop, model):
    X, y = shop[0][:70], shop[1][:70].to_numpy()
    if "Classifier" in type(model).__name__:
        y = np.array(["low", "middle", "high"])[np.digitize(y, [20, 40])]
    model.set_params(n_jobs=1).fit(X[:40], y[:40])
    for rows, is_training in ((slice(40), True), (slice(40, None), False)):
        text = words(model, X[rows], y[rows])
        assert ("These are the training rows" in text) == is_training
        assert ("rows given to this report" in text) != is_training
        [stepper], [trees] = unpacked(path, "stepper"), unpacked(path, "trees")
        assert len(stepper["steps"]) == getattr(model, "n_estimators", 1)
        assert ("0" in stepper["splits"]) == is_training
        known = stepper["known"] + stepper["targets"]
        for step in stepper["steps"]:
            for tree, figures in zip(step["trees"], step["numbers"], strict=True):
                assert str(tree) in trees
                assert {len(cells) for _, cells in known + figures} == {len(y[rows])}


def test_a_menu_of_targets_changes_the_actual_values_too(words, path, shop):
    X, y = shop[0][:12], pl.DataFrame({"sales": shop[1][:12], "lost": -shop[1][:12]})
    words(woodlot.GradientBoostingRegressor(preset="textbook", n_estimators=1).fit(X, y), X, y)
    [stepper] = unpacked(path, "stepper")
    assert [name for name, _ in stepper["targets"]] == ["sales (actual)", "lost (actual)"]
    sales, lost = (dict(figures)["Prediction"][0] for figures in stepper["steps"][0]["numbers"])
    assert (sales, lost) == (f"{y['sales'].mean():.4f}", f"−{y['sales'].mean():.4f}")


def test_the_keyboard_steps_through_the_worked_examples_adaboost(opened, tax):
    page = opened(woodlot.AdaBoostClassifier(n_estimators=50).fit(*tax), *tax)
    assert numbers(page)[5] == {
        "Row": "5",
        "Income": "95",
        "Marital": "Divorced",
        "Refund": "No",
        "Evade (actual)": "Yes",
        "Weight": "0.1000",
        "Leaf": "1",
        "Tree's answer": "No",
        "Wrong": "yes",
        "Before scaling": "0.1528",
        "New weight": "0.1667",
    }
    for question, error, say, wrong, weights in [
        ("Income ≤ 97.5?", "0.2143", "0.6496", [3, 6, 9], ["0.0455", "0.1667", "0.1061"]),
        ("Income ≤ 80?", "0.1818", "0.7520", [1, 2, 4, 7], ["0.1250", "0.1019", "0.0648"]),
        ("Income ≤ 97.5?", "0.1944", "0.7107", [5, 8, 10], ["0.0776", "0.0632", "0.1667"]),
    ]:
        page.find("#round-slider").send_keys(Keys.ARROW_RIGHT)
        table = numbers(page)
        assert page.text("#round-tree .split b") == question
        assert f"{error}, for a say of {say}" in page.text("#round-story")
        assert [row for row in table if table[row]["Wrong"] == "yes"] == wrong
        assert [table[row]["New weight"] for row in (1, 3, 5)] == weights
        drawn = bars(page)
        assert [drawn[row] for row in (1, 3, 5)] == pytest.approx(np.float64(weights), abs=6e-4)
    orange = page.each("#round-rows rect.other title", "element.textContent")
    assert [title.split(":")[0] for title in orange] == ["Row 5", "Row 8", "Row 10"]
    page.press(Keys.END)
    page.find("#round-next").send_keys(Keys.ENTER)
    page.find("#round-previous").send_keys(Keys.ENTER)
    assert page.text("#round-story").startswith("Round 49 of 50.")


def test_the_worked_examples_boosting_has_its_table(opened, tax):
    model = woodlot.GradientBoostingClassifier(
        preset="textbook", n_estimators=2, max_leaf_nodes=3, learning_rate=0.4
    )
    page = opened(model.fit(*tax), *tax)
    page.find("#round-next").click()
    table, headings = (
        numbers(page),
        ["Residual (r)", "Leaf's value (γ)", "New log-odds", "New chance"],
    )
    assert [table[1][name] for name in headings] == ["−0.1949", "−1.2420", "−1.9155", "0.1284"]
    assert [table[5][name] for name in headings] == ["0.3808", "1.6151", "1.1321", "0.7562"]


def test_residuals_of_other_rows_follow_the_staged_predictions(opened, shop):
    X, y = shop
    model = woodlot.GradientBoostingRegressor(n_estimators=50, n_jobs=1).fit(X[:300], y[:300])
    page = opened(model, X[300:], y[300:])
    assert "30 of the 50 rounds" in page.text("#how-it-learnt")
    page.slide("#round-slider", 25)
    number = int(page.text("#round-story").split()[1])
    residuals = y[300:].to_numpy() - list(model.staged_predict(X[300:]))[number - 1]
    shown = bars(page)
    assert len(shown) == 40
    assert shown == pytest.approx({row: residuals[row - 1] for row in shown}, rel=6e-3)
    assert f"RMSE is now {np.sqrt(np.mean(residuals**2)):#.3g}," in page.text("#round-story")


def test_a_forests_bars_are_its_draws_and_its_error_is_out_of_bag(opened, tax):
    model = woodlot.RandomForestClassifier(n_estimators=20, oob_score=True).fit(*tax)
    page = opened(model, *tax)
    page.slide("#round-slider", 19)
    draws = woodlot.trace(model, *tax, rounds=[20]).rounds[0].columns["draws"].tolist()
    assert list(bars(page).values()) == draws
    assert [int(line["Times drawn"]) for line in numbers(page).values()] == draws
    assert f"wrong is now {1 - model.oob_score_:.0%}," in page.text("#round-story")
    page.slide("#round-slider", 0)
    n_left_out = list(bars(page).values()).count(0)
    assert f"counts the {n_left_out} of 10 rows that a tree has left out" in page.text(
        "#round-story"
    )
    assert page.text("#round-tree .split small") == "100% of draws"


def test_every_round_of_a_small_model_explains_its_root(words, path, tax, monkeypatch):
    monkeypatch.setattr(split_tables, "_MOST_FOR_ROOTS", 100)
    text = words(woodlot.RandomForestClassifier(n_estimators=12, n_jobs=1).fit(*tax), *tax)
    accounts = unpacked(path, "stepper")[0]["splits"]
    assert [accounts[str(tree)][0]["node"] for tree in range(12)] == [1] * 12
    assert "less the weighted mean of the two sides' impurities." in text


def test_a_blend_lists_its_recipes_and_steps_through_each(words, path, shop):
    X, y = shop[0][:150], shop[1][:150]
    model = woodlot.GradientBoostingRegressor(n_folds=2, n_jobs=1).fit(X, y)
    text, candidates = words(model, X, y), woodlot.describe(model).candidates
    assert len(candidates) > 1
    assert "Recipe RMSE (out of fold) Share Rounds RMSE here" in text
    assert all(f"{c.name} {c.loss**0.5:#.4g}" in text for c in candidates)
    stories = [step["story"] for step in unpacked(path, "stepper")[0]["steps"]]
    named = dict.fromkeys(story.split("“")[1].split("”")[0] for story in stories)
    assert list(named) == [c.name for c in candidates if c.n_rounds]
    _, whole, *curves = unpacked(path, "stepper")[0]["loss"]["marks"]
    assert whole["y"] == pytest.approx([woodlot.evaluate(model, X, y).metrics["rmse"]] * 2)
    for c, curve in zip((c for c in candidates if c.weight), curves, strict=True):
        assert f"{c.loss**0.5:#.4g} {share(c.weight)} {c.n_rounds:,} {curve['y'][-1]:#.3g} " in text
    assert f"own RMSE is now {curves[-1]['y'][-1]:#.3g}," in stories[-1]
    assert f"linear model {candidates[1].loss ** 0.5:#.4g} as a start" in text


def test_three_classes_are_shown_one_at_a_time_in_tables_under_the_rounds_number(
    opened, monkeypatch
):
    monkeypatch.setattr(split_tables, "_LEAST_BUDGET", 100)
    names = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(15, 4)).round(1), names)
    y = np.array(["Adelie", "Chinstrap", "Gentoo"] * 5)
    model = woodlot.GradientBoostingClassifier(preset="textbook", n_estimators=2, max_depth=2)
    page = opened(model.fit(X, y), X, y)
    second = woodlot.trace(model, X, y, rounds=[2]).rounds[0].to_frame()
    assert len(page.each("#round-numbers table")) == 1
    page.resize(380)
    page.run("document.querySelector('#round-tree').scrollIntoView()")
    page.find("#round-next").click()
    assert page.text("#round-title") == "Round 2 of 2"
    assert 0 <= page.each("#round-title", "element.getBoundingClientRect().top")[0] < 100
    [width] = page.each("#round-output", "element.offsetWidth")
    page.run("document.querySelector('#round-output').style.flexShrink = 0")
    assert page.each("#round-output", "element.offsetWidth") == [width]
    for label in model.classes_:
        Select(page.find("#round-output")).select_by_visible_text(label)
        assert page.each("#how-it-learnt .stacked") == []
        assert page.text("#round-splits").startswith(f"In round 2's tree for class {label}, node 1")
        table, expected = numbers(page).values(), second.filter(pl.col("class") == label)
        assert [int(line["Leaf"]) for line in table] == expected["leaf"].to_list()
        in_table = {line["Leaf"]: line["Leaf's value (γ)"] for line in table}
        for leaf in page.each("#round-tree .leaf"):
            value, _, number, *_ = leaf.replace("−", "-").split()
            gamma = float(in_table.pop(number.rstrip(",")).replace("−", "-"))
            assert float(value) == pytest.approx(gamma, rel=6e-3)
        assert not in_table
        assert page.text("#round-tree .split b") == page.text("#round-splits .chosen th") + "?"


def test_a_node_chosen_in_the_menu_or_the_tree_lists_every_cut(opened, tax):
    page = opened(woodlot.DecisionTreeClassifier().fit(*tax), *tax)
    assert "Its Gini impurity is 0.4200." in page.text("#round-splits")
    lines = page.rows("#round-splits tbody")
    assert len(lines) == 13
    assert "|".join(lines[5]) == "Income ≤ 97.5|3, 3|0.5000|4, 0|0.0000|0.3000|0.1200|chosen"
    Select(page.find("#round-node")).select_by_visible_text("Node 2: Income ≤ 97.5")
    assert page.text("#round-tree .current b") == page.text("#round-splits .chosen th") + "?"
    assert page.text("#round-splits .chosen th") == "Income ≤ 80"
    page.find("#round-tree .leaf").click()
    assert page.text("#round-splits").startswith("Node 3 (Income ≤ 97.5 → Income ≤ 80) has 3 rows")


def test_a_page_out_of_budget_has_the_top_nodes_and_says_where_the_rest_are(
    opened, path, shop, monkeypatch
):
    monkeypatch.setattr(split_tables, "_LEAST_BUDGET", 34)
    X, y = shop[0][:200], shop[1][:200]
    model = woodlot.RandomForestRegressor(n_estimators=3, max_depth=3, max_features=1, n_jobs=1)
    page = opened(model.fit(X, y), X, y)
    accounts = unpacked(path, "stepper")[0]["splits"]
    assert all(1 <= len(accounts[tree]) < 7 for tree in "012")
    [drawn] = woodlot.trace(model, X, y, rounds=1).rounds[0].trees[0].root.offered
    assert page.text("#round-splits").endswith(f"The node drew 1 of 3: {drawn}.")
    page.find("#round-tree .leaf").click()
    assert "is left out" in page.text("#round-splits")
