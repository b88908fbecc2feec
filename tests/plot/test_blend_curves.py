"""A blend's learning curves agree with its table of candidates."""

import copy

import numpy as np
import pytest
from sklearn.metrics import root_mean_squared_error

import woodlot
from woodlot import plot
from woodlot.estimators.base import predictor_of
from woodlot.inspection.evaluate.candidate_curves import candidate_stages
from woodlot.inspection.evaluate.scored_rows import score_rows

SETTINGS = {"n_folds": 2, "n_jobs": 1}


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 4))
    return X, X[:, 0] + 2 * (X[:, 1] > 0) * (X[:, 2] > 0) + random.normal(size=300) / 2


@pytest.fixture(scope="module")
def blend(rows):
    model = woodlot.GradientBoostingRegressor(**SETTINGS).fit(*rows)
    standard, linear, *_ = woodlot.describe(model).candidates
    assert 0 < standard.weight < 1
    assert linear.n_rounds > 0 == linear.weight
    return model


def curves_of(figure):
    """Return the heights of each line that the legend names."""
    ax = figure.axes[0]
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    return {name: line.get_ydata() for name, line in zip(names, ax.lines, strict=False)}


def test_each_recorded_curve_ends_at_its_candidates_loss(rows, blend, tmp_path):
    blend.save(tmp_path / "blend.woodlot")
    curves = curves_of(plot.learning_curve(woodlot.load(tmp_path / "blend.woodlot")))
    whole, *drawn = list(curves.items())[:-2]
    weighted = [c for c in woodlot.describe(blend).candidates if c.weight]
    assert [(name.split(" (")[0], losses[-1]) for name, losses in drawn] == [
        (c.name, c.loss) for c in weighted
    ]
    assert whole[1][-1] == blend.validation_loss_[-1]
    alone = woodlot.GradientBoostingRegressor(blend=None, **SETTINGS).fit(*rows)
    np.testing.assert_allclose(drawn[0][1], alone.validation_loss_)


def test_on_given_rows_each_candidate_with_weight_is_followed_alone(rows, blend):
    X, y = rows
    whole, standard, *others = curves_of(plot.learning_curve(blend, X, y)).items()
    weighted = [c.name for c in woodlot.describe(blend).candidates if c.weight]
    assert [name.split(" (")[0] for name, _ in (standard, *others)] == weighted
    assert whole[1][-1] == pytest.approx(root_mean_squared_error(y, blend.predict(X)))
    alone = woodlot.GradientBoostingRegressor(blend=None, **SETTINGS).fit(X, y)
    errors = [root_mean_squared_error(y, stage) for stage in alone.staged_predict(X)]
    assert standard[1][[0, 1, -1]] == pytest.approx([*errors[:2], errors[-1]], rel=1e-4)


def test_the_candidates_ends_weighed_together_are_the_model(rows):
    X, y, offset = rows[0], (rows[1] + 4).clip(0), rows[0][:, 3] / 10
    model = woodlot.GradientBoostingRegressor(loss="poisson", **SETTINGS).fit(X, y, offset=offset)
    curves = candidate_stages(model, score_rows(predictor_of(model), X, y, offset), set())
    assert len(curves) > 1
    scores = sum(path.weight * np.log(stages[-1].answers[:, 0]) for path, stages in curves.items())
    np.testing.assert_allclose(np.exp(scores), model.predict(X, offset=offset))


def test_an_updates_rounds_go_on_from_the_blend(rows, blend):
    X, y = rows[0], rows[1] + rows[0][:, 3]
    model = copy.deepcopy(blend).set_params(warm_start=True).fit(X, y)
    curves = curves_of(plot.learning_curve(model, X, y))
    assert curves["added by updates"][-1] == pytest.approx(curves["the whole model"][-1])
    recorded = curves_of(plot.learning_curve(model))
    np.testing.assert_array_equal(recorded["Validation rows"], model.validation_loss_)
