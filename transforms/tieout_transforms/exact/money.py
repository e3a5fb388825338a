"""Currencies' minor units, and amounts written as text."""

from collections.abc import Mapping

from iso4217 import Currency

POOL_LIMIT_MINOR = 10**17
NO_BOUND = 2 * 10**18
"""Stands for a missing `max`, in minor units; its negative stands for a missing `min`."""


def exponent_of(code: str, overrides: Mapping[str, int]) -> int | None:
    """Returns a currency's number of decimals, or None if neither ISO 4217 nor the project has
    it."""
    if code in overrides:
        return overrides[code]
    try:
        exponent: int | None = Currency(code).exponent
    except ValueError:
        return None
    return exponent


def decimal_text(minor: int, exponent: int) -> str:
    """Formats minor units for a program to read, as in `-1234.50`."""
    return _format(int(minor), int(exponent), int(exponent), "")


def decimal_text_micro(micro: int, exponent: int) -> str:
    """Formats millionths of a minor unit for a program to read, as in `-3.462`."""
    return _format(int(micro), int(exponent) + 6, int(exponent), "")


def format_minor(minor: int, exponent: int) -> str:
    """Formats minor units for a person to read, as in `-1,234.50`."""
    return _format(int(minor), int(exponent), int(exponent), ",")


def format_micro(micro: int, exponent: int) -> str:
    """Formats millionths of a minor unit for a person to read, as in `1,234.4617`."""
    return _format(int(micro), int(exponent) + 6, int(exponent), ",")


def _format(units: int, decimals: int, at_least: int, grouping: str) -> str:
    whole, fraction = divmod(abs(units), 10**decimals)
    tail = f"{fraction:0{decimals}d}".rstrip("0").ljust(at_least, "0")
    return f"{'-' if units < 0 else ''}{whole:{grouping}}{'.' if tail else ''}{tail}"
