"""Real databases and a real compiler give Woodlot's answers."""

import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import lightgbm
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference.runtimes import SQLite, quoted

import woodlot
from woodlot.data.features import Feature
from woodlot.estimators.base import model_of, set_model
from woodlot.io.exporting import c_file
from woodlot.io.exporting.sql_dialects import DIALECTS

TUNED = {"n_estimators": 4, "n_folds": 2, "max_leaf_nodes": 8, "max_features": 1.0}
SMALL = {"n_estimators": 4, "max_leaf_nodes": 20}
MODELS = [
    ("DecisionTreeClassifier", "multiclass", {}),
    ("RandomForestRegressor", "regression", SMALL),
    ("RandomForestRegressor", "regression", SMALL | {"aggregation": "median"}),
    ("RandomForestClassifier", "multiclass", SMALL | {"voting": "hard"}),
    ("AdaBoostRegressor", "regression", {"n_estimators": 10}),
    ("AdaBoostClassifier", "binary", {"n_estimators": 10}),
    ("AdaBoostClassifier", "multiclass", {"n_estimators": 10}),
    ("GradientBoostingRegressor", "regression", TUNED | {"loss": "poisson"}),
    ("GradientBoostingClassifier", "binary", TUNED),
    ("GradientBoostingClassifier", "multiclass", TUNED),
]
AWKWARD = [
    "it's",
    'a "b"',
    "back\\slash\\",
    "*/ /* --",
    "what??/",
    "line\nbreak",
    "line\r\nbreak",
    "grün 青 😀",
    "{0} %s $1 ?",
    "');--",
    "v0",
    "stage_1",
    "prediction",
    "x" * 70,
]


def assert_agrees(runtime, model, frame):
    result = runtime.predict(model, frame)
    if hasattr(model, "classes_"):
        assert_allclose(result[:, 1:], model.predict_proba(frame), rtol=0, atol=1e-12)
        assert list(map(str, result["prediction"])) == list(map(str, model.predict(frame)))
    else:
        assert_allclose(result["prediction"], model.predict(frame), rtol=1e-12, atol=1e-12)
    return result


def tree_of(frame, **params):
    """Fit a tree that gives each row a leaf of its own."""
    model = woodlot.DecisionTreeRegressor(n_jobs=1, **params)
    return model.fit(frame, np.arange(len(frame), dtype=float))


def with_fold_model(model, **changes):
    fold_model = replace(model_of(model).fold_models[0], **changes)
    set_model(model, replace(model_of(model), fold_models=(fold_model,)))
    return model


