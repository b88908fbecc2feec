"""A model with an offset, against the same trees without one and the offset added by hand."""

import copy
import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from inspection.mixed_models import N_ROWS, fitted
from matplotlib import pyplot
from scipy.special import expit, softmax
from sklearn.metrics import confusion_matrix, mean_poisson_deviance, roc_auc_score

import woodlot
from woodlot import plot
from woodlot.estimators.base import model_of, set_model

NAMES = ["poisson", "tuned numbers", "textbook", "tuned classes"]


class Case(NamedTuple):
    model: object
    plain: object
    X: object
    y: object
    offset: object

    def raw(self, X):
        if hasattr(self.plain, "classes_"):
            return self.plain.decision_function(X) + self.offset
        predictions = self.plain.predict(X)
        return (np.log(predictions) if self.is_poisson else predictions) + self.offset

    def answers(self, X):
        raw = self.raw(X)
        if not hasattr(self.plain, "classes_"):
            return np.exp(raw) if self.is_poisson else raw
        return softmax(raw, axis=1) if raw.ndim == 2 else expit(np.column_stack([-raw, raw]))

    @property
    def is_poisson(self):
        return self.plain.loss == "poisson"


def having(plain, **row_arguments):
    model = copy.copy(plain)
    set_model(model, replace(model_of(plain), row_arguments=row_arguments))
    return model


@cache
def case(name, column=None):
    plain, X, y = fitted(name)
    shape = (N_ROWS, 3) if name == "tuned classes" else N_ROWS
    offset = np.random.default_rng(1).normal(0.2, 0.6, shape)
    return Case(having(plain, offset=column), plain, X, y, offset)


@pytest.fixture(autouse=True)
def _without_a_window():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def test_a_description_names_the_row_arguments():
    plain = fitted("poisson")[0]
    about = woodlot.describe(having(plain, offset="exposure", groups=None, time="day"))
    assert about.to_dict()["row_arguments"] == {"offset": "exposure", "groups": None, "time": "day"}
    for words in (
        "offset, from the column exposure",
        "groups, given as an array",
        "time, from the column day",
    ):
        assert words in repr(about)
    assert "offset" not in repr(woodlot.describe(plain))


@pytest.mark.parametrize("name", NAMES)
def test_an_explanations_start_offset_and_trees_add_up(name):
    example = case(name)
    result = woodlot.explain(example.model, example.X[3:4], offset=example.offset[3])
    total = result.base + result.offset
    for path in result.paths:
        share = path.weight / result.paths[-1].fold_model
        total[path.output : path.output + len(path.value)] += share * np.array(path.value)
    np.testing.assert_allclose(total, example.raw(example.X)[3], rtol=1e-6)
    answer = result.prediction if result.probabilities is None else result.probabilities
    np.testing.assert_allclose(answer, example.answers(example.X)[3])
    assert result.to_dict()["offset"] == np.ravel(example.offset[3]).tolist()
    assert woodlot.explain(example.plain, example.X[3:4]).offset is None


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_printed_sum_has_the_offset_and_is_true(name):
    example = case(name)
    line = repr(woodlot.explain(example.model, example.X[:1], offset=-0.75)).splitlines()[-1]
    assert "- 0.7500 (the offset)" in line
    terms, total = re.search(r": (.*?) = (-?\d+\.\d+)", line).groups()
    arithmetic = re.sub(r" \([^()]*[a-z][^()]*\)", "", terms).replace("×", "*")
    assert eval(arithmetic) == pytest.approx(float(total), abs=3e-4)


def test_the_printed_tally_has_the_offset_and_is_true():
    example = case("tuned classes")
    lines = repr(woodlot.explain(example.model, example.X[:1], offset=[1, 0, -2])).splitlines()
    assert lines[-5].split()[1:5] == ["start", "offset", "trees", "score"]
    figures = np.array([line.split()[1:5] for line in lines[-3:]], float)
    assert figures[:, 1].tolist() == [1, 0, -2]
    np.testing.assert_allclose(figures[:, :3].sum(axis=1), figures[:, 3], atol=2e-4)


def test_a_named_offset_is_read_from_a_row_of_any_kind():
    example = case("poisson", "exposure")
    X = example.X.assign(exposure=example.offset)
    for row in (X[5:6], X.iloc[5], X.iloc[5].to_dict()):
        assert woodlot.explain(example.model, row).prediction == pytest.approx(
            example.answers(example.X)[5]
        )


@pytest.mark.parametrize("name", NAMES)
def test_shap_values_and_base_and_offset_are_the_raw_score(name):
    example = case(name)
    result, raw = (
        woodlot.shap_values(example.model, example.X, offset=example.offset),
        example.raw(example.X),
    )
    np.testing.assert_array_equal(
        result.values, woodlot.shap_values(example.plain, example.X).values
    )
    np.testing.assert_array_equal(result.offset, example.offset)
    assert not np.shares_memory(result.offset, example.offset)
    total = result.values.sum(axis=1) + result.base_values + result.offset
    np.testing.assert_allclose(total, raw, atol=1e-5)
    converted = result.to_shap()
    np.testing.assert_allclose(converted.values.sum(axis=1) + converted.base_values, raw, atol=1e-5)

    *_, offset, total = repr(
        woodlot.shap_values(example.model, example.X[:1], offset=example.offset[:1])
    ).splitlines()
    np.testing.assert_allclose(np.array(offset.split()[1:], float), example.offset[0], atol=1e-4)
    np.testing.assert_allclose(np.array(total.split()[1:], float), raw[0], atol=1e-4)

    if result.classes is not None:
        result, raw = result.for_class("c"), raw[:, 2]
    ax = plot.shap_waterfall(result, 7).axes[0]
    assert ax.get_yticklabels()[-2].get_text() == "(offset)"
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(raw[7], abs=1e-5)


