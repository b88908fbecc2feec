from itertools import combinations

import pytest
from matplotlib import pyplot

import woodlot
from woodlot import plot


def boxes(ax):
    return [text for text in ax.texts if text.get_text() not in ("yes", "no")]


def test_it_draws_the_worked_examples_tree(tax):
    model = woodlot.GradientBoostingClassifier(
        preset="textbook", max_leaf_nodes=3, n_estimators=2, learning_rate=0.4
    ).fit(*tax)
    ax = plot.tree(model, 1).axes[0]
    from_the_left = sorted(boxes(ax), key=lambda text: text.get_position())
    assert [text.get_text() for text in from_the_left] == [
        "−1.24\n30% of rows",
        "Income ≤ 80?\n60% of rows",
        "+1.62\n30% of rows",
        "Income ≤ 97.5?\n100% of rows",
        "−1.24\n40% of rows",
    ]
    assert "0.4, is added to the log-odds of “Yes”" in ax.get_xlabel().replace("\n", " ")


@pytest.mark.parametrize("size", [None, (5, 3)])
def test_no_box_covers_another_or_leaves_the_figure(three_classes, size):
    ax = size and pyplot.subplots(figsize=size)[1]
    figure = plot.tree(three_classes[0], max_depth=4, ax=ax)
    assert ax is None or figure is ax.figure
    figure.canvas.draw()
    frames = [text.get_bbox_patch().get_window_extent() for text in boxes(figure.axes[0])]
    assert len(frames) > 10
    assert not any(a.overlaps(b) for a, b in combinations(frames, 2))
    assert all(figure.bbox.contains(*corner) for frame in frames for corner in frame.corners())


def test_a_cut_says_how_many_leaves_it_hides(numbers):
    _, X, y = numbers
    model = woodlot.DecisionTreeRegressor(max_leaf_nodes=40).fit(X, y)
    texts = [text.get_text() for text in boxes(plot.tree(model, max_depth=1).axes[0])]
    assert sum(int(t.split()[-3]) for t in texts if t.endswith("leaves below")) == 40


def test_a_tree_without_a_split_is_one_box():
    model = woodlot.DecisionTreeRegressor().fit([[1], [2]], [7, 7])
    assert [text.get_text() for text in plot.tree(model).axes[0].texts] == ["7.00\n100% of rows"]


@pytest.mark.parametrize(
    "wrong",
    [{"index": 20}, {"index": -1}, {"fold_model": 1}, {"max_depth": 0}, {"max_depth": 30}],
)
def test_a_choice_out_of_range_is_named(numbers, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        plot.tree(numbers[0], **wrong)
    assert not pyplot.get_fignums()