def staircase(frame, feature, thresholds):
    """Make one deep tree, which predicts how many ascending thresholds a feature exceeds."""
    model, n = tree_of(frame, max_depth=1), len(thresholds)
    trees = replace(
        model_of(model).fold_models[0].trees,
        split_start=np.array([0, n]),
        feature=np.zeros(n, np.int32),
        children=np.c_[~np.arange(n), [*range(1, n), ~n]].astype(np.int32),
        threshold=np.array(thresholds, float),
        missing_left=(np.arange(n) == n // 2).astype(np.uint8),
        gain_share=np.zeros(n, np.float32),
        value_row=np.arange(n + 1, dtype=np.int32),
        cover=np.ones(n + 1, np.float32),
        values=np.arange(n + 1.0)[:, None],
        deviation=np.empty(0, np.float32),
        row_count=np.empty(0, np.uint32),
        variance=np.empty(0, np.float32),
    )
    return with_fold_model(model, trees=trees, features=(feature,), base=np.zeros(1))


@pytest.fixture(scope="module", params=MODELS, ids=lambda case: f"{case[0]}-{case[1]}")
def fitted(request, mixed, target_for):
    name, task, params = request.param
    return getattr(woodlot, name)(n_jobs=1, **params).fit(mixed[0], target_for(task, mixed[1]))


def test_every_kind_of_model(fitted, mixed, runtime):
    is_nan = pl.int_range(pl.len()) % 9 == 8
    new = mixed[2].with_columns(size=pl.when(is_nan).then(np.nan).otherwise("size"))
    assert_agrees(runtime, fitted, new)


def test_thresholds_compare_exactly_in_a_very_deep_tree(runtime):
    rng = np.random.default_rng(0)
    sizes = 10.0 ** np.r_[rng.integers(-307, 307, 900), np.zeros(300)]
    edges = [-np.inf, -5e-324, 0.0, 0.1, 0.5, 2.0**53, 2.0**63, 1.7976931348623157e308, np.inf]
    thresholds = np.unique(np.r_[edges, rng.normal(size=len(sizes)) * sizes])
    with np.errstate(over="ignore"):
        frame = pl.DataFrame({"x": np.r_[thresholds, np.nextafter(thresholds, np.inf), np.nan]})
    model = staircase(frame[1:9], Feature(0, "number"), thresholds)
    result = assert_agrees(runtime, model, frame)
    assert result["prediction"][: len(thresholds)].to_list() == list(range(len(thresholds)))


@pytest.mark.parametrize(
    ("part", "zone", "thresholds"),
    [
        ("month", None, np.arange(12)),
        ("day", "America/New_York", np.arange(31)),
        ("weekday", "Asia/Kolkata", np.arange(7)),
        ("day_of_year", None, np.arange(366)),
        ("hour", "Europe/Paris", np.arange(48) / 2),
    ],
)
def test_calendar_parts(part, zone, thresholds, runtime):
    days = np.r_[np.random.default_rng(0).integers(-20_000, 47_000, 150), -1, 0, 11_016, 18_714]
    ticks = (days[:, None] * 86_400_000_000 + np.array([-1, 0, 1, 3_600_000_000])).ravel()
    frame = pl.DataFrame({"when": pl.Series([*ticks.tolist(), None]).cast(pl.Datetime("us", zone))})
    model = staircase(frame, Feature(0, part), thresholds)
    if zone:
        assert model_of(model).schema.columns[0].calendar_zone == zone
    assert assert_agrees(runtime, model, frame)["prediction"].n_unique() > 5


def test_dates_and_single_microseconds(runtime):
    moments = [datetime(1969, 12, 31, 23, 59, 59, 999_990) + timedelta(0, 0, k) for k in range(20)]
    for values in (moments, [date(1969, 12, 25) + timedelta(k) for k in range(20)]):
        frame = pl.DataFrame({"when": values})
        assert assert_agrees(runtime, tree_of(frame), frame)["prediction"].n_unique() == 20


def test_a_trend_and_an_offset(runtime):
    day = np.arange(200.0)
    frame = pl.DataFrame({"day": day, "x": day % 7, "shift": day % 3})
    model = woodlot.GradientBoostingRegressor(n_estimators=3, trend=True, n_jobs=1)
    model.fit(frame, day / 5 + day % 7 + day % 3, time="day", offset="shift")
    assert model_of(model).trend.slopes[0] > 0.1
    assert_agrees(
        runtime, model, frame[:4].with_columns(day=pl.Series([900.0, None, np.inf, -5.0]))
    )


def test_each_class_has_an_offset_and_may_be_certain(mixed, target_for, runtime):
    X, offset = mixed[0].select("size"), np.random.default_rng(0).normal(size=(300, 3))
    model = woodlot.GradientBoostingClassifier(n_jobs=1, **TUNED)
    model.fit(X, target_for("multiclass", mixed[1]), offset=offset)
    offset *= 1000
    frame = X.hstack(pl.DataFrame(offset, ["offset_0", "offset_1", "offset_2"], orient="row"))
    expected = model.predict_proba(X, offset=offset)
    assert_allclose(runtime.predict(model, frame)[:, 1:], expected, atol=1e-12)


def test_names_categories_and_classes_stay_text(runtime):
    texts = [*AWKWARD, "Case", "case", *["nul\0a", "nul\0b"] * (runtime.name != "postgres")]
    # Each column tells only one text from the others, so the tree needs all the columns.
    columns = {name: [text if text == name else None for text in texts] for name in AWKWARD}
    frame = pl.DataFrame(columns | {"rest": [None if text in AWKWARD else text for text in texts]})
    frame = pl.concat([frame] * 3)
    labels = [f"{k} {text}" for k, text in enumerate(texts) if "\0" not in text]
    y = (labels + ["0 it's", "other"] * (len(labels) < len(texts))) * 3
    model = woodlot.DecisionTreeClassifier(text_features=None).fit(frame, y)
    assert assert_agrees(runtime, model, frame)["prediction"].to_list() == y


def test_case_and_spaces_are_forgiven_unless_they_tell_categories_apart(runtime):
    frame = pl.DataFrame({"c": ["red", "grün", "Ab", "aB", "Straße", None] * 3})
    model = woodlot.DecisionTreeRegressor().fit(frame, [1.0, 2, 3, 4, 5, 6] * 3)
    texts = [" RED\t", "GRÜN", "gru\u0308n", "Ab", "aB", "ab", "STRASSE", "", " ", "new", None]
    result = runtime.predict(model, pl.DataFrame({"c": texts}))
    assert result["prediction"].to_list() == [1, 2, 2, 3, 4, 6, 5, 6, 6, 6, 6]


@pytest.mark.parametrize(
    ("categories", "others"),
    [([7, -3, 0, 2**53], [-4, 1, 2**54]), ([0.1, 1e-7, 3.0], [0.2, np.inf]), ([True, False], [])],
)
def test_categories_that_are_numbers(categories, others, runtime):
    frame = pl.DataFrame({"c": [*categories, None] * 3})
    model = woodlot.DecisionTreeRegressor(categorical_features=["c"])
    model.fit(frame, np.arange(len(frame)) % (len(categories) + 1))
    new = pl.concat([frame, pl.DataFrame({"c": others}, frame.schema)])
    assert assert_agrees(runtime, model, new)["prediction"].n_unique() == len(categories) + 1


@pytest.mark.parametrize(
    ("texts", "retyped"),
    [
        (["007", "12", "0"], [7, 12, 0]),
        (["007", "12", "1.50"], [7.0, 12.0, 1.5]),
        (["Yes", "No"], [True, False]),
        (["t", "f"], [True, False]),
    ],
)
def test_text_categories_that_a_csv_reader_has_given_another_type(texts, retyped, database):
    frame = pl.DataFrame({"c": [*texts, None] * 3})
    model = woodlot.DecisionTreeRegressor(categorical_features=["c"])
    model.fit(frame, np.arange(len(frame)) % (len(texts) + 1))
    # SQLite has no booleans, so a CSV file's words stay text there.
    cells = texts if database.name == "sqlite" and retyped[0] is True else retyped
    result = database.predict(model, pl.DataFrame({"c": [*cells, None]}))
    assert result["prediction"].to_list() == list(range(len(texts) + 1))
    others = database.predict(model, pl.DataFrame({"c": ["7", "12.0", "true"]}))
    assert others["prediction"].to_list() == [len(texts)] * 3


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([True, False], [["True", "False"], ["t", "f"], [" YES", "no"], ["1", "0"]]),
        ([np.inf, -np.inf, 1.0], [["inf", "-inf", "1"], ["Infinity", "-Infinity", "1.0"]]),
        ([time(0), time(13, 30)], [["00:00:00", "13:30:00.000000000"]]),
        (
            [datetime(2024, 1, 1, 12, minute, tzinfo=UTC) for minute in (0, 10, 20)],
            [
                ["2024-01-01T07:00:00.0-0500", "2024-01-01 12:10:00+00", "2024-01-01T12:20:00Z"],
                ["2024-01-01T17:30:00+0530", "2024-01-01 17:40:00 +05:30", "2024-01-01 12:20"],
            ],
        ),
    ],
)
def test_sqlite_reads_the_text_of_a_csv_import(values, texts, tmp_path):
    model = tree_of(pl.DataFrame({"c": [*values, None]}))
    with closing(SQLite(tmp_path)) as database:
        for cells in texts:
            result = database.predict(model, pl.DataFrame({"c": [*cells, ""]}))
            assert result["prediction"].to_list() == list(range(len(values) + 1))