@pytest.mark.parametrize("name", ["poisson", "tuned classes"])
def test_a_shuffled_column_leaves_each_row_its_offset(name):
    example = case(name)
    order = np.random.default_rng(0).permutation(N_ROWS)

    def loss(X):
        if example.is_poisson:
            return np.sqrt(np.mean((example.answers(X) - example.y) ** 2))
        return (
            ((example.answers(X) - (example.y[:, None] == example.plain.classes_)) ** 2)
            .sum(axis=1)
            .mean()
        )

    rises = [
        loss(example.X.assign(**{n: example.X[n].array[order]})) - loss(example.X)
        for n in example.X
    ]
    result = woodlot.importance(
        example.model, example.X, example.y, n_repeats=1, offset=example.offset
    )
    np.testing.assert_allclose(result.values, rises, atol=1e-12)
    by_shap = woodlot.importance(example.model, example.X, method="shap", offset=example.offset)
    assert (
        by_shap.values.tolist()
        == woodlot.importance(example.plain, example.X, method="shap").values.tolist()
    )


@pytest.mark.parametrize("name", NAMES)
def test_partial_dependence_leaves_each_row_its_offset(name):
    example = case(name)
    result = woodlot.partial_dependence(
        example.model, example.X, "size", n_points=3, offset=example.offset
    )
    means = [example.answers(example.X.assign(size=v)).mean(axis=0) for v in [*result.grid, np.nan]]
    np.testing.assert_allclose([*result.average, result.at_missing], means)


def test_a_sample_of_rows_keeps_their_own_offsets():
    example = case("tuned numbers", "exposure")
    X = example.X.assign(exposure=-example.plain.predict(example.X))
    result = woodlot.importance(example.model, X, np.zeros(N_ROWS), max_rows=50, scoring=_exactness)
    assert result.values.max() == 1


def _exactness(y_true, y_pred):
    return float(np.allclose(y_true, y_pred))


def test_a_regressors_plots_have_the_offset():
    example = case("poisson", "exposure")
    X, predictions = example.X.assign(exposure=example.offset), example.answers(example.X)
    dots = plot.residuals(example.model, X, example.y).axes[0].collections[0].get_offsets()
    np.testing.assert_allclose(dots, np.column_stack([predictions, example.y - predictions]))
    [line] = plot.learning_curve(example.model, X, example.y).axes[0].lines
    assert line.get_ydata()[-1] == pytest.approx(mean_poisson_deviance(example.y, predictions))


def test_a_classifiers_plots_have_the_offset():
    example = case("textbook")
    p, is_second = example.answers(example.X)[:, 1], example.y == example.plain.classes_[1]

    def drawn(function, **options):
        return function(example.model, example.X, example.y, offset=example.offset, **options).axes[
            0
        ]

    assert f"{roc_auc_score(is_second, p):.3f}" in drawn(plot.roc).get_legend().texts[0].get_text()
    counts = [int(text.get_text()) for text in drawn(plot.confusion_matrix).texts]
    assert counts == confusion_matrix(is_second, p > 0.5).ravel().tolist()
    assert drawn(plot.calibration, n_bins=1).lines[1].get_xdata() == pytest.approx([p.mean()])


@pytest.mark.parametrize(
    "call",
    [
        lambda model, X, y, **offset: woodlot.explain(model, X[:1], **offset),
        lambda model, X, y, **offset: woodlot.shap_values(model, X, **offset),
        lambda model, X, y, **offset: woodlot.partial_dependence(model, X, "size", **offset),
        lambda model, X, y, **offset: woodlot.report(model, X, y, "report.html", **offset),
        woodlot.importance,
        plot.residuals,
        plot.learning_curve,
    ],
)
def test_an_offset_is_never_dropped_or_made_up(call, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, plain, X, y, offset = case("poisson")
    with pytest.raises(ValueError, match="fitted with an offset"):
        call(model, X, y)
    with pytest.raises(ValueError, match="'exposure', which X does not have"):
        call(case("poisson", "exposure").model, X, y)
    with pytest.raises(ValueError, match="fitted without an offset"):
        call(plain, X, y, offset=offset)
    with pytest.raises(ValueError, match="offset has 2"):
        call(model, X, y, offset=offset[:2])


def test_the_offset_has_no_partial_dependence():
    example = case("poisson", "exposure")
    with pytest.raises(ValueError, match="'exposure' is the model's offset"):
        woodlot.partial_dependence(example.model, example.X.assign(exposure=0.0), "exposure")
