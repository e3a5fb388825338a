"""The exchange rates: so many of one currency buy so much of another."""

from dataclasses import replace

from tieout.project.input_table import InputOptions
from tieout.reading.doubts.rate_units import units_unread
from tieout.reading.doubts.unread_columns import any_header, unread_in
from tieout.reading.inputs.reader import Reader
from tieout.reading.spec import Conventions, InputSpec, Schema
from tieout.reading.tables.file_rows import FileRows
from tieout.reading.tables.raw_table import RawTable
from tieout.reading.tables.typed_columns import Given


class RatesReader(Reader):
    @classmethod
    def schema(cls, name: str, options: InputOptions, conventions: Conventions) -> Schema:
        return replace(Schema.of(name, conventions), loads_column=any_header)

    def parse(self, raw: RawTable, spec: InputSpec, given: Given) -> FileRows:
        file = super().parse(raw, spec, given)
        file.add(units_unread(file, spec, unread_in(file, spec)))
        return file