@pytest.mark.parametrize(
    ("values", "unreadable"),
    [
        ([1.0, 1200.0], ["$1,700", "1,200", "12%", "1 200", "1.2.3", "0x10", "1e", "many", b"12"]),
        ([True, False], ["maybe", "1st"]),
        (
            [date(2013, 1, 1), date(2013, 12, 31)],
            ["12/31/2013", "2013", "now", "12:30", "2013-02-31", "2013-12-31 01:30:00 PM"],
        ),
        ([time(0), time(13, 30)], ["1:30 PM", "25:00:00", "1330"]),
        ([timedelta(0), timedelta(1)], ["1 days 00:00:00", "01:30:00", 86_400 * 10**9]),
    ],
)
def test_sqlite_names_the_column_of_a_cell_that_it_cannot_read(values, unreadable, tmp_path):
    frame = pl.DataFrame({"it's": [*values, None]})
    model = tree_of(frame)
    with closing(SQLite(tmp_path)) as database:
        assert database.predict(model, frame)["prediction"].to_list() == [0, 1, 2]
        markers = pl.DataFrame({"it's": ["", " ", "NA", "n/a", " NaN", "null", "?", "\\N"]})
        assert set(database.predict(model, markers)["prediction"]) == {2}
        for cell in unreadable:
            with pytest.raises(sqlite3.OperationalError, match=r"""column input."it'+s" needs"""):
                database.predict(model, pl.DataFrame({"it's": [cell]}))


