import numpy as np
import polars as pl
import pytest
from selenium.webdriver.support.select import Select

import woodlot

WHAT_IS_CUT = r"""
document.querySelectorAll("details").forEach((details) => (details.open = true));
dispatchEvent(new Event("resize"));
const cut = [];
for (const box of document.querySelectorAll("html, section, .fit")) {
  if (box.scrollWidth > box.clientWidth + 1) cut.push(box.innerText.slice(0, 50));
}
const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
const range = new Range();
while (texts.nextNode()) {
  for (const figure of texts.currentNode.data.matchAll(/(?<!\S)[−+]?\d[-\d.,]*\d%?/g)) {
    range.setStart(texts.currentNode, figure.index);
    range.setEnd(texts.currentNode, figure.index + figure[0].length);
    const tops = [...range.getClientRects()].filter((line) => line.width).map((line) => line.top);
    if (new Set(tops).size > 1) cut.push(figure[0]);
  }
}
return cut;
"""


def controls_and_views(page):
    controls = page.each("select, input", "element.value")
    return controls, page.each("#tree-view, #round-story, #threshold-story, #threshold-cost")


def test_the_controls_and_the_views_agree_after_back(opened, buyers, tmp_path):
    page = opened(*buyers)
    at_first = controls_and_views(page)
    Select(page.find("#tree-choice")).select_by_visible_text("Tree 7")
    Select(page.find("#threshold-class")).select_by_visible_text("No")
    page.slide("#round-slider", 4)
    page.slide("#threshold-slider", 0.2)
    page.type("#threshold-alarm-cost", 1)
    page.type("#threshold-miss-cost", 5)
    before = controls_and_views(page)
    assert all(a != b for a, b in zip(at_first[1], before[1], strict=True))
    # With this listener a browser loads the page afresh, as it does once its memory is short.
    page.run("addEventListener('unload', () => {}); window.isKept = true")
    (tmp_path / "other.html").write_text("<!doctype html><meta charset=utf-8><main></main>")
    page.open(tmp_path / "other.html")
    page.driver.back()
    page.wait_until_drawn()
    assert not page.run("return window.isKept")
    assert controls_and_views(page) == before


@pytest.mark.parametrize("task", ["amounts", "classes", "small table"])
def test_nothing_is_cut_on_a_narrow_screen(opened, shop, task):
    X, y = shop[0].with_columns(pl.col("price") * 1234567.891), shop[1].to_numpy() * 1e7
    X = X.rename({"price": "the_price_before_any_discount_in_the_local_currency"})
    model = woodlot.GradientBoostingRegressor(n_estimators=5, min_samples_leaf=2, n_folds=1)
    if task == "classes":
        model = woodlot.DecisionTreeClassifier(max_depth=4)
        y = np.array([f"a rather long class {k}" for k in np.argsort(np.argsort(y)) // 42])
    elif task == "small table":
        X, y = X[:12], y[:12]
    page = opened(model.fit(X, y), X, y)
    assert page.each(".chart:not(:has(svg))") == []
    for width in (390, 844):
        page.resize(width)
        assert page.run(WHAT_IS_CUT) == []


def test_a_users_text_stays_text_and_fits_a_narrow_screen(opened):
    names = ["</script><script>console.log(1)</script>", '"><img src=x>', "[bold]$x_$ $title"]
    X = pl.DataFrame({names[0]: names * 10, "w" * 300: np.arange(30)})
    y = pl.Series(names[1], names * 10)
    page = opened(woodlot.AdaBoostClassifier(n_estimators=3).fit(X, y), X, y)
    assert page.driver.title == page.text("h1") == f"Predicting {names[1]}"
    assert page.text("#round-tree .split b").startswith(names[0])
    for part in ("#what-drives-it", "#threshold-class", "#round-numbers"):
        assert all(name in page.each(part, "element.textContent")[0] for name in names)
    assert len(page.each("script, img")) == 1
    page.resize(340)
    assert page.run(WHAT_IS_CUT) == []


def test_a_menu_shows_each_of_several_targets(opened, shop):
    X, y = shop[0], pl.DataFrame({"sales": shop[1], "pence": shop[1] * -100})
    model = woodlot.DecisionTreeRegressor(max_depth=3).fit(X, y)
    page, totals = opened(model, X[:200], y[:200]), model.predict(X[:200]).sum(axis=0)
    for name, total in zip(y.columns, totals, strict=True):
        Select(page.find("#how-far-to-trust-it select")).select_by_visible_text(name)
        text = page.text("#how-far-to-trust-it").replace("−", "-")
        assert text.count("add up to") == text.count(f"add up to {total:,.0f},") == 1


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
    assert "Round 1 of" in page.text("#round-story")
    assert not {"nan", "NaN", "undefined", "null"} & set(
        page.each("main", "element.textContent")[0].split()
    )
