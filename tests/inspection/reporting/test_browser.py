import numpy as np
import polars as pl
import pytest

import woodlot

ESTIMATORS = [
    woodlot.DecisionTreeClassifier(),
    woodlot.DecisionTreeRegressor(),
    woodlot.RandomForestClassifier(n_estimators=4),
    woodlot.RandomForestRegressor(n_estimators=4, aggregation="median"),
    woodlot.AdaBoostClassifier(n_estimators=4, sampling="resample"),
    woodlot.AdaBoostRegressor(n_estimators=4),
    woodlot.GradientBoostingClassifier(n_estimators=4, preset="textbook"),
    woodlot.GradientBoostingRegressor(n_estimators=4, n_folds=2),
]


def bars(page):
    """The stepper's value for each row, as the bars' tooltips give it."""
    titles = page.locator("#round-rows rect title").all_text_contents()
    pairs = (title.removeprefix("Row ").replace("−", "-").split(": ") for title in titles)
    return {int(row): float(value) for row, value in pairs}


def views(page):
    return [page.inner_html(f"#round-{part}") for part in ("story", "tree", "rows", "loss")]


@pytest.mark.parametrize("model", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_every_estimator_steps_on_its_own_rows_and_on_others(opened, shop, model):
    X, y = shop
    if "Classifier" in type(model).__name__:
        y = pl.Series(np.array(["low", "middle", "high"])[np.digitize(y, [20, 40])])
    model.set_params(n_jobs=1).fit(X[:300], y[:300])
    for rows, is_training in ((slice(300), True), (slice(300, None), False)):
        page = opened(model, X[rows], y[rows])
        assert ("scores flatter" in page.inner_text("#how-good-it-is")) == is_training
        assert ("rows given to this report" in page.inner_text("#how-it-learnt")) != is_training
        assert page.locator(".chart:not(:has(svg))").count() == 0
        first = views(page)
        page.dispatch_event("#round-next", "click")
        has_rounds = "Tree" not in type(model).__name__
        assert [a != b for a, b in zip(first, views(page), strict=True)] == [has_rounds] * 4
        page.dispatch_event("#round-previous", "click")
        assert views(page) == first


def test_the_keyboard_steps_through_the_worked_examples_adaboost(opened, tax):
    page = opened(woodlot.AdaBoostClassifier(n_estimators=6).fit(*tax), *tax)
    page.focus("#round-slider")
    for key, question, say, weights in [
        ("ArrowRight", "Income ≤ 97.5?", "0.6496", [0.0455, 0.1667, 0.1061]),
        ("ArrowRight", "Income ≤ 80?", "0.7520", [0.1250, 0.1019, 0.0648]),
        ("End", "Income ≤ 80?", "0.7202", [0.1250, 0.1031, 0.0636]),
    ]:
        page.keyboard.press(key)
        assert page.inner_text("#round-tree .split b") == question
        assert f"say of {say}" in page.inner_text("#round-story")
        assert [bars(page)[row] for row in (1, 3, 5)] == pytest.approx(weights, abs=6e-4)
    wrong = page.locator("#round-rows rect.other title").all_text_contents()
    assert [title.split(":")[0] for title in wrong] == ["Row 1", "Row 2", "Row 4", "Row 7"]
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    assert page.inner_text("#round-story").startswith("Round 5 of 6.")


def test_residuals_of_other_rows_follow_the_staged_predictions(opened, shop):
    X, y = shop
    model = woodlot.GradientBoostingRegressor(n_estimators=50, n_jobs=1).fit(X[:300], y[:300])
    page = opened(model, X[300:], y[300:])
    assert "30 of the 50 rounds" in page.inner_text("#how-it-learnt")
    page.fill("#round-slider", "25")
    number = int(page.inner_text("#round-story").split()[1])
    residuals = y[300:].to_numpy() - list(model.staged_predict(X[300:]))[number - 1]
    shown = bars(page)
    assert len(shown) == 40
    assert shown == pytest.approx({row: residuals[row - 1] for row in shown}, rel=6e-3)
    assert f"RMSE is now {np.sqrt(np.mean(residuals**2)):#.3g}," in page.inner_text("#round-story")


def test_a_forests_bars_are_its_draws_and_its_error_is_out_of_bag(opened, tax):
    model = woodlot.RandomForestClassifier(n_estimators=20, oob_score=True).fit(*tax)
    page = opened(model, *tax)
    page.fill("#round-slider", "19")
    draws = woodlot.trace(model, *tax, rounds=[20]).rounds[0].columns["draws"]
    assert list(bars(page).values()) == draws.tolist()
    assert f"wrong is now {1 - model.oob_score_:.0%}," in page.inner_text("#round-story")


def test_the_viewer_goes_down_a_deep_tree_and_back_by_keyboard(opened):
    X = np.arange(256.0)[:, None]
    page = opened(woodlot.DecisionTreeRegressor().fit(X, X[:, 0]), X, X[:, 0])
    page.locator("#tree-view button").nth(1).press("Enter")
    assert page.inner_text("#tree-path") == (
        "The way here: x0 ≤ 127.5? Yes. x0 ≤ 63.5? Yes. x0 ≤ 31.5? No."
    )
    assert page.locator("#tree-view b").first.inner_text() == "x0 ≤ 47.5?"
    page.keyboard.press("Enter")
    assert page.locator("#tree-view b").first.inner_text() == "x0 ≤ 127.5?"


def test_a_users_text_stays_text_and_fits_a_narrow_screen(opened):
    names = ["</script><script>console.log(1)</script>", '"><img src=x>', "[bold]$x_$ $title"]
    X = pl.DataFrame({names[0]: names * 20, "w" * 300: np.arange(60)})
    y = pl.Series(names[1], names * 20)
    page = opened(woodlot.AdaBoostClassifier(n_estimators=3).fit(X, y), X, y)
    assert page.title() == page.inner_text("h1") == f"Predicting {names[1]}"
    assert page.inner_text("#round-tree .split b").startswith(names[0])
    assert all(name in page.inner_text("#what-drives-it") for name in names)
    assert page.locator("script, img").count() == 1
    page.set_viewport_size({"width": 340, "height": 700})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 340", timeout=5000)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (woodlot.GradientBoostingRegressor(n_estimators=2), [[1.0]], [5.0]),
        (woodlot.RandomForestClassifier(n_estimators=2), [[1.0]], ["only"]),
        (woodlot.DecisionTreeRegressor(), [[-np.inf], [0], [np.inf], [None]], [1e-9, 0, 3e-9, 0]),
        (
            woodlot.AdaBoostRegressor(n_estimators=2),
            [[1e18], [2e18], [3e18]],
            [1e12, 1e12 + 1, 1e12],
        ),
    ],
)
def test_a_degenerate_table_still_draws(opened, model, X, y):
    page = opened(model.fit(X, y), X, y)
    assert "Round 1 of" in page.inner_text("#round-story")
    assert not {"nan", "NaN", "undefined", "null"} & set(page.text_content("main").split())