@pytest.mark.parametrize("declared", ["", "TEXT", "REAL", "INTEGER"])
def test_sqlite_reads_plain_numbers_from_text_in_a_column_of_any_type(declared, tmp_path):
    texts = ["-1.5e3", "-.5", "+0", " 007 ", "8.", "9007199254740993", "1E30"]
    model = tree_of(pl.DataFrame({"c": list(map(float, texts))}))
    with closing(SQLite(tmp_path)) as database:
        path = database.export(model)
        database.connection.execute(f"CREATE TABLE input (c {declared})")
        database.connection.executemany("INSERT INTO input VALUES (?)", zip(texts))
        assert database.run(path)["prediction"].to_list() == list(range(len(texts)))
        database.connection.execute("INSERT INTO input VALUES ('1,200')")
        with pytest.raises(sqlite3.OperationalError, match="a plain number, but has 1,200"):
            database.run(path)


@pytest.mark.parametrize("values", [["a", "b", "c", "new"], [1, 2, 3, -4]])
def test_the_last_category_may_take_unseen_ones(values, runtime):
    model = woodlot.DecisionTreeRegressor(categorical_features=["c"])
    fitted = model_of(model.fit(pl.DataFrame({"c": [*values[:3], None] * 3}), [1.0, 2, 3, 4] * 3))
    column = replace(fitted.schema.columns[0], last_takes_unseen=True)
    set_model(model, replace(fitted, schema=replace(fitted.schema, columns=(column,))))
    result = assert_agrees(runtime, model, pl.DataFrame({"c": [*values, None]}))
    assert result["prediction"].to_list() == [1, 2, 3, 3, 4]


def test_a_lookup_among_many_categories(runtime):
    frame = pl.DataFrame({"c": [f"c{k}" for k in range(300)] * 2})
    lookup = np.random.default_rng(0).normal(size=301)
    model = staircase(frame, Feature(0, "lookup", lookup, "mean target"), np.sort(lookup))
    new = pl.concat([frame, pl.DataFrame({"c": ["unseen"]})])
    assert assert_agrees(runtime, model, new)["prediction"].n_unique() == 301


def test_the_codes_of_an_imported_model(runtime):
    codes = np.arange(200.0)[:, None] % 8
    source = lightgbm.LGBMRegressor(n_estimators=3, min_data_per_group=1, n_jobs=1, verbose=-1)
    model = woodlot.import_model(source.fit(codes, codes[:, 0] % 3, categorical_feature=[0]))
    new = np.r_[np.arange(-2, 10, 0.5), np.nan][:, None]
    frame = pl.DataFrame(new, model_of(model).schema.names)
    assert_allclose(runtime.predict(model, frame)["prediction"], source.predict(new), atol=1e-12)


def test_a_model_without_any_split(runtime):
    frame = pl.DataFrame({"x": [1.0, 1.0]})
    assert runtime.predict(tree_of(frame), frame)["prediction"].to_list() == [0.5, 0.5]


def test_a_columns_collation_is_not_used(database):
    model = woodlot.DecisionTreeRegressor().fit(pl.DataFrame({"c": ["a", "A"] * 3}), [1.0, 2] * 3)
    execute, collation = database.connection.execute, "nocase"
    if database.name == "postgres":
        collation = "pg_temp.nocase"
        rules = "provider = icu, locale = 'und-u-ks-level2', deterministic = false"
        execute(f"CREATE COLLATION {collation} ({rules})")
    execute(f"CREATE TEMPORARY TABLE input (c text COLLATE {collation})")
    execute("INSERT INTO input VALUES ('a'), ('A')")
    assert execute("SELECT count(*) FROM input WHERE c = 'a'").fetchone() == (2,)
    assert database.run(database.export(model))["prediction"].to_list() == [1, 2]


def test_the_query_keeps_columns_and_can_be_a_view(database):
    frame = pl.DataFrame({"x": [0.0, 1.0], "v0": ["a", "b"], 'i"d': [5, 6]})
    model = tree_of(frame.select("x"))
    database.load(frame)
    query = database.export(model, keep=['i"d', "v0"]).read_text("utf-8")
    database.connection.execute(f"CREATE TEMPORARY VIEW scored AS {query}")
    select = f"SELECT * FROM scored WHERE {quoted(frame.columns[2])} = 6"
    assert database.connection.execute(select).fetchall() == [(6, "b", 1.0)]
    with pytest.raises(ValueError, match="Cannot keep 'prediction'"):
        database.export(model, keep="prediction")


