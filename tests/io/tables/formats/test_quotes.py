"""A stray quote is text or an error, and never swallows a row."""

import pytest

from woodlot.io.tables import TableError, read_table

TEXTS = [f"message {n} about the parcel" for n in range(30)]


def table(texts, separator, labels="ab"):
    rows = (f"{labels[n % len(labels)]}{separator}{text}\n" for n, text in enumerate(texts))
    return f"label{separator}text\n" + "".join(rows)


def with_strays(opening, closing):
    texts = list(TEXTS)
    texts[opening], texts[closing] = '"Wait for me', 'a screen of 27"'
    return texts


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("text", ['"Soon" she wrote', 'a 27" screen', '"He said "no" twice"'])
def test_quotes_that_enclose_no_whole_cell_are_text(save, separator, text):
    texts = [*TEXTS[:9], text, *TEXTS[9:]]
    assert read_table(save(table(texts, separator)))["text"].to_list() == texts


@pytest.mark.parametrize("rows", [(5, 25), (5, 6), (25, 5), (0, 29)], ids=str)
def test_stray_quotes_between_tabs_are_text(save, rows):
    texts = with_strays(*rows)
    assert read_table(save(table(texts, "\t")))["text"].to_list() == texts


def test_stray_quotes_do_not_join_two_cells_between_tabs(save):
    path = save('a\tb\n"Wait\t27"\nx\t"so ""it"" is"\n')
    assert read_table(path).rows() == [('"Wait', '27"'), ("x", 'so "it" is')]


@pytest.mark.parametrize("labels", ["ab", range(30), [f"id{n}" for n in range(30)]], ids=type)
@pytest.mark.parametrize("rows", [(5, 25), (5, 6), (25, 5), (0, 29)], ids=str)
def test_other_files_need_the_option(save, rows, labels):
    texts = with_strays(*rows)
    path = save(table(texts, ",", labels))
    with pytest.raises(TableError, match=rf"line {rows[0] + 2}: .* multiline=False"):
        read_table(path)
    assert read_table(path, multiline=False)["text"].to_list() == texts


def test_so_does_one_column(save):
    path = save("\n".join(["text", *with_strays(5, 25)]))
    with pytest.raises(TableError, match="look like rows of their own"):
        read_table(path)
    assert [read_table(path, multiline=spans).height for spans in (False, True)] == [30, 10]


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("labels", ["ab", range(30)], ids=type)
@pytest.mark.parametrize("cell", ["12 High St\nBath, UK", "Dear Sir,\n\nthanks, truly\nBest, Ann"])
def test_a_real_cell_of_several_lines(save, separator, labels, cell):
    path = save(table([f'"{cell}"' if n % 3 else n for n in range(30)], separator, labels))
    assert read_table(path, text="text")["text"].to_list()[:3] == ["0", cell, cell]


@pytest.mark.parametrize("other", ['"Bath, UK"', 'a 24" screen'])
def test_other_quotes_do_not_excuse_stray_ones(save, other):
    names = [f"{'abcdef'[n // 5]}{'vwxyz'[n % 5]}" for n in range(30)]
    texts = [*with_strays(5, 25 if "," in other else 6)[:-1], other]
    with pytest.raises(TableError, match=r"line 7: .* look like rows"):
        read_table(save(table(texts, ",", names)))


def test_swallowed_rows_whose_label_no_other_row_has(save):
    with pytest.raises(TableError, match="look like rows"):
        read_table(save(table(with_strays(19, 29), ",", "a" * 20 + "b" * 10)))


def test_one_column_of_texts_with_line_breaks(save):
    path = save('text\n"good\nreally"\nbad\n"so, so"\n')
    assert read_table(path)["text"].to_list() == ["good\nreally", "bad", "so, so"]
