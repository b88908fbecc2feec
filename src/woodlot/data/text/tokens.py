"""Cutting a text into terms: words, pairs of words and signs, or n-grams where no spaces are.

A saved vocabulary is matched against these terms, so a change here changes the model file's format.
The core cuts an ASCII text, by the same rules and on many threads. Any other text is cut here.
"""

import re
import unicodedata
from functools import cache
from itertools import groupby, pairwise

from woodlot import _core

IDEOGRAPHS = "\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
"""The characters of Chinese and Japanese, as a regular expression's ranges."""
UNSPACED_LETTERS = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
"""The letters of Thai, Lao, Burmese and Khmer, as a regular expression's ranges."""

WHOLE = "= "
"""The prefix of a term that is a whole text. No word or pair can begin with it."""

_EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff"
_LONGEST_N_GRAM = 3
_MOST_MARKS = 30
"""The most combining marks kept on one letter. Normalising takes time quadratic in their number."""
_LONGEST_LABEL = 300
# Each pattern looks at a sign before its neighbours, which is much quicker where there is none.
_SIGN_BEFORE = r"(?:[-−+](?=\d)|\.(?=\w))(?<![^\s(\[,;:=/].)"
"""A sign that begins a word, as in -5 and .NET, but not in 1-5 or at the end of a sentence."""
_SIGN_AFTER = (
    r"\+{1,3}(?![^\W\d])|[#♯♭](?![^\W\d])|[-−](?![\w-])(?:(?<=\b\w.)|(?<=\b\w\w.)|(?<=\d.))"
)
"""A sign that ends a word, as in C++, C#, AB- and HER2-, but not in salt+pepper or long-term."""
_LONE_SIGN = re.compile(r"[:;<>!?%$€£¥₹@#&*=+≤≥±](?:(?<=[:;])-?[()](?!\w)|(?<=[<>])=?|(?<![:;]))")
"""A sign that is a term wherever it stands. The words on its two sides still form a pair."""
_UNSPACED_RUN = re.compile(f"([{IDEOGRAPHS}{UNSPACED_LETTERS}]+)")
_INVISIBLE = re.compile("[\u00ad\u200c\u200d\ufe0f]")
"""A soft hyphen, the joiners and the emoji selector, which change only how a word is drawn."""


def terms_of(text: str, keeps_signs: bool = True) -> set[str]:
    """Return a text's terms. Letter case and Unicode's compatible forms make no difference."""
    return set(_core.terms_of(core_text(text, keeps_signs), keeps_signs))


def core_text(text: str, keeps_signs: bool = True) -> str | list[str]:
    """Return a text as the core takes it: in lower case if it is ASCII, or else as its terms."""
    text = _folded(text)
    if text.isascii():
        return text
    parts, terms = _UNSPACED_RUN.split(text), set()
    for spaced in parts[::2]:
        terms |= _words_and_pairs(_word_pattern(keeps_signs).findall(spaced))
    for run in parts[1::2]:
        terms |= _n_grams(_mark_patterns()[0].findall(run))
    return list(terms.union(_LONE_SIGN.findall(text)) if keeps_signs else terms)


def whole_term(text: str) -> str | None:
    """Return the term that only this very text has, or None if it is too long to be a label."""
    return WHOLE + " ".join(_folded(text).split()) if len(text) <= _LONGEST_LABEL else None


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    text = _mark_patterns()[1].sub(r"\1", _INVISIBLE.sub("", text))
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    return unicodedata.normalize("NFKC", text)


def _words_and_pairs(words: list[str]) -> set[str]:
    return {*words, *map(" ".join, pairwise(words))}


def _n_grams(characters: list[str]) -> set[str]:
    return {
        "".join(characters[start : start + n])
        for n in range(1, _LONGEST_N_GRAM + 1)
        for start in range(len(characters) - n + 1)
    }


@cache
def _word_pattern(keeps_signs: bool) -> re.Pattern[str]:
    letters = rf"\w[\w{_marks()}]*"
    word = f"{letters}(?:'{letters})*"
    if keeps_signs:
        word = f"(?:{_SIGN_BEFORE})?{word}(?:{_SIGN_AFTER})?"
    return re.compile(f"{word}|[{_EMOJI}]")


@cache
def _mark_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the patterns of a character with its marks, and of a heap of marks."""
    marks = _marks()
    return re.compile(f".[{marks}]*"), re.compile(f"([{marks}]{{{_MOST_MARKS}}})[{marks}]+")


@cache
def _marks() -> str:
    """Return the ranges of the combining marks, which `re` has no class for."""
    runs = groupby(map(chr, range(0x20000)), lambda c: unicodedata.category(c)[0] == "M")
    return "".join(f"{c[0]}-{c[-1]}" for c in (list(run) for is_mark, run in runs if is_mark))
