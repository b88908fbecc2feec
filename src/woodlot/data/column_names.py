"""What a column's name says about its numbers, where the numbers alone could be either thing."""

import re

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|#")
_IDENTIFIER_ENDINGS = frozenset({"id", "uid", "rowid", "key", "no", "nr", "seqno", "idx", "#"})
_ROW_NOUNS = frozenset(
    {"row", "rows", "rownames", "rownum", "record", "obs", "observation", "case", "sample", "entry"}
    | {"line", "serial", "seq", "index", "unnamed", "level"}
)
_CODE_WORDS = frozenset(
    {"code", "zip", "zipcode", "postcode", "postal", "plz", "fips", "sku", "icd", "isbn", "ean"}
    | {"phone", "version"}
)
_TIME_WORDS = frozenset(
    {"t", "time", "timestamp", "date", "year", "yr", "quarter", "month", "week", "day", "hour"}
    | {"minute", "second", "period", "step", "epoch", "cycle", "age"}
)


def names_an_identifier(name: str) -> bool:
    """Tell whether the name is one such as `id`, `PassengerId`, `row_number` or `Unnamed: 0`."""
    words = _words(name)
    if not words:
        return not name.strip()
    if words[-1] in _IDENTIFIER_ENDINGS or words[0] == "id":
        return True
    # A row index is an identifier, but a price index is not, nor is a level without a number.
    nouns = set(words) - {"number", "num", "name", "names"}
    return bool(nouns) and nouns <= _ROW_NOUNS and name.lower() != "level"


def names_a_code(name: str) -> bool:
    """Tell whether the name is an identifier's, or one such as `zip` or `product_code`."""
    return names_an_identifier(name) or not _CODE_WORDS.isdisjoint(_words(name))


def names_a_time(name: str) -> bool:
    """Tell whether the name is one such as `year`, `t` or `days_open`."""
    return any(word.removesuffix("s") in _TIME_WORDS for word in _words(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
