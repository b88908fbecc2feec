"""The report's section on an additive model."""

import numpy as np
import pandas as pd

import woodlot


def test_it_shows_every_line_as_text_and_fits_a_phone(opened):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"<b>size": rng.integers(0, 4, 400), "town": rng.choice(["<i>", "Elm"], 400)})
    y = X["<b>size"] * np.where(X["town"] == "Elm", 3, 1) + rng.normal(0, 0.1, 400)
    model = woodlot.GradientBoostingRegressor(preset="additive", learning_rate=0.3, blend=None)
    page = opened(model.fit(X, y), X, y)

    shown = page.run(
        "return [...document.querySelectorAll('.points tbody tr')]"
        ".map(line => [...line.cells].map(cell => cell.textContent))"
    )
    lines = woodlot.scorecard(model).to_frame()[1 : 1 + len(shown)]
    assert [line[0] for line in shown] == lines["values"].to_list()
    assert len(shown) == 8
    points = [float(line[2].replace("−", "-")) for line in shown]
    np.testing.assert_allclose(points, lines["points"], atol=0.005)
    assert page.run("return document.querySelectorAll('.pair-points tbody td').length") == 8
    assert page.run("return document.querySelectorAll('#the-whole-model :is(b, i)').length") == 0
    page.resize(380)
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
