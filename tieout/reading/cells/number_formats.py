"""Reads a workbook's number as its format displays it.

A format may add a percent sign, a currency, a Dr or Cr, or a scale.
"""

import operator
import re
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from tieout.reading.cells.columns import BadCell
from tieout.reading.cells.currencies import is_currency
from tieout.reading.cells.numbers import SIDE_SUFFIX, Number, ParsedNumber, narrowed, scaled
from tieout.reading.cells.scales import scale_named
from tieout.reading.spec import InputSpec
from tieout.reading.text import quoted

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|.', re.IGNORECASE)
_CONDITION = re.compile(r"\[(<>|[<>]=?|=)(-?[\d.]+)\]")
_COMPARE = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}


class Section(NamedTuple):
    """The part of a format for positive numbers, for negative ones, or under a condition."""

    condition: tuple[str, float] | None
    words: str
    """What it prints besides the number."""
    percent: bool
    """Whether it shows the number a hundred times larger, with a percent sign."""
    thousands: int
    """How many times it divides the number by a thousand."""


def as_shown(value: float, number_format: str, name: str, spec: InputSpec) -> object:
    """Returns a cell's value, or a `ParsedNumber` where its format adds to the value."""
    sections = _sections(number_format)
    if not sections:
        return value
    section = _section_for(value, sections)
    number: Number = value if isinstance(value, float) else narrowed(Decimal(value))
    shown = f"{value * (100 if section.percent else 1):,.15g} {section.words}".strip()
    if name in spec.money and not section.thousands:
        # Alone, a "k" is a scale and an "m" may be metres.
        scale = scale_named(section.words) or (
            Decimal(1000) if section.words in ("k", "K") else None
        )
        if scale and spec.options.scale not in (scale, 1):
            remedy = spec.remedy(f"scale = {scale:f}", "write the amounts in full")
            return BadCell(
                f"is shown as {quoted(shown)}, in units of {scale:,f}. {remedy}", "scale_stated"
            )
    if section.thousands and spec.options.scale == 1000**section.thousands:
        # The cell holds the full amount and shows it in the file's scale, which is applied later.
        number = scaled(number, Decimal(1000) ** -section.thousands)
    side = sum(1 if debit else -1 for debit in SIDE_SUFFIX.findall(section.words))
    if side and value < 0 and section is sections[0]:
        return BadCell(f"is shown as {quoted(shown)}, with a sign and a side. Keep only one.")
    words = re.sub(r"[-+()]", " ", SIDE_SUFFIX.sub(" ", section.words)).split()
    symbol = "%" if "%" in section.words else next(filter(is_currency, words), "")
    if symbol == "%" and not section.percent:
        number = scaled(number, Decimal("0.01"))
    number = -number if side and value < 0 else number
    return ParsedNumber(number, number, symbol, side=side, display=shown)


@cache
def decimals_in(number_format: str) -> int:
    """Returns how many decimals a format always shows."""
    return len(found[1]) if (found := re.search(r"[0#]\.(0+)", number_format)) else 0


def _section_for(value: float, sections: tuple[Section, ...]) -> Section:
    if sections[0].condition:
        fits = (
            s
            for s in sections
            if not s.condition or _COMPARE[s.condition[0]](value, s.condition[1])
        )
        return next(fits, sections[-1])
    wanted = 1 if value < 0 else 2 if value == 0 else 0
    return sections[wanted if wanted < len(sections) else 0]


@cache
def _sections(number_format: str) -> tuple[Section, ...]:
    """Returns a format's sections for numbers, or none if it adds nothing to any number."""
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    sections = tuple(map(_section, parts[:3]))
    return sections if any(s.words.strip("-+() ") or s.thousands for s in sections) else ()


def _section(tokens: list[str]) -> Section:
    words, picture, condition = "", "", None
    for token in tokens:
        if found := _CONDITION.fullmatch(token):
            condition = found[1], float(found[2])
        elif token.startswith("[$"):
            words += f" {token[2:-1].partition('-')[0]} "
        elif token[0] in '"\\':
            words += token[1:].removesuffix('"')
        elif token in "0#?.," or token.lower() == "general":
            words, picture = words + " ", picture + token
        elif token[0] not in "[_*@":
            words += token
    commas = re.search(r"(?<=[0#?]),+(?=\.|$)", picture)
    return Section(
        condition, " ".join(words.split()), "%" in tokens, len(commas[0]) if commas else 0
    )