def test_a_column_that_the_table_lacks_is_an_error(database):
    model = tree_of(pl.DataFrame({"height": [0.0, 1.0]}))
    with pytest.raises(Exception, match="height"):
        database.predict(model, pl.DataFrame({"width": [0.0]}))


def test_names_that_a_database_takes_for_one(database):
    alike, unlike = ["a", "A"], ["é" * 31 + "éa", "é" * 31 + "èb"]
    if database.name == "postgres":
        alike, unlike = unlike, alike
    rows = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
    with pytest.raises(ValueError, match="for the same name"):
        database.export(tree_of(pl.DataFrame(rows, alike, orient="row")))
    frame = pl.DataFrame(rows, unlike, orient="row")
    assert_agrees(database, tree_of(frame), frame)

    model = woodlot.DecisionTreeClassifier().fit(frame, alike * 2)
    with pytest.warns(UserWarning, match="position of their class"):
        result = assert_agrees(database, model, frame)
    assert result.columns == ["prediction", "probability_0", "probability_1"]


def test_nul_in_a_name(runtime):
    frame = pl.DataFrame({"a\0b": [0.0, 1.0]})
    model = woodlot.DecisionTreeRegressor().fit({"a\0b": [0.0, 1.0]}, [0.0, 1.0])
    if runtime.name == "c":
        assert runtime.texts(runtime.export(model), "woodlot_inputs") == frame.columns
    else:
        with pytest.raises(ValueError, match="no NUL character"):
            runtime.export(model)


def test_a_model_that_is_too_large_is_refused_with_the_way_out(runtime, monkeypatch):
    frame = pl.DataFrame({"x": np.arange(8.0)})
    limit = (DIALECTS[runtime.name], "most_leaves") if runtime.name != "c" else None
    monkeypatch.setattr(*limit or (c_file, "MOST_LEAVES"), 7)
    with pytest.raises(ValueError, match=r'8 leaves, and the limit is 7\..*preset="compact"'):
        runtime.export(tree_of(frame))
    assert not list(runtime.folder.iterdir())


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_the_limit_on_columns_is_the_databases_own(database):
    most = DIALECTS[database.name].most_columns
    database.connection.execute("SELECT " + ", ".join(["1"] * most))
    with pytest.raises(Exception, match=r"too many columns|at most 1664"):
        database.connection.execute("SELECT " + ", ".join(["1"] * (most + 1)))
    model = tree_of(pl.DataFrame({"x": [0.0, 1.0]}))
    with pytest.raises(ValueError, match=f"{most + 1:,} columns"):
        database.export(model, keep=[f"c{k}" for k in range(most)])


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_sqlite_takes_the_most_nested_tree_that_is_not_refused(database):
    def balanced(depth):
        frame = pl.DataFrame({"x": np.arange(2.0**depth) / 3})
        return tree_of(frame, max_bins=2**depth), frame[::37]

    most = DIALECTS["sqlite"].most_nested
    assert_agrees(database, *balanced(most))
    with pytest.raises(ValueError, match=f"nest {most + 1} CASE expressions"):
        database.export(balanced(most + 1)[0])


@pytest.mark.parametrize("database", ["postgres"], indirect=True)
def test_postgres_does_not_plan_to_compile_the_trees(database):
    frame = pl.DataFrame({"x": np.arange(1000.0)})
    query = database.export(tree_of(frame, max_bins=1000)).read_text("utf-8")
    execute = database.connection.execute
    execute("CREATE TEMPORARY VIEW input AS SELECT generate_series(1, 100000) AS x")
    assert "JIT" not in str(execute(f"EXPLAIN {query}").fetchall())


@pytest.mark.parametrize("runtime", ["c"], indirect=True)
def test_c_links_with_another_file(runtime):
    source = runtime.export(tree_of(pl.DataFrame({"x": [0.0, 1.0, 2.0]})))
    main, program = runtime.folder / "main.c", runtime.folder / "main"
    main.write_text(
        f'#define WOODLOT_DECLARATIONS_ONLY\n#include "{source.name}"\n'
        "int main(void) {\n"
        "  double row[WOODLOT_N_INPUTS] = {2}, outputs[WOODLOT_N_OUTPUTS];\n"
        "  woodlot_predict(row, outputs);\n"
        "  return (int)outputs[0];\n"
        "}\n"
    )
    command = ["cc", "-std=c99", "-Wall", "-Werror", main, source, "-o", program, "-lm"]
    subprocess.run(command, check=True)
    assert subprocess.run(program).returncode == 2
    fast = subprocess.run([*command, "-ffast-math"], capture_output=True, text=True)
    assert "cannot be compiled with -ffast-math" in fast.stderr
