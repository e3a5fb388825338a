"""The currencies that a sign beside an amount may stand for."""

import re
import unicodedata
from functools import cache

_SIGNS = {
    "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP BRL BSD BBD BMD BND BZD CUP CVE FJD "
    "GYD JMD KYD LRD MOP NAD NIO SBD SRD TOP TTD WST XCD",
    "€": "EUR",
    "£": "GBP EGP FKP GIP LBP SHP SSP SYP",
    "¥": "JPY CNY",
    "円": "JPY",
    "元": "CNY TWD",
    "₹": "INR",
    "₩": "KRW KPW",
    "₽": "RUB",
    "₺": "TRY",
    "₪": "ILS",
    "₫": "VND",
    "₱": "PHP",
    "₦": "NGN",
    "₴": "UAH",
    "฿": "THB",
    "US$": "USD",
    "C$": "CAD NIO",
    "CA$": "CAD",
    "A$": "AUD",
    "AU$": "AUD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "S$": "SGD",
    "NT$": "TWD",
    "MX$": "MXN",
    "R$": "BRL",
    "R": "ZAR",
    "RM": "MYR",
    "Rp": "IDR",
    "Rs": "INR LKR MUR NPR PKR",
    "Fr": "CHF",
    "kr": "DKK ISK NOK SEK",
    "zł": "PLN",
    "Kč": "CZK",
    "Ft": "HUF",
    "lei": "RON MDL",
}


_ALSO_WORDS = re.compile(
    r"ALL|AMD|BAM|BOB|COP|CUP|GEL|MAD|MOP|PEN|PHP|RON|SOS|TOP|TRY|X[^AOCP].|XAU|XPT"
)
_IN_TEXT = re.compile(
    r"(?<![A-Za-z])(?:[kKTmM]?([A-Z]{3})|([A-Z]{0,2}[$€£¥₹₩₽₺₪₫₱₦₴฿]))(?![A-Z])|(円|元)"
)
_SET_APART = re.compile(
    r"(?:\bin |\bcurrency\W*|[(\[_])([a-z]{3})(?![a-z])(?! [a-z])", re.IGNORECASE
)
_RUN_ON = re.compile(
    r"(?i:cost|amount|total|balance|debit|credit|value|net)(?:In)?([A-Z]{3}|[A-Z][a-z]{2})(?![A-Za-z])"
)
"""A code straight after a word for money, as in CostUSD and costInUsd, and not as in AutoCAD."""


@cache
def currencies_of(symbol: str) -> frozenset[str]:
    """Returns the ISO 4217 codes that `symbol` is used for; none if it is no currency's."""
    symbol = unicodedata.normalize("NFKC", symbol).removesuffix(".")
    if symbol in _SIGNS:
        return frozenset(_SIGNS[symbol].split())
    # Imported here because it parses its table at once, and few files have codes in their amounts.
    from iso4217 import Currency

    return frozenset({symbol} & {currency.code for currency in Currency})


def is_currency(symbol: str) -> bool:
    return bool(currencies_of(symbol))


def is_plain_currency(text: str) -> bool:
    """Returns whether a cell can hardly be anything but a currency, unlike "ALL" or "R"."""
    code = text.upper()
    if len(code) > 3 or _ALSO_WORDS.fullmatch(code) or (code.isalpha() and len(code) < 3):
        return False
    return is_currency(code)


def currencies_named(text: str) -> frozenset[str]:
    """Returns the currencies that a title or a header speaks of, as in "Total (EUR)" or
    "cost_usd"."""
    signs = ["".join(groups) for groups in _IN_TEXT.findall(text)]
    signs = [sign for sign in signs if not _ALSO_WORDS.fullmatch(sign)]
    signs += [code.upper() for code in _SET_APART.findall(text) if code.upper() != "ALL"]
    signs += [code.upper() for code in _RUN_ON.findall(text) if is_plain_currency(code)]
    signs += ["EUR"] * bool(re.search(r"\b(?:in|en) euros?\b", text, re.IGNORECASE))
    signs += ["$"] * bool(re.search(r"\bdollars\b", text, re.IGNORECASE))
    signs += ["£"] * bool(re.search(r"\bsterling\b(?! [A-Z])", text))
    return frozenset().union(*map(currencies_of, signs))
