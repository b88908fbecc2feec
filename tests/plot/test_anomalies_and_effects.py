import numpy as np
import pytest
from inspection.task_models import forest_of_offers, offers, payments
from sklearn import metrics

import woodlot
from woodlot import plot


def last_point(figure):
    return figure.axes[0].lines[0].get_ydata()[-1]


def test_the_curves_of_anomalies_are_those_of_their_scores():
    model, X, y = payments()
    area = metrics.roc_auc_score(y == "fraud", -model.score_samples(X))
    x, heights = plot.roc(model, X, y).axes[0].lines[1].get_data()
    assert np.trapezoid(heights, x) == pytest.approx(area)
    assert last_point(plot.learning_curve(model, X, y)) == pytest.approx(area)


def test_the_curves_of_effects_are_those_of_evaluate():
    arguments = forest_of_offers(), *offers(1)
    result = woodlot.evaluate(*arguments)
    assert tuple(plot.qini_curve(*arguments).axes[0].lines[0].get_ydata()) == result.qini_curve.gain
    assert last_point(plot.learning_curve(*arguments)) == pytest.approx(result.metrics["qini"])
    with pytest.warns(UserWarning, match="training rows"):
        plot.qini_curve(forest_of_offers(), *offers(0))


@pytest.mark.parametrize(
    "name", ["residuals", "deciles", "calibration", "confusion_matrix", "out_of_bag_curve"]
)
def test_a_plot_that_would_mean_nothing_is_refused(name):
    with pytest.raises(ValueError, match=r"Use (roc|learning_curve)"):
        getattr(plot, name)(*payments())
    with pytest.raises(ValueError, match=r"Use (qini_curve|learning_curve)"):
        getattr(plot, name)(forest_of_offers(), *offers(1))


def test_the_qini_curve_is_only_for_effects():
    with pytest.raises(ValueError, match="qini_curve needs a causal forest"):
        plot.qini_curve(*payments())
