"""Reads the exchange rates. Each says how much of one currency buys how much of another."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

import pandas as pd

from tieout.project.input_options import InputOptions
from tieout.reading.cells.currencies import is_currency
from tieout.reading.doubts.rate_units import units_unread
from tieout.reading.doubts.unread_columns import any_header, unread_in
from tieout.reading.inputs.reader import Reader
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.currency_columns import currencies_as_rows, without_unquoted_days
from tieout.reading.tables.file_rows import FileRows, RowFault
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.typed_columns import Given
from tieout_transforms.exact.numbers import floats
from tieout_transforms.inputs.tables import ROW_NUMBER

_PAIR = re.compile(r"([A-Z]{3})(\W?)([A-Z]{3})")


class RatesReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        return replace(
            Schema.of(name, conventions),
            loads_column=any_header,
            aggregated="rate",
            aggregates=("mean", "last"),
            keeps_days=bool(options.aggregate),
            advice=_advice,
        )

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        file = super().parse(
            currencies_as_rows(without_unquoted_days(raw, spec), spec), spec, given
        )
        file.add(units_unread(file, spec, unread_in(file, spec)))
        file.add(_days_given_twice(file, spec))
        return file


def _days_given_twice(file: FileRows, spec: InputSpec) -> Iterator[RowFault]:
    """Refuses a second, different rate for a pair and a day, which a mean would blend with the
    first. It is usually another currency's, or a buying rate beside a selling one."""
    if spec.options.aggregate != "mean" or file.days is None or "rate" not in file.rows:
        return
    rows = pd.DataFrame({side: file.codes(side) for side in ("from", "to")} | {"day": file.days})
    pair_and_day = list(rows)
    rows = rows.assign(rate=floats(file.rows["rate"]), row=ROW_NUMBER.of(file.rows))
    rows = rows[file.used & (file.days > 0)].dropna()
    first = rows.groupby(pair_and_day)[["rate", "row"]].transform("first")
    remedy = spec.remedy("`ignore_rows` to leave out those that do not count", "keep one")
    for position, row in first["row"][rows["rate"] != first["rate"]].items():
        fault = f"row {row} has another rate for the same currencies and day. {remedy}"
        yield RowFault(cast(int, position), "keys_unique", fault, "rate")


def _advice(lacking: Sequence[str], headers: Mapping[str, str]) -> Iterator[str]:
    pairs = filter(None, map(_PAIR.fullmatch, headers.values()))
    pair = next((each for each in pairs if is_currency(each[1]) and is_currency(each[3])), None)
    if "rate" in lacking and any(is_currency(each.upper()) for each in headers.values()):
        yield (
            'For a column for each currency, write rate = "{to}" in `columns`, and the currency '
            'that they are quoted for in constants = { from = "EUR" }.'
        )
    elif "rate" in lacking and pair:
        yield (
            f"If {pair[0]} is what one {pair[1]} buys, write rate = "
            f'"{pair[1]}{pair[2]}{{to}}" in `columns`, and constants = {{ from = "{pair[1]}" }}.'
        )
    elif sides := [each for each in ("from", "to") if each in lacking]:
        yield (
            "One `from` buys `rate` of `to`. A currency that every rate has needs no column, as in "
            f'constants = {{ {sides[0]} = "EUR" }}.'
        )
