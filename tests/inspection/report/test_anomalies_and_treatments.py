import numpy as np
import pytest
from inspection.report.pages import unpacked
from inspection.task_models import N_ROWS, forest_of_offers, offers, payments

import woodlot

NOT_FOR_THESE = ("Where it errs", "How it learnt", "RMSE", "random forest")


def test_without_labels_it_shows_the_oddest_rows_and_why(opened, path):
    model, X, _ = payments()
    page, scores = opened(model, X, None), -model.score_samples(X)
    lines, oddest = page.rows("#the-oddest-rows tbody"), np.argsort(-scores, kind="stable")[:10]
    assert [line[:2] for line in lines] == [[f"{i + 1}", f"{scores[i]:.3f}"] for i in oddest]
    assert lines[0][2].startswith(f"amount: {X['amount'][oddest[0]]}")
    bars = unpacked(path, "chart")[0]["marks"][0]
    counts, is_flagged = np.array(bars["y"]), np.array(bars["tones"]) == "other"
    assert (counts.sum(), counts[is_flagged].sum()) == (N_ROWS, (model.predict(X) == -1).sum())
    text = page.text("body")
    assert [w for w in (*NOT_FOR_THESE, "How good it is", "flatter") if w in text] == []


def test_with_labels_it_has_the_metrics_of_evaluate(words):
    text = words(*payments())
    assert f"{woodlot.evaluate(*payments()).metrics['average_precision']:.4f}" in text
    assert "whose label is “fraud” count as anomalies" in text
    assert "flatter" not in text


def test_it_needs_a_path():
    with pytest.raises(TypeError, match="path="):
        woodlot.report(*payments()[:2], "report.html")


def test_the_effects_are_those_of_evaluate(opened, path):
    page = opened(forest_of_offers(), *offers(1))
    result = woodlot.evaluate(forest_of_offers(), *offers(1))
    shown = float(page.text("#what-the-treatment-does strong"))
    assert shown == pytest.approx(result.metrics["average_effect"], abs=0.005)
    assert unpacked(path, "chart")[0]["marks"][1]["y"] == pytest.approx(result.qini_curve.gain)
    assert page.text("#what-drives-it strong") == "age"
    text = page.text("body")
    assert [w for w in (*NOT_FOR_THESE, "may be noise") if w in text] == []


def test_training_rows_are_predicted_out_of_bag_or_not_tested(words):
    X, y = offers(0)
    assert "never drew it (out of bag)" in words(forest_of_offers(), X, y)
    reordered = words(forest_of_offers(), X[::-1], y[::-1])
    assert "the test of the model is left out" in reordered
    assert "Qini" not in reordered


def test_rows_without_an_effect_do_not_bear_the_model_out(words):
    X, y = offers(1)
    text = words(forest_of_offers(), X, y - 2 * (X["age"] == "young") * X["offer"])
    for warning in ("do not show an effect on average", "not two standard errors", "may be noise"):
        assert warning in text
