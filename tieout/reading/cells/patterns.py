"""The project file's patterns as regular expressions, to be tried on many keys at once."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.reading.text import quoted
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Mask

MISSPELT = "misspelt_name"
_TOKEN = re.compile(r"\[!?\]?[^\]]*\]|.", re.DOTALL)
_LETTER = r"[^\x00-\x40\x5b-\x60\x7b-\x7f]"
"""An ASCII letter, or any other character outside ASCII. Unicode's own class is slow to compile."""
_LONG_WORD = 5


def tokens_of(pattern: str) -> list[str]:
    """Returns a shell pattern's characters, with each set in brackets as one."""
    return _TOKEN.findall(pattern)


def as_regex(pattern: str) -> str:
    """Returns a shell pattern, with `*`, `?` and sets, in the syntax of Arrow's regular
    expressions."""
    return "".join(map(_token_regex, tokens_of(pattern)))


def fitting(names: pa.Array, regex: str, *, ignore_case: bool = False) -> Mask:
    """Returns which of the names match a regular expression from end to end."""
    found = pc.match_substring_regex(names, f"(?s)^(?:{regex})$", ignore_case=ignore_case)
    return np.asarray(found.to_numpy(zero_copy_only=False), bool)


def near_miss(pattern: str, names: pd.Index, *, sets: bool = False) -> str | None:
    """Returns the first name that a pattern misses by one letter, in a word of five letters or
    more.

    The letter may be extra, missing, wrong or swapped. With `sets`, brackets are sets of
    characters. Otherwise they are plain text.
    """
    tokens, spellings = tokens_of(pattern) if sets else list(pattern), []
    regexes = list(map(_token_regex, tokens))
    letters = "".join("a" if token.isalpha() else " " for token in tokens)
    for word in re.finditer(f"a{{{_LONG_WORD - 1},}}", letters):
        before, after = "".join(regexes[: word.start()]), "".join(regexes[word.end() :])
        variants = _one_letter_variants(regexes[word.start() : word.end()])
        spellings.append(f"{before}(?:{'|'.join(variants)}){after}")
    if not (spellings and len(names)):
        return None
    near = names[fitting(keys.as_arrow(names), "|".join(spellings), ignore_case=True)]
    return str(near[0]) if len(near) else None


def has_long_word(pattern: str) -> bool:
    """Returns whether a pattern has a word that is long enough for `near_miss`."""
    return re.search(rf"[^\W\d_]{{{_LONG_WORD - 1}}}", pattern) is not None


def misspelt(pattern: str, where: str, meant: str) -> str:
    """Returns the message that refuses a pattern for which `near_miss` has found a name."""
    return (
        f"{quoted(pattern)}, of {where}, matches nothing, and misses {quoted(meant)} by a letter. "
        "Correct it, or take it out if it is not meant for that."
    )


def _one_letter_variants(word: list[str]) -> Iterator[str]:
    """Yields the spellings that are one letter from a word.

    Either the word or the spelling is long.
    """
    for at in range(len(word) + 1):
        yield "".join([*word[:at], _LETTER, *word[at:]])
    for at in range(len(word)) if len(word) >= _LONG_WORD else ():
        yield "".join([*word[:at], f"{_LETTER}?", *word[at + 1 :]])
        yield "".join([*word[:at], *word[at : at + 2][::-1], *word[at + 2 :]])


def _token_regex(token: str) -> str:
    if token in ("*", "?"):
        return ".*" if token == "*" else "."
    if len(token) < 3:
        return literally(token)
    negated = token[1] == "!"
    members = re.findall(r"(?s)(.)(?:-(.))?", token[1 + negated : -1])
    ranges = [f"{_literal(a)}-{_literal(b or a)}" for a, b in members if a <= (b or a)]
    if not ranges:
        return "." if negated and members else r"[^\s\S]"
    return f"[{'^' * negated}{''.join(ranges)}]"


def _literal(character: str) -> str:
    return character if character.isalnum() else f"\\x{{{ord(character):x}}}"


def literally(text: str) -> str:
    """Returns a regular expression for just this text."""
    return "".join(map(_literal, text))
