import numpy as np
import polars as pl
import pytest
from inspection.report.pages import share
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select
from sklearn.metrics import confusion_matrix

import woodlot
from woodlot.inspection.report.evaluation.threshold import _shortened


def counts(page):
    """Return the matrix's counts: caught, missed, false alarms and rightly left."""
    cells = page.each("#threshold-matrix tbody td", "element.firstChild.data")
    return [int(cell.replace(",", "")) for cell in cells]


def expected(is_true, is_flagged):
    return confusion_matrix(is_true, is_flagged).ravel().tolist()[::-1]


def test_the_matrix_precision_and_recall_follow_the_threshold(opened, buyers):
    model, X, y = buyers
    page, found, chances = (
        opened(*buyers),
        woodlot.thresholds(*buyers),
        model.predict_proba(X)[:, 1],
    )
    assert (chances == 0.3).any()
    assert counts(page) == expected(y == "Yes", model.predict(X) == "Yes")
    for threshold in (0, 0.1, 0.299, 0.3, 0.301, 0.7):
        page.slide("#threshold-slider", threshold)
        assert counts(page) == expected(y == "Yes", chances >= threshold)
        point = found.at(threshold)
        assert page.each("#threshold-story strong") == [share(point.precision), share(point.recall)]
        assert f"flags {point.flagged:,.0f} of the 1,200 rows" in page.text("#threshold-story")
    page.find("#threshold-slider").send_keys(Keys.ARROW_LEFT)
    assert page.each("#threshold-value", "element.value") == ["0.699"]
    page.type("#threshold-value", 7)
    assert (page.text("#threshold-story"), counts(page)) == (
        "A threshold is a number from 0 to 1.",
        [],
    )


def test_the_cheapest_threshold_is_the_functions(opened, buyers):
    _, X, y = buyers
    model = woodlot.GradientBoostingClassifier(n_estimators=20, n_folds=1, n_jobs=1)
    model.fit(X[:500], y[:500])
    page, found = opened(model, X[500:], y[500:]), woodlot.thresholds(model, X[500:], y[500:])
    assert not page.find("#threshold-cheapest").is_displayed()
    page.type("#threshold-alarm-cost", 1.5)
    page.type("#threshold-miss-cost", 12)
    best = found.best(costs=(1.5, 12))
    now, least = (
        1.5 * point.false_positives + 12 * point.false_negatives for point in (found.at(0.5), best)
    )
    assert f"cost {now:,g} in all. They cost least, {least:,g}, at" in page.text("#threshold-cost")
    page.find("#threshold-cheapest").click()
    assert counts(page)[:3] == [best.true_positives, best.false_negatives, best.false_positives]
    [shown] = page.each("#threshold-value", "element.valueAsNumber")
    assert shown == pytest.approx(best.threshold, rel=1e-2)
    page.type("#threshold-miss-cost", 0)
    assert page.text("#threshold-cost").endswith("least, 0, by flagging no row.")
    page.find("#threshold-cheapest").click()
    assert "It flags none of the 700 rows" in page.text("#threshold-story")


def test_the_cheapest_threshold_is_for_the_costs_as_they_stand(opened, buyers):
    page, found = opened(*buyers), woodlot.thresholds(*buyers)
    page.type("#threshold-alarm-cost", 1)
    for miss_cost, left_in_the_box in [(20, 0.5), (2, 7), (9, Keys.BACKSPACE)]:
        page.type("#threshold-value", left_in_the_box)
        page.type("#threshold-miss-cost", miss_cost)
        page.find("#threshold-cheapest").click()
        best = found.best(costs=(1, miss_cost))
        assert counts(page)[:3] == [best.true_positives, best.false_negatives, best.false_positives]


