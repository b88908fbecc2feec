"""Free text: its terms, telling it from other columns, and its vocabulary."""

import pickle
import tracemalloc
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from data.schemas import learn_schema

import woodlot
from woodlot.data.column import Column
from woodlot.data.profile import merge, profile
from woodlot.data.schema import Schema
from woodlot.data.text import vocabulary
from woodlot.data.text.distinct_texts import factorise_texts
from woodlot.data.text.tokens import WHOLE, terms_of, whole_term
from woodlot.data.text.words import TermNumbers, Words

WORDS = {
    "English": "stale fresh bread came late again and the box was open",
    "Russian": "чёрствый свежий хлеб пришёл поздно снова и коробка была открыта",
    "Arabic": "قديم طازج خبز وصل متأخرا مرة أخرى الصندوق كان مفتوحا",
    "Hindi": "बासी ताज़ा रोटी देर से आई और डिब्बा खुला था",
    "Korean": "오래된 신선한 빵이 늦게 다시 왔고 상자가 열려 있었다",
    "Chinese": "过期 新鲜 面包 送来 很晚 而且 盒子 已经 打开",
    "Japanese": "古い 新しい パンが また 遅れて 届き 箱は 開いて いた",
    "Thai": "เก่า สดใหม่ ขนมปัง มาถึง ช้ามาก และ กล่อง เปิดอยู่",
}
UNSPACED = ("Chinese", "Japanese", "Thai")
N = 200


def reviews(language="English", seed=0):
    """Return texts and labels. Only a text with a true label has the language's first word."""
    rng, (bad, good, *others) = np.random.default_rng(seed), WORDS[language].split()
    y, join = rng.random(N) < 0.5, ("" if language in UNSPACED else " ").join
    clues = [bad if label else good for label in y]
    return [join(rng.permutation([clue, *rng.choice(others, 6)])) for clue in clues], y


def column_of(cells, **options):
    with warnings.catch_warnings(action="ignore"):
        return learn_schema(pd.DataFrame({"x": cells}), **options).columns[0]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("Not GOOD, don't!", {"not", "good", "don't", "not good", "good don't", "!"}),
        ("Don’t, STRAßE", {"don't", "strasse", "don't strasse"}),
        ("ｃａｆｅ\u0301 ca\u00adfé", {"café", "café café"}),
        ("ताज़ा रोटी", {"ताज़ा", "रोटी", "ताज़ा रोटी"}),
        ("很好吃 ok", {"很", "好", "吃", "很好", "好吃", "很好吃", "ok"}),
        ("ดีมา", {"ดี", "ม", "า", "ดีม", "มา", "ดีมา"}),
        ("good👍🏽", {"good", "👍", "good 👍"}),
        (" ?! ", {"?", "!"}),
        ("C++, C# or C", {"c++", "c#", "or", "c", "c++ c#", "c# or", "or c", "+", "#"}),
        ("é .NET -5", {"é", ".net", "-5", "é .net", ".net -5"}),
        ("AB- 1-5.Then", {"ab-", "1", "5", "then", "ab- 1", "1 5", "5 then"}),
        ("salt+oil :(", {"salt", "oil", "salt oil", "+", ":("}),
    ],
)
def test_terms(text, terms):
    assert terms_of(text) == terms


def random_texts(pieces, n_texts):
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(pieces, rng.integers(12))) for _ in range(n_texts)]


@pytest.mark.parametrize("keeps_signs", [True, False])
def test_the_core_cuts_ascii_as_the_patterns_cut_any_text(keeps_signs):
    pieces = [*"aB_19 +++--..#''", *"\t\n\0()[,;:=/<>!?%$@&*^~", "ab", "abc", ":-", " ", " "]
    for text in random_texts(pieces, 20_000):
        # The dash is no part of any term, but has the patterns do the cutting.
        assert terms_of(text, keeps_signs) == terms_of(f"{text}—", keeps_signs), text


