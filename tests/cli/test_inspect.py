import re
from pathlib import Path

import polars as pl
import pytest

import woodlot

ADABOOST = "train tax.csv --target Evade --model adaboost --set n_estimators=6 --out m"
BOOSTING = (
    "train tax.csv --target Evade --set preset=textbook --set n_estimators=2 "
    "--set max_leaf_nodes=3 --set learning_rate=0.4 --out m"
)


@pytest.fixture(autouse=True)
def _new_case(_in_a_folder_of_tables):
    Path("case.csv").write_text("Income,Marital,Refund\n80,Single,No\n")


def rows_of(outcome):
    return ["|".join(re.split(r"  +", line.strip())) for line in outcome.out.splitlines()]


def test_adaboost_on_the_tax_table_gives_the_pencil_figures(run):
    run(ADABOOST)
    assert {
        "1|Income ≤ 97.5|No (a tie), No|5, 8, 10|0.3000|0.4236|0.0714, 0.0714, 0.1667",
        "2|Income ≤ 97.5|Yes, No|3, 6, 9|0.2143|0.6496|0.0455, 0.1667, 0.1061",
        "3|Income ≤ 80|No, Yes|1, 2, 4, 7|0.1818|0.7520|0.1250, 0.1019, 0.0648",
        "4|Income ≤ 97.5|No, No|5, 8, 10|0.1944|0.7107|0.0776, 0.0632, 0.1667",
        "5|Income ≤ 97.5|Yes, No|3, 6, 9|0.1897|0.7261|0.0479, 0.1667, 0.1028",
        "6|Income ≤ 80|No, Yes|1, 2, 4, 7|0.1915|0.7202|0.1250, 0.1031, 0.0636",
    } <= set(rows_of(run("trace m tax.csv")))
    explained = run("explain m case.csv --json").json
    assert explained["prediction"] == "No"
    assert explained["scores"] == pytest.approx([2.6066, 1.3757], abs=1e-4)


def test_boosting_on_the_tax_table_gives_the_pencil_figures(run):
    run(BOOSTING)
    assert {
        "1|{1,2,4,7} and {3,6,9}|-0.3000|-1.4286|-1.4187|0.1949",
        "1|{5,8,10}|0.7000|3.3333|0.4860|0.6192",
        "2|{1,2,4,7} and {3,6,9}|-0.1949|-1.2420|-1.9155|0.1284",
        "2|{5,8,10}|0.3808|1.6151|1.1321|0.7562",
    } <= set(rows_of(run("trace m tax.csv")))
    assert (
        "-0.8473 + 0.4 × (-1.4286 - 1.2420) = -1.9155, so p = 0.1284"
        in run("explain m case.csv").out
    )


def test_rows_and_rounds_count_from_one(run, refusal):
    run(BOOSTING)
    answers = [run(f"explain m tax.csv --row {n} --json").json["prediction"] for n in (4, 5, 6, 10)]
    assert answers == ["No", "Yes", "No", "Yes"]
    model, table = woodlot.load("m"), woodlot.read_table("tax.csv")
    expected = woodlot.trace(
        model, table.drop("Evade"), table["Evade"], rounds=[2], rows=[1, 9, 10]
    )
    assert run("trace m tax.csv --rounds 2 --rows 1,9-10 --json").json == expected.to_dict()
    assert "--row 1" in refusal("explain m tax.csv")
    assert "no row 11" in refusal("explain m tax.csv --row 11")
    assert "counted from 1" in refusal("trace m tax.csv --rows 0")
    assert "limit" in refusal("trace m tax.csv --rows 1-9999999999")
    assert "there is no 3" in refusal("trace m tax.csv --rounds 3")


def test_a_trace_needs_the_training_table_and_its_flags(run, refusal):
    table = pl.read_csv("penguins.csv", infer_schema=False).with_columns(empty=pl.lit("n/a"))
    table.with_columns(name=pl.format("n{}", pl.int_range(344))).write_csv("t.csv")
    flags = "--weight year --drop-missing-target"
    run(f"train t.csv --target sex {flags} --drop island --set n_estimators=2 --out m")
    assert len(run(f"trace m t.csv {flags} --json").json["rounds"]) == 2
    assert "same table and flags as train had" in run("trace m t.csv --drop-missing-target", 2).err


def test_evaluate_and_describe_are_the_librarys(run):
    run(ADABOOST)
    model, table = woodlot.load("m"), woodlot.read_table("tax.csv")
    weights = list(range(10))
    table.rename({"Evade": "truth"}).with_columns(w=pl.Series(weights)).write_csv("t.csv")
    expected = woodlot.evaluate(model, table, table["Evade"], weights)
    assert run("evaluate m t.csv --target truth --weight w --json").json == expected.to_dict()
    assert run("describe m").out == f"{woodlot.describe(model)}\n"
    assert run("describe m --json").json["classes"] == ["No", "Yes"]


def test_compare_ranks_the_families_above_the_constant(run, houses):
    houses("h.csv", 60)
    result = run("compare h.csv --target price --folds 2 --no-best --json").json
    assert (result["task"], result["n_folds"], len(result["standings"])) == ("regression", 2, 6)
    assert result["standings"][-1]["name"] == "constant"


def test_report_writes_a_page(run):
    run(ADABOOST)
    assert run("report m tax.csv --out r.html") == ("", "Wrote r.html.\n")
    assert "Evade" in Path("r.html").read_text(encoding="utf-8")


def test_the_report_counts_rows_as_the_file_does(run, houses):
    price = houses("h.csv", 80)["price"]
    run("train h.csv --target price --model tree --set max_depth=3 --out m")
    spoilt = price.scatter(49, 1000.0).scatter(range(10), None)
    pl.read_csv("h.csv").with_columns(spoilt).write_csv("new.csv")
    run("report m new.csv --drop-missing-target --out r.html")
    cells = re.sub(r"(<[^>]*>|\s)+", "|", Path("r.html").read_text("utf-8"))
    assert re.search(r"\|(\d+)\|1,000[.|]", cells)[1] == "50"


def test_export_writes_a_graph_of_the_users_columns(run, refusal):
    import onnx

    run(BOOSTING)
    run("export m --out m.onnx")
    assert "Income" in [value.name for value in onnx.load("m.onnx").graph.input]
    assert ".onnx" in refusal("export m --out m.txt")


def test_export_writes_sql_c_and_json(run, refusal):
    run(BOOSTING)
    assert run("export m --out m.sql", 2).err.endswith("'postgres'. Name it with --dialect.\n")
    run("export m --out m.sql --dialect sqlite --keep id")
    query = Path("m.sql").read_text("utf-8")
    assert all(part in query for part in ("SQLite", 'input."Income"', 'AS "id"'))
    assert "dialect" in refusal("export m --out m.sql")
    for name in ("m.c", "m.json"):
        run(f"export m --out {name}")
        assert '"Income"' in Path(name).read_text("utf-8")


def test_trace_shows_why_a_node_of_a_class_has_its_split(run, refusal):
    run("train penguins.csv --target species --preset textbook --set n_estimators=2 --out m")
    table = woodlot.read_table("penguins.csv")
    traced = woodlot.trace(woodlot.load("m"), table.drop("species"), table["species"])
    shown = run("trace m penguins.csv --node 1 --class Gentoo --json").json
    assert shown == traced.why(1, label="Gentoo").to_dict()
    assert "--class needs --node" in refusal("trace m penguins.csv --class Gentoo")
