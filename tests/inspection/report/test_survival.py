import numpy as np
import polars as pl
import pytest
from inspection.report.pages import unpacked

import woodlot

GREEN, ORANGE = "rgb(34, 112, 92)", "rgb(185, 83, 27)"


@pytest.fixture(scope="module")
def customers():
    """Customers on the basic plan leave sooner."""
    random = np.random.default_rng(0)
    X = pl.DataFrame({"plan": random.choice(["basic", "plus"], 200)})
    days = random.exponential(np.where(X["plan"] == "basic", 50, 400))
    y = pl.DataFrame({"cancelled": days < 300, "days": days.clip(0, 300)})
    return woodlot.GradientBoostingSurvival(n_estimators=10, n_folds=1, n_jobs=1).fit(X, y), X, y


def test_the_report_names_the_event_and_the_time_and_explains_the_scale(words, path, customers):
    text = words(*customers)
    assert text.startswith("Predicting the time (days) to an event (cancelled)")
    assert text.index("0.7 more is twice the risk") < text.index("Log risk")
    assert f"The event “cancelled” happened in {customers[2]['cancelled'].sum()} of" in text
    assert unpacked(path, "chart")[0]["x"]["label"] == "Time (days)"


def test_a_target_without_names_is_spoken_of_plainly(words, customers):
    X, y = customers[1], customers[2].to_numpy()
    text = words(woodlot.GradientBoostingSurvival(n_estimators=2, n_folds=1).fit(X, y), X, y)
    assert "The model predicts how long a row lasts without the event." in text


def test_partial_dependence_is_drawn_and_coloured_from_the_average_row(opened, customers):
    _, X, y = customers
    # An offset of the whole score makes every log risk negative, but changes no row's rank.
    model = woodlot.GradientBoostingSurvival(n_estimators=10, n_folds=1, n_jobs=1)
    X = X.with_columns(offset=-5.0)
    page = opened(model.fit(X, y, offset="offset"), X, y)
    risks, bars = model.predict(X), "#what-drives-it .pair .bars"
    assert risks.max() < 0
    figures = [float(text.replace("−", "-")) for text in page.each(f"{bars} .figure")]
    assert figures == pytest.approx([risks.max(), risks.min()] - risks.mean(), abs=1e-3)
    assert page.each(f"{bars} svg", "getComputedStyle(element).fill") == [ORANGE, GREEN]
    riskier, safer = page.each(f"{bars} rect", "element.getBoundingClientRect().toJSON()")
    assert safer["right"] == pytest.approx(riskier["left"], abs=0.1)
    assert riskier["width"] / safer["width"] == pytest.approx(-figures[0] / figures[1], rel=0.01)
    assert set(page.each("#round-rows .bar:not(.pale)", "getComputedStyle(element).fill")) == {
        GREEN,
        ORANGE,
    }


def test_orange_is_riskier_and_green_safer_in_every_chart(opened, customers):
    page = opened(*customers)

    def colours(selector, name):
        return page.each(selector, f"getComputedStyle(element).{name}")

    assert page.each("#what-drives-it .pair .bars span:not(.figure)") == ["basic", "plus"]
    assert colours("#what-drives-it .pair .bars svg", "fill") == [ORANGE, GREEN]
    assert page.each("#how-far-to-trust-it .legend span")[0].startswith("Lowest risk")
    assert colours("#how-far-to-trust-it .line:not(.dashed)", "stroke") == [GREEN, ORANGE]
    for marks, name in [
        ("#tree-view .leaf", "borderColor"),
        ("#round-rows .bar:not(.pale)", "fill"),
    ]:
        is_negative = page.each(marks, "element.textContent.includes('−')")
        assert len(set(is_negative)) == 2
        assert colours(marks, name) == [GREEN if safer else ORANGE for safer in is_negative]
    assert not {GREEN, ORANGE} & set(colours("section > .bars svg, #round-loss .dot", "fill"))