@pytest.mark.parametrize("n_threads", [1, 3])
def test_terms_are_counted_and_found_alike_on_any_threads(n_threads):
    texts = random_texts([*"abcé+  ", "é" * 20], 600)
    counts = Counter(texts)
    n_rows_with = Counter(term for text in texts for term in terms_of(text))
    kept = [term for term, n in n_rows_with.items() if n > 1 and len(term) <= 60]
    words = vocabulary.learn_vocabulary(counts, len(texts), n_threads)
    terms = [word for word in words if not word.startswith(WHOLE)]
    assert terms == sorted(kept, key=lambda term: (-n_rows_with[term], term))

    numbers = TermNumbers(zip(words, range(len(words)), strict=True))
    found = Words.of(texts, numbers, True, n_threads)
    for text, row in zip(texts, np.split(found.words, found.starts[1:-1]), strict=True):
        known = {*terms_of(text), whole_term(text)} & numbers.keys()
        assert row.tolist() == sorted(map(numbers.get, known))
    assert pickle.loads(pickle.dumps(numbers)) == numbers

    values = np.arange(len(words)) ** 2
    many = found.take(np.tile(np.arange(len(texts)), 20))
    assert np.array_equal(many.sums(values, n_threads), many.matrix(len(words)) @ values)


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("dtype", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
def test_a_column_is_factorised_in_the_order_of_its_rows(dtype, n_threads):
    texts = [text or None for text in random_texts(["a", "é", "long "], 7000)]
    whole = pa.array(texts, dtype)
    for column in whole[5:], pa.chunked_array([whole[5:9], whole[9:]]), pa.nulls(9, dtype):
        expected = [text or "" for text in column.to_pylist()]
        values, codes = factorise_texts(column, n_threads)
        assert values == list(dict.fromkeys(expected))
        assert [values[code] for code in codes] == expected


def test_a_model_from_before_signs_were_kept_drops_them():
    column = Column("x", "text", words=("c", "in c", "net"))
    assert Schema((column,), True).encode({"x": ["in C++.NET"]}).words(0).words.tolist() == [
        0,
        1,
        2,
    ]


def test_common_whole_texts_are_told_apart_though_their_words_are_the_same():
    labels = ["red box red box lid", "red box red box red box lid", "Red  Box red box lid"]
    texts, y = [*reviews()[0], *labels * 10], [0] * N + [1, 2, 1] * 10
    model = woodlot.DecisionTreeClassifier().fit({"x": texts}, y)
    assert model.predict({"x": labels}).tolist() == [1, 2, 1]
    assert 'x is "red box red box lid"' in str(woodlot.explain(model, {"x": labels[0]}))


@pytest.mark.parametrize("language", WORDS)
def test_a_word_is_found_in_new_texts_of_any_script(language):
    (texts, y), (later, truth) = reviews(language), reviews(language, seed=1)
    model = woodlot.DecisionTreeClassifier(max_depth=1).fit({"review": texts}, y)
    assert model.score({"review": later}, truth) == 1
    assert model.predict({"review": later[0]}) == truth[0]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"{i * 7919:08x}-41d4-a716-{i:012x}" for i in range(N)], "ignored"),
        ([f"user{i}@example.com" for i in range(N)], "ignored"),
        ([f"https://example.com/a page/{i}" for i in range(N)], "ignored"),
        ([f"{i} Upper Mill Road" for i in range(N)], "ignored"),
        ([f"Mon {i % 28 + 1} Jan {1800 + i} 10:00 am" for i in range(N)], "ignored"),
        ([f"Berg, Mrs. {chr(65 + i % 26)}a {chr(65 + i // 26)}o" for i in range(N)], "ignored"),
        (["neither agree nor disagree with what it says here", "agree a lot"] * 100, "category"),
        ([f"store number {i % 50} north" for i in range(N)], "category"),
        (pd.Categorical(reviews()[0] + reviews()[0][:9]), "category"),
        (reviews()[0], "text"),
        (reviews()[0][:40] + [None] * 160, "text"),
        (reviews()[0][:50] + ["no comment"] * 950, "text"),
        ([text.upper() for text in reviews()[0]], "text"),
    ],
    ids=lambda value: value if isinstance(value, str) else ascii(value[0])[:20],
)
def test_prose_is_told_from_identifiers_and_categories(cells, kind):
    assert column_of(cells).kind == kind


