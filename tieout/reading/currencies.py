"""The currencies that a sign beside an amount may stand for."""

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


@cache
def currencies_of(symbol: str) -> frozenset[str]:
    """The ISO 4217 codes that `symbol` is used for; none if it is no currency's."""
    symbol = unicodedata.normalize("NFKC", symbol).removesuffix(".")
    if symbol in _SIGNS:
        return frozenset(_SIGNS[symbol].split())
    # Imported here because it parses its table at once, and few files have codes in their amounts.
    from iso4217 import Currency

    return frozenset({symbol} & {currency.code for currency in Currency})


def is_currency(symbol: str) -> bool:
    return bool(currencies_of(symbol))
