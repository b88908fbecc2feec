import numpy as np
import pytest
from inspection.task_models import MODELS, answers, fitted, rows
from matplotlib.text import Text

import woodlot
from woodlot import plot


def words_in(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))


@pytest.mark.parametrize("name", MODELS)
def test_the_learning_curve_ends_at_the_models_score_and_a_tree_says_what_its_leaves_are(name):
    model, X, y = fitted(name)
    result = woodlot.evaluate(model, X, y)
    curve = plot.learning_curve(model, X, y).axes[0].lines[0].get_ydata()
    # A distribution's rounds are those of its mean.
    loss = "rmse" if name == "distribution" else result.loss
    assert curve[-1] == pytest.approx(result.metrics[loss])
    if "forest" in name:
        X, targets = rows()
        assert "Out-of-bag" in words_in(plot.out_of_bag_curve(model, X, targets[MODELS[name][1]]))
    else:
        assert "Validation rows" in words_in(plot.learning_curve(model))
    wanted = {"text": "log-odds of “good”", "ranking": "the score", "survival": "the log risk"}
    noun = name.split()[-1][:-1]
    assert wanted.get(name, f"each {noun}") in words_in(plot.tree(model, max_depth=1))


def test_survival_curves_are_each_groups_mean_and_its_kaplan_meier():
    model, X, y = fitted("survival")
    predicted, observed, *_ = (
        plot.survival_curves(model, X, y.assign(died=True), n_groups=1).axes[0].lines
    )
    times = predicted.get_xdata()
    np.testing.assert_allclose(predicted.get_ydata(), model.predict_survival(X, times).mean(axis=0))
    lasting = (y["years"].to_numpy()[:, None] > times).mean(axis=0)
    np.testing.assert_allclose(observed.get_ydata(), lasting, atol=1e-12)
    lowest, _, highest, *_ = plot.survival_curves(model, X, y, n_groups=2).axes[0].lines
    assert (lowest.get_ydata() > highest.get_ydata())[1:].all()


def test_a_plot_of_one_output_asks_which():
    model, X, y = fitted("targets")
    with pytest.raises(ValueError, match="output='price'"):
        plot.residuals(model, X, y)
    dependence = woodlot.partial_dependence(model, X, "size", n_points=3)
    with pytest.raises(ValueError, match="output='price'"):
        plot.partial_dependence(dependence)
    (line,) = plot.partial_dependence(dependence, output="cost").axes[0].lines
    np.testing.assert_array_equal(line.get_ydata(), dependence.average[:, 1])
    dots = plot.residuals(model, X, y, output="cost").axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots.sum(axis=1), y["cost"])
    assert f"{y['price'].sum():.0f}".replace("-", "−") in words_in(
        plot.deciles(model, X, y, output=0)
    )
    with pytest.raises(ValueError, match=r"for_output\('price'\)"):
        plot.shap_summary(woodlot.shap_values(model, X))
    model, X, y = fitted("labels")
    hits = (y["large"] & (answers(model, X)[:, 1] > 0.5)).sum()
    assert plot.confusion_matrix(model, X, y, output="large").axes[0].texts[-1].get_text() == str(
        hits
    )
    assert len(plot.roc(model, X, y).axes[0].get_legend().get_texts()) == 2


def test_a_plot_that_does_not_suit_the_task_names_one_that_does():
    with pytest.raises(ValueError, match="Use survival_curves"):
        plot.residuals(*fitted("survival"))
    with pytest.raises(ValueError, match="task is ranking"):
        plot.survival_curves(*fitted("ranking"))


def test_pairs_are_drawn_as_a_heat_map_and_as_bars():
    model, X, _ = fitted("quantiles")
    result = woodlot.partial_dependence(model, X, ("size", "review"), n_points=3)
    ax = plot.partial_dependence(result, output=0.9).axes[0]
    np.testing.assert_array_equal(ax.images[0].get_array(), result.average[:, :, 2].T)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("size", "review")
    values = woodlot.shap_values(model, X, interactions=True)
    bars = plot.shap_interactions(values).axes[0].patches
    assert [bar.get_width() for bar in bars] == [pair.strength for pair in values.strongest_pairs()]
