"""Regular expressions for the texts that are a category but for case and surrounding spaces.

ONNX cannot strip a text, and its lower case depends on a locale. The expressions use only classes
and alternatives, which mean the same to every runtime.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

_CASED_CHARACTERS = 0x20000
"""Unicode has no case and no space beyond these."""
_LONGEST_FOLDING = 3


def any_spelling_of(spellings: Iterable[str]) -> str:
    """Return a regular expression for the texts whose `strip().casefold()` is among these."""
    return f"{_spaces()}(?:{'|'.join(map(_unfolded, spellings))}){_spaces()}"


def _unfolded(text: str) -> str:
    """Return an expression for all that folds to this text. One ß, for example, folds to ss."""
    if len(text) <= 1:
        return _one_of([text, *_foldings().get(text, ())]) if text else ""
    middle = len(text) // 2
    ways = [_unfolded(text[:middle]) + _unfolded(text[middle:])]
    for start in range(max(0, middle - _LONGEST_FOLDING + 1), middle):
        for end in range(middle + 1, min(len(text), start + _LONGEST_FOLDING) + 1):
            if single := _foldings().get(text[start:end]):
                ways.append(_unfolded(text[:start]) + _one_of(single) + _unfolded(text[end:]))
    return ways[0] if len(ways) == 1 else f"(?:{'|'.join(ways)})"


def _one_of(characters: list[str]) -> str:
    escaped = re.sub(r"[^\w\x80-\U0010ffff]", lambda c: f"\\x{ord(c[0]):02x}", "".join(characters))
    return escaped if len(characters) == 1 else f"[{escaped}]"


@cache
def _spaces() -> str:
    return _one_of([c for c in map(chr, range(_CASED_CHARACTERS)) if c.isspace()]) + "*"


@cache
def _foldings() -> dict[str, list[str]]:
    """Return, for each folded text, the other characters that fold to it."""
    found = defaultdict(list)
    for character in map(chr, range(_CASED_CHARACTERS)):
        if character.casefold() != character:
            found[character.casefold()].append(character)
    return dict(found)
