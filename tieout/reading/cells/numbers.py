"""Parses one number, in the ways that people and programs write it."""

import re
from decimal import MAX_PREC, Context, Decimal
from typing import NamedTuple

from tieout.reading.cells.columns import SPREADSHEET_ERRORS, BadCell, spreadsheet_error
from tieout.reading.cells.currencies import is_currency
from tieout.reading.text import PADDING, quoted

Number = float | Decimal

EXACT = Context(MAX_PREC, traps=[])
FLOAT_DIGITS = 15
PRINTED_DIGITS = 17
FLOAT_BELOW = 1e11
"""Below this, 15 digits reach past the minor unit of every currency."""


class ParsedNumber(NamedTuple):
    """A number's value under each decimal mark, with any symbol or side that stood beside it."""

    point: Number | None
    """Its value if the decimal mark is a point; None if it is then no number."""
    comma: Number | None
    """Its value if the decimal mark is a comma, or None if it is then no number."""
    symbol: str = ""
    """A currency's sign or code, or `%`."""
    dash: bool = False
    side: int = 0
    """1 with Dr beside it, and −1 with Cr. The value is then without a sign."""
    display: str = ""
    """What a workbook's cell shows, roughly, where its format adds to its value."""


# Not NFKC, which would make a digit of the footnote mark in 100².
_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {
    ord(variant): ord(plain)
    for plain, variants in {"-": "‐‑‒–—−", " ": PADDING, "'": "’ʼ", "¥": "￥"}.items()
    for variant in variants
}
_PARTS = re.compile(
    r"(?P<before>\D*?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?[.,]?)(?P<power>[eE][-+]?\d{1,3})?"
    r"(?P<after>\D*)",
    re.ASCII,
)
_FORMS = {
    mark: re.compile(
        # Thousands are grouped in threes, or in India's twos and a three.
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{gap} '])(?:\d{{3}}(?P=gap))*\d{{3}}"
        rf"|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](?P<fraction>\d*))?"
    )
    for mark, gap in ((".", ","), (",", "."))
}
SIDE_SUFFIX = re.compile(r"(?<![A-Za-z])(?:(dr|db)|cr)(?![A-Za-z])\.?", re.IGNORECASE)
_SIGNS = {"": "", "+": "", "-": "-"}
_WORDS = {
    **dict.fromkeys(["", "na", "null"], float("nan")),
    **{word: float(word) for word in ("nan", "inf", "+inf", "-inf", "infinity", "-infinity")},
}


def parse_number(cell: str) -> ParsedNumber | BadCell:
    """Parses text such as `1,234.50`, `(1.234,50 €)` or `12 Cr`."""
    text = cell.translate(_ASCII).strip()
    if text.lower() in _WORDS:
        return ParsedNumber(_WORDS[text.lower()], _WORDS[text.lower()])
    if text in SPREADSHEET_ERRORS:
        return spreadsheet_error(text)
    if parts := _PARTS.fullmatch(text):
        spelling = _parse_parts(parts)
    else:
        symbol = text.replace("-", "").strip()
        is_dash = "-" in text and (not symbol or is_currency(symbol))
        spelling = ParsedNumber(0.0, 0.0, symbol, dash=True) if is_dash else None
    return spelling or BadCell(
        f"{quoted(cell.strip())} is not a number. Write it as 1234.56 or -1234.56.", "not_a_number"
    )


def is_number(cell: str) -> bool:
    return not isinstance(parse_number(cell), BadCell)


def _parse_parts(parts: re.Match[str]) -> ParsedNumber | None:
    before, digits, power, after = parts.groups("")
    if digits[0] == "." and before[-1:].isalpha():  # the point of "Fr.50" is no decimal mark
        before, digits = before + ".", digits[1:]
    sides = [1 if debit else -1 for debit in SIDE_SUFFIX.findall(f"{before} {after}")]
    before, after = (SIDE_SUFFIX.sub(" ", text) for text in (before, after))
    signs = re.sub(r"[^-+()]", "", before + after)
    if len(sides) > 1 or (sides and signs):
        return None
    sign = "-" if signs == "()" and "(" in before and ")" in after else _SIGNS.get(signs)
    symbols = re.sub(r"[-+()]", " ", f"{before} {after}").split()
    symbol = symbols[0] if symbols else ""
    if sign is None or len(symbols) > 1 or not (symbol in ("", "%") or is_currency(symbol)):
        return None
    exponent = int(power[1:] or 0) - (2 if symbol == "%" else 0)
    values: list[Number | None] = []
    for form in _FORMS.values():
        match = form.fullmatch(digits)
        if match is None or (power and match["gap"]):
            values.append(None)
        else:
            whole = re.sub(r"\D", "", match["whole"])
            values.append(_as_written(f"{sign}0{whole}.{match['fraction'] or ''}E{exponent}"))
    point, comma = values
    if symbol == "%" and point is not None and comma is not None:
        # Nobody writes thousands of percent.
        point, comma = (
            (point, None) if "." in digits else (None, comma) if "," in digits else values
        )
    if point is None and comma is None:
        return None
    return ParsedNumber(point, comma, symbol, side=sum(sides))


def _as_written(text: str) -> Number:
    """Parses digits without losing any, except that a float printed in full is returned as that
    float.

    A CSV then gives the same figure as a parquet file. Text such as 4812599.9999999995 counts as a
    printed float if it has at most 17 digits and more than four decimals, or is exactly what a
    float prints as. A number with up to two decimals is always exact, since those may be cents.
    """
    exact = Decimal(text)
    number = narrowed(exact)
    if isinstance(number, float):
        return number
    digits, nearest = len(_significant(exact)), float(exact)
    decimals = digits - exact.adjusted() - 1
    if digits <= FLOAT_DIGITS or decimals <= 2:
        return exact
    if digits <= PRINTED_DIGITS and decimals > 4:
        return nearest
    prints = (Decimal(repr(nearest)), Decimal(f"{nearest:.{digits - 1}e}"))
    return nearest if exact in prints else exact


def narrowed(exact: Decimal) -> Number:
    """Returns a float where that loses no digit."""
    if not exact.is_finite():
        return float("nan") if exact.is_nan() else float(exact)
    nearest = float(exact)
    short = len(_significant(exact)) <= FLOAT_DIGITS and abs(nearest) < FLOAT_BELOW
    whole = abs(nearest) < 10**FLOAT_DIGITS and exact == int(nearest)
    return nearest + 0.0 if short or whole else exact


def scaled(number: Number, factor: Decimal) -> Number:
    """Multiplies a number exactly by a power of ten."""
    # As in `decimal_of`: digits after the 15th count where they are cents.
    large = isinstance(number, float) and abs(number) * float(factor) >= 1e13
    exact = Decimal(repr(float(number))) if large else decimal_of(number)
    return narrowed(exact.scaleb(factor.adjusted(), EXACT))


def decimal_of(number: Number) -> Decimal:
    """Returns what a number stands for: a float's digits after the 15th are noise, unless cents."""
    if isinstance(number, Decimal):
        return number
    whole_digits = len(f"{abs(number):.0f}")
    return Decimal(f"{number:.{FLOAT_DIGITS}g}" if whole_digits <= 13 else repr(float(number)))


def _significant(exact: Decimal) -> str:
    return "".join(map(str, exact.as_tuple().digits)).strip("0")
