"""The exchange rates: so many of one currency buy so much of another."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tieout.project.input_table import InputOptions
from tieout.reading.cells.currencies import is_currency
from tieout.reading.doubts.rate_units import units_unread
from tieout.reading.doubts.unread_columns import any_header, unread_in
from tieout.reading.inputs.reader import Reader
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.currency_columns import currencies_as_rows
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.typed_columns import Given


class RatesReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        return replace(
            Schema.of(name, conventions),
            loads_column=any_header,
            aggregated="rate",
            aggregates=("mean", "last"),
            keeps_days=options.aggregate == "last",
            advice=_advice,
        )

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        file = super().parse(currencies_as_rows(raw, spec), spec, given)
        file.add(units_unread(file, spec, unread_in(file, spec)))
        return file


def _advice(lacking: Sequence[str], headers: Mapping[str, str]) -> Iterator[str]:
    if "rate" in lacking and any(is_currency(each.upper()) for each in headers.values()):
        yield (
            'For a column for each currency, write rate = "{to}" in `columns`, and the currency '
            'that they are quoted for in constants = { from = "EUR" }.'
        )
