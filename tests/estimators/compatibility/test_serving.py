"""The manual's web service answers requests. tests/test_manual.py runs the rest of its page."""

import json
import re
from io import BytesIO
from pathlib import Path

import pytest

import woodlot

ROOT = Path(__file__).parents[3]


@pytest.fixture
def service(tmp_path, monkeypatch):
    table = woodlot.read_table(ROOT / "examples" / "penguins.csv")
    X = table.drop("species")
    model = woodlot.GradientBoostingClassifier(n_estimators=5).fit(X, table["species"])
    monkeypatch.chdir(tmp_path)
    model.save("penguins.woodlot")
    page, names = (ROOT / "docs" / "serving.md").read_text("utf-8"), {}
    exec(re.search(r"(?s)## A web service.*?```python\n(.*?)```", page)[1], names)

    def post(body):
        request, said = {"CONTENT_LENGTH": str(len(body)), "wsgi.input": BytesIO(body)}, []
        [answer] = names["app"](request, lambda status, headers: said.append(status))
        return int(said[0][:3]), json.loads(answer)

    return post, model, X


def test_it_answers_as_the_model_does(service):
    post, model, X = service
    expected = [dict(zip(model.classes_, row, strict=True)) for row in model.predict_proba(X[:5])]
    assert post(json.dumps(X[:5].to_dicts()).encode()) == (200, expected)
    assert post(json.dumps(X.row(3, named=True)).encode()) == (200, expected[3:4])


def test_a_bad_request_gets_its_reason(service):
    post, _, X = service
    number = next(name for name in X.columns if X[name].dtype.is_float())
    status, body = post(json.dumps(X.row(0, named=True) | {number: "long"}).encode())
    assert status == 400
    assert number in body["error"]
    assert [post(body)[0] for body in (b"", b"{", b"3", b'{"a": 1}', b"null")] == [400] * 5