def test_the_arrows_take_small_steps_and_a_wanted_recall_sets_the_threshold(opened, buyers):
    page = opened(*buyers)

    def boxes():
        return page.each("#threshold-value, #threshold-recall", "element.value")

    for key, value in [(Keys.UP, "0.51"), (Keys.DOWN * 3, "0.48")]:
        page.find("#threshold-value").send_keys(key)
        assert boxes() == [value, ""]
    for label, wanted in [("Yes", 20), ("Yes", 62.5), ("Yes", 100), ("No", 97)]:
        page.type("#threshold-recall", wanted)
        Select(page.find("#threshold-class")).select_by_visible_text(label)
        best = woodlot.thresholds(*buyers, pos_label=label).best(min_recall=wanted / 100)
        assert counts(page)[:3] == [best.true_positives, best.false_negatives, best.false_positives]
    page.type("#threshold-recall", 101)
    assert page.text("#threshold-story") == "A recall is a number from 0 to 100."
    page.slide("#threshold-slider", 0.3)
    assert boxes() == ["0.3", ""]


def test_the_chances_of_many_rows_lose_only_digits_that_tell_none_apart():
    chances = [1.0, 0.99999995678, 0.99999991234, 0.123456789, 6.42976870e-7, 6.42976123e-7, 0.0]
    shortened = [1.0, 0.99999995, 0.999999, 0.123456, 6.429768e-7, 6.42976e-7, 0.0]
    assert _shortened(chances) == shortened


def test_chances_within_a_millionth_of_0_or_1_are_told_apart(opened, buyers):
    _, X, y = buyers
    model = woodlot.GradientBoostingClassifier(
        preset="textbook", n_estimators=25, learning_rate=1.0, max_depth=5, n_jobs=1
    ).fit(X[:150], y[:150])
    X, y = X[150:450], y[150:450]
    page = opened(model, X, y)
    for k, label, wanted in [(1, "Yes", 90), (0, "No", 30)]:
        Select(page.find("#threshold-class")).select_by_visible_text(label)
        page.slide("#threshold-recall", wanted)
        found, chances = woodlot.thresholds(model, X, y, pos_label=label), model.predict_proba(X)
        best = found.best(min_recall=wanted / 100).threshold
        assert 0 < min(best, 1 - best) < 1e-6
        [shown] = page.each("#threshold-value", "element.valueAsNumber")
        for threshold in (best, shown):
            assert counts(page) == expected(y == label, chances[:, k] >= threshold)
    page.slide("#threshold-alarm-cost", 50)
    page.slide("#threshold-miss-cost", 1)
    least = min(50 * found.false_positives + (y == "No").sum() - found.true_positives)
    assert f"cost least, {least:,g}, at" in page.text("#threshold-cost")


def test_both_confusion_matrices_give_a_tie_to_the_first_class(opened, buyers):
    model, X, y = buyers
    page = opened(*buyers)
    assert (model.predict_proba(X) == 0.5).any()
    answered = confusion_matrix(y, model.predict(X)).ravel().tolist()
    cells = page.each("#where-it-errs .matrix tbody td")
    assert [int(cell.replace(",", "")) for cell in cells] == answered == counts(page)[::-1]
    Select(page.find("#threshold-class")).select_by_visible_text("No")
    assert counts(page) == answered


@pytest.mark.parametrize("task", ["classes", "labels"])
def test_any_class_or_label_can_be_flagged(opened, shop, task):
    X, sales = shop[0], shop[1].to_numpy()
    y, is_high = np.array(["low", "middle", "high"])[np.digitize(sales, [20, 40])], sales >= 40
    if task == "labels":
        y = pl.DataFrame({"low": sales < 20, "high": is_high})
    model = woodlot.DecisionTreeClassifier(max_depth=2).fit(X[:300], y[:300])
    page = opened(model, X[300:], y[300:])
    for label in ("low", "high"):
        Select(page.find("#threshold-class")).select_by_visible_text(label)
        page.type("#threshold-value", 0.25)
        point = woodlot.thresholds(model, X[300:], y[300:], pos_label=label).at(0.25)
        assert counts(page)[:3] == [
            point.true_positives,
            point.false_negatives,
            point.false_positives,
        ]


def test_rows_of_one_class_have_no_threshold(words, buyers):
    model, X, y = buyers
    assert "A threshold cannot be evaluated here" in words(model, X.filter(y == "No"), y[y == "No"])
