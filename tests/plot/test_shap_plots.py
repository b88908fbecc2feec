import numpy as np
import pytest

import woodlot
from woodlot import plot


def test_the_waterfall_runs_unbroken_from_the_mean_to_the_prediction(numbers):
    model, X, _ = numbers
    values = woodlot.shap_values(model, X)
    ax = plot.shap_waterfall(values, 5, max_columns=3).axes[0]
    starts = [bar.get_x() for bar in ax.patches]
    ends = [bar.get_x() + bar.get_width() for bar in ax.patches]
    assert starts == pytest.approx([values.base_values[5], *ends[:-1]])
    assert ends[-1] == pytest.approx(model.predict(X)[5])
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[-2] == "4 more"
    column, cell = labels[1].split(" = ")
    assert cell == str(X[column][5]).removesuffix(".0")


def test_the_summary_has_a_dot_for_each_row_coloured_by_its_value(numbers):
    model, X, _ = numbers
    values = woodlot.shap_values(model, X)
    ax = plot.shap_summary(values).axes[0]
    dots = {t.get_text(): row for t, row in zip(ax.get_yticklabels(), ax.collections, strict=True)}
    flippers = dots["flipper_length_mm"]
    expected = values.values[:, X.columns.index("flipper_length_mm")]
    np.testing.assert_allclose(flippers.get_offsets()[:, 0], expected)
    assert (np.diff(flippers.get_array()[X["flipper_length_mm"].arg_sort()]) >= 0).all()
    assert dots["species"].get_array().mask.all()


def test_one_of_several_classes_must_be_chosen(three_classes):
    model, X, _ = three_classes
    values = woodlot.shap_values(model, X[:3])
    with pytest.raises(ValueError, match=r"for_class\('Biscoe'\)"):
        plot.shap_summary(values)
    last = plot.shap_waterfall(values.for_class("Dream")).axes[0].lines[-1]
    assert last.get_xdata()[0] == pytest.approx(model.predict_proba(X)[0, 1])
