"""Normalises a file's text, and quotes it for messages and for settings."""

import json
import re
import unicodedata
from collections.abc import Mapping

# Every Unicode space, and the invisible marks that copying and fixed-width exports leave.
PADDING = (
    "\0\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202a\u202c\u202f\u205f\u2060\u3000\ufeff"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u200b\u200e\u200f"
)


def cleaned(text: str) -> str:
    """Returns the text without surrounding spaces, in Unicode form NFC."""
    return unicodedata.normalize("NFC", text.strip(PADDING))


def folded(header: object) -> str:
    """Returns a header without its case, spaces, hyphens and underscores."""
    text = "" if header is None else unicodedata.normalize("NFKC", cleaned(str(header)))
    return re.sub(r"[\s_-]+", "", text.casefold())


def quoted(value: object) -> str:
    """Returns a cell for a message: on one line, and not too long."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[:61])
    return f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"'


def as_setting(text: str) -> str:
    """Returns a cell, whole, as it would be pasted into the project file."""
    return json.dumps(text, ensure_ascii=False)


def as_table(pairs: Mapping[str, str]) -> str:
    """Returns an inline table, as it would be pasted into the project file."""

    def key(name: str) -> str:
        return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else as_setting(name)

    return f"{{ {', '.join(f'{key(name)} = {as_setting(text)}' for name, text in pairs.items())} }}"


def normalised_title(text: str) -> str:
    """Returns a title with plain hyphens and single spaces."""
    text = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", text))
    return " ".join(text.replace("_", " ").split())


def lowered_title(text: str) -> str:
    """Returns `normalised_title` in lower case."""
    return normalised_title(text).lower()


def name_going_on(text: str, position: int) -> list[str]:
    """Returns the rest of the phrase at a position, if it goes on as a name does: with a
    capital."""
    rest = re.match(r"\w* ((?:& )?[^\W\d][^,;:()|/-]*)", text[position:])
    words = rest[1].removeprefix("& ").split() if rest else []
    return words if words and words[0][0].isupper() else []
