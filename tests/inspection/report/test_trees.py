import re

import numpy as np
import polars as pl
import pytest
from inspection.report.pages import unpacked
from selenium.webdriver import Keys

import woodlot
from woodlot.inspection.report.page import frame
from woodlot.inspection.report.trees import viewer

EVERY_LEAF = """
const host = document.querySelector(arguments[0]);
const leaves = [];
function visit() {
  for (const leaf of host.querySelectorAll(".leaf")) {
    leaves.push([leaf.lastChild.textContent, leaf.firstChild.textContent]);
  }
  for (let i = 0; i < host.querySelectorAll(".more").length; i++) {
    host.querySelectorAll(".more")[i].click();
    visit();
    host.querySelector(".up").click();
  }
}
visit();
return leaves;
"""


@pytest.mark.parametrize("host", ["#tree-view", "#round-tree"])
def test_every_leaf_can_be_reached(opened, shop, host):
    X, y = shop[0][:120], shop[1][:120]
    model = woodlot.DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() > 6
    leaves = opened(model, X, y).run(EVERY_LEAF, host)
    found = {
        int(re.search(r"\d+", name)[0]): float(text.replace("−", "-")) for name, text in leaves
    }
    assert len(leaves) == model.get_n_leaves()
    assert found == pytest.approx(dict(zip(model.apply(X) + 1, y, strict=True)), abs=0.05)


def test_the_viewer_goes_down_a_deep_tree_and_back_by_keyboard(opened):
    X = np.arange(256.0)[:, None]
    page = opened(woodlot.DecisionTreeRegressor().fit(X, X[:, 0]), X, X[:, 0])
    page.find("#tree-view .more").send_keys(Keys.TAB)
    page.press(Keys.ENTER)
    assert page.text("#tree-view .path") == (
        "The way here: x0 ≤ 127.5? Yes. x0 ≤ 63.5? Yes. x0 ≤ 31.5? No."
    )
    assert page.text("#tree-view b") == "x0 ≤ 47.5?"
    page.press(Keys.ENTER)
    assert page.text("#tree-view b") == "x0 ≤ 127.5?"


def test_a_question_opens_to_name_all_its_categories(opened):
    model = woodlot.DecisionTreeRegressor()
    towns = np.arange(1200) % 60
    X, y = pl.DataFrame({"town": [f"t{town}" for town in towns]}), 100.0 * (towns % 2)
    page = opened(model.fit(X, y), X, y)
    assert re.match(r"town (not )?in \{.* more\}", page.text("#tree-view b"))
    page.find("#tree-view summary").click()
    named = set(page.text("#tree-view details p").split(", "))
    assert named in [{f"t{town}" for town in range(first, 60, 2)} for first in (0, 1)]
    page.find("#how-it-read-each-column tbody summary").click()
    assert "t58" in page.text("#how-it-read-each-column")


def test_no_categories_are_hidden_behind_a_target_encoding(words, path):
    random = np.random.default_rng(0)
    towns = random.integers(0, 60, 1500)
    X, y = pl.DataFrame({"town": [f"t{n}" for n in towns]}), random.normal(size=60)[towns]
    model = woodlot.GradientBoostingRegressor(n_estimators=5, n_folds=2).fit(X, y)
    assert "mean target" in words(model, X, y)
    for tree in unpacked(path, "trees")[0].values():
        for kind, text, names in zip(tree["kinds"], tree["texts"], tree["categories"], strict=True):
            assert kind != "split" or re.match(r"town (is|in|not in) ", text)
            assert bool(names) == ("more}" in text)


def test_a_question_about_a_word_has_the_texts_with_it_on_its_yes_side(opened):
    X = pl.DataFrame(
        {"review": [f"the bread was {word} today" for word in ["stale", "good", "fine"] * 20]}
    )
    y = np.array(["bad", "great", "great"] * 20)
    page = opened(woodlot.DecisionTreeClassifier(text_features=["review"]).fit(X, y), X, y)
    question, yes, no = page.each("#tree-view b")
    assert re.fullmatch(r'review contains ".*stale.*"\?', question)
    assert (yes, no) == ("bad", "great")


def test_a_tree_is_whole_or_the_page_says_why_not(opened, shop, monkeypatch):
    model = woodlot.RandomForestRegressor(n_estimators=3, n_jobs=1).fit(*shop)
    monkeypatch.setattr(viewer, "_COST_LIMIT", 100)
    page = opened(model, *shop)
    assert "holds 1 of the 3 trees, each with all its leaves" in page.text("#inside-the-trees")
    page.slide("#round-slider", 1)
    assert page.text("#round-tree").startswith("It is left out")
    monkeypatch.setattr(viewer, "_COST_LIMIT_OF_THE_FIRST", 50)
    page = opened(model, *shop)
    assert "only its first 3 levels" in page.text("#inside-the-trees")
    assert page.text("#tree-view .cut b").endswith("leaves below, left out")


def test_the_trees_take_only_the_room_that_the_file_has_left(words, path, shop, monkeypatch):
    model = woodlot.RandomForestRegressor(n_estimators=10, n_jobs=1).fit(*shop)
    assert "holds every tree" in words(model, *shop)
    most = path.stat().st_size - 10_000
    monkeypatch.setattr(frame, "_MOST_BYTES", most)
    assert re.search(r"holds \d of the 10 trees", words(model, *shop))
    assert path.stat().st_size < most
