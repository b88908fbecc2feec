from datetime import date

import pytest

import woodlot
from woodlot.io.tables import TableError, read_table
from woodlot.io.tables.formats import json_lines

LINES = """{"town": "Malm\\u00f6", "kg": 1.234, "late": true, "sold": "2024-01-31"}

{"kg": NaN, "town": "a\\nb", "late": null, "zip": "01234"}
{"town": null, "kg": 2, "late": false, "n": 9007199254740993}
"""


@pytest.mark.parametrize("block_rows", [1, 100])
def test_keys_may_come_in_any_order_or_be_absent(save, monkeypatch, block_rows):
    monkeypatch.setattr(json_lines, "_BLOCK_ROWS", block_rows)
    frame = read_table(save("\ufeff" + LINES))
    assert frame.columns == ["town", "kg", "late", "sold", "zip", "n"]
    assert frame.rows() == [
        ("Malmö", 1.234, True, date(2024, 1, 31), None, None),
        ("a\nb", None, None, None, "01234", None),
        (None, 2, False, None, None, 2**53 + 1),
    ]


def test_stored_numbers_beside_text_with_decimal_commas(save):
    assert read_table(save('{"a": 1.234, "b": "1.234"}'), decimal=",").row(0) == (1.234, 1234)


def test_a_list_is_refused_unless_it_is_not_needed(save):
    path = save('{"kg": 1}\n{"kg": 2, "tags": ["a"]}\n')
    with pytest.raises(TableError, match=r"line 2: 'tags' holds a list .* drop=\['tags'\]"):
        read_table(path)
    model = woodlot.DecisionTreeRegressor().fit({"kg": [1]}, [1])
    assert (
        read_table(path, drop="tags").rows() == read_table(path, model=model).rows() == [(1,), (2,)]
    )


@pytest.mark.parametrize("line", ['{"a": ', "[1]", "5", '{"a": 1} {"a": 2}'])
def test_a_line_that_is_no_object(save, line):
    with pytest.raises(TableError, match="line 2 is not one whole object"):
        read_table(save('{"a": 1}\n' + line))


def test_a_comment_on_top_does_not_make_it_csv(save):
    with pytest.raises(TableError, match="line 1 is not one whole object"):
        read_table(save('# May\n{"a": 1}\n{"a": 2}\n'))