def test_text_features():
    table = pd.DataFrame({"review": reviews()[0], "tag": ["red hat", "red cap"] * 100, "n": 1})

    def kinds(**options):
        with warnings.catch_warnings(action="ignore"):
            return [column.kind == "text" for column in learn_schema(table, **options).columns]

    assert kinds() == [True, False, False]
    assert kinds(text_features=None) == kinds(text_features=[]) == [False] * 3
    assert kinds(categorical_features=["review"]) == [False] * 3
    for chosen in (["tag"], [1], [False, True, False]):
        assert kinds(text_features=chosen) == [False, True, False]
    for options, cause in [
        ({"text_features": "review"}, "must be None, 'auto', or a list"),
        ({"text_features": ["reveiw"]}, "not among the 3 columns"),
        ({"text_features": ["n"]}, "holds numbers, not text"),
        ({"text_features": ["tag"], "categorical_features": ["tag"]}, "in both"),
    ]:
        with pytest.raises(ValueError, match=cause):
            kinds(**options)
    with pytest.warns(UserWarning, match="not read as text, though text_features names it"):
        learn_schema({"x": ["a", "b"]}, text_features=["x"])


def test_the_vocabulary_is_the_commonest_terms_that_tell_rows_apart(monkeypatch):
    cells = [f"the {words} {'z' * 99}" for words in ("a b", "a b", "a c", "c", "d")]
    assert column_of(cells, text_features=["x"]).words == ("a", "the a", "a b", "b", "c")
    monkeypatch.setattr(vocabulary, "MAX_WORDS", 2)
    assert column_of(cells, text_features=["x"]).words == ("a", "the a")


def test_containers_partitions_and_the_model_file_agree():
    texts = [*reviews("Russian")[0], None, ""]
    schema = learn_schema(pd.DataFrame({"x": texts}))
    parts = [profile(pl.DataFrame({"x": part})) for part in (texts[90:], texts[:90])]
    assert schema == Schema.from_profile(merge(parts)) == Schema.from_json(schema.to_json())
    vocabulary = schema.columns[0].words
    expected = [
        [word in {*terms_of(text or ""), whole_term(text or "")} for word in vocabulary]
        for text in texts
    ]
    for X in (pl.DataFrame({"x": texts}), pa.table({"x": texts}), [[text] for text in texts]):
        words = schema.encode(X).words(0)
        np.testing.assert_array_equal(words.matrix(len(vocabulary)).toarray(), expected)


@pytest.mark.parametrize(
    "huge",
    [
        "stale bread " * 25_000,
        "x" * 300_000,
        "é'" * 150_000,
        "a" + "\u0301\u0316" * 150_000,
        "面包" * 10_000,
    ],
    ids=["cell", "word", "apostrophes", "marks", "unspaced"],
)
def test_one_huge_cell_takes_memory_in_step_with_its_length(huge):
    table = {"x": [*reviews()[0], huge + " fresh"]}
    terms_of("é")
    tracemalloc.start()
    try:
        schema = learn_schema(table)
        words = schema.encode(table).words(0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "fresh" in [schema.columns[0].words[i] for i in words.words[words.starts[-2] :]]
    assert peak < 100 * len(huge.encode())


def test_through_a_file(tmp_path):
    texts, y = reviews()
    texts = [f'Well, "{text}".\n{i % 9} stars' for i, text in enumerate(texts)]
    pd.DataFrame({"review": texts, "bad": y}).to_csv(tmp_path / "t.csv", index=False)
    table = woodlot.read_table(tmp_path / "t.csv")
    model = woodlot.DecisionTreeClassifier(max_depth=1).fit(table.drop("bad"), table["bad"])
    (tmp_path / "new.csv").write_text('review\n"STALE, as ever"\nfresh\n12\nNA\n')
    later = woodlot.read_table(tmp_path / "new.csv", model=model)
    assert later["review"].to_list() == ["STALE, as ever", "fresh", "12", None]
    assert model.predict(later)[:2].tolist() == [True, False]
