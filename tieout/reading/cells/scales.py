"""The scale that a title, a header or a number format gives to amounts, such as thousands."""

import re
from decimal import Decimal

from tieout.reading.cells.currencies import currencies_named
from tieout.reading.text import lowered_title, name_going_on, normalised_title

_CODE = r"(?:usd|eur|gbp|chf|jpy|cad|aud|sek|nok|dkk|pln|inr|cny|[$€£¥₹])"
_SCALES = {
    Decimal(10) ** power: re.compile(pattern)
    for power, pattern in {
        9: rf"billions?|\b(?:bn|mrd)\b|{_CODE}bn\b",
        7: r"\bcrores?\b",
        6: rf"millions?\b|millones|millionen|\bmio\b|百万|(?<!\w)m{_CODE}|{_CODE} ?(?:m|mm|mn)\b|"
        r"\((?:m|mm|mn)\)|['’$€£]000,?000",
        5: r"\blakhs?\b",
        4: r"万[元円]",
        3: rf"thousands?\b|milliers|tausend|\btsd\b|en miles|千[円元]|(?<!\w)[kt]{_CODE}|"
        rf"(?<!\w)k {_CODE}|{_CODE} ?k\b|\(k\)|(?<![\d,.])['’]000|\b000['’]?s\b|"
        rf"(?:{_CODE} ?|\(|\bin |\bx ?)(?:1[,. ]?)?000(?![,.]?\d)",
        -2: r"\b(?:cents|pence|centimes|minor units)\b",
    }.items()
}
_BEFORE_A_SCALE = re.compile(rf"(?:\b(?:in|en)|{_CODE}) $")


def scale_named(text: str, *, may_be_name: bool = False) -> Decimal | None:
    """Returns the factor that text such as "USD thousands", "€m" or "($000)" gives the amounts.

    If `may_be_name` is true, a word inside a name such as "Thousand Oaks Dental" is ignored.
    """
    for scale, pattern in _SCALES.items():
        for found in pattern.finditer(lowered_title(text)):
            if not (may_be_name and _is_in_name(found, normalised_title(text))):
                return scale
    return None


def _is_in_name(found: re.Match[str], text: str) -> bool:
    if not found[0].isalpha() or re.search(_CODE, found[0]):
        return False
    if _BEFORE_A_SCALE.search(found.string[: found.start()]):
        return False
    if not (rest := name_going_on(text, found.end())):
        return False
    is_currency = currencies_named(f"in {rest[-1].rstrip('s')}") | currencies_named(rest[-1])
    return not is_currency and rest[0].lower() != "of"
