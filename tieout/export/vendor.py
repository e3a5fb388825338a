"""The one writer of every vendor layout."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import delimited, figures, splitting
from tieout.export.limits import Limits
from tieout.export.posting import Posting, field_of
from tieout.export.settings import AMOUNTS, PLACEHOLDER, Layout
from tieout.export.tying import ReadBack
from tieout_transforms.integers import Ints
from tieout_transforms.options import unknown
from tieout_transforms.problems import UsageError

Fields = dict[str, Callable[[], pa.Array]]


@dataclass(frozen=True)
class Vendor:
    name: str
    layout: Layout
    dimensions: Sequence[str]
    """The project's today. A posting made before one was added leaves it empty."""

    def files(self, posting: Posting) -> Iterator[tuple[str, bytes]]:
        files = self._filed(posting)
        if not files:
            return
        rows = delimited.rows(self._columns(posting, files), self.layout.delimiter)
        start = 1
        for number, journals in enumerate(files, 1):
            count, code = sum(map(len, journals)), journals[0].currency
            # A project can make up a currency, and its code must not choose a path.
            currency = f"-{code}" if re.fullmatch("[A-Z0-9]{1,12}", code) else ""
            content = delimited.content(rows[:1], rows[start : start + count])
            yield f"-{number:03d}{currency}.csv", content
            start += count

    def read(self, content: bytes) -> ReadBack:
        layout = self.layout
        columns = delimited.read(content, list(layout.columns), layout.delimiter)

        def first(*fields: str) -> pa.Array | None:
            return next((columns[header] for header in layout.headers_with(*fields)), None)

        def amounts(field: str) -> pa.Array:
            return figures.parsed(pc.replace_substring(first(field), layout.decimal, "."))

        signed = first("amount") is not None
        net = amounts("amount") if signed else figures.net(amounts("debit"), amounts("credit"))
        journals = first("journal", "narration")
        return ReadBack(
            pa.repeat("", len(net)) if journals is None else journals,
            first("ref"),
            first("account"),
            columns[layout.currency_header] if layout.currency_header else None,
            net,
        )

    def accounts(self, posting: Posting) -> pa.Array:
        header = self.layout.headers_with("account")[0]
        return self._filled(header, self._line_fields(posting), len(posting))

    def currencies(self, posting: Posting) -> pa.Array:
        return posting.text("currency")

    def _filed(self, posting: Posting) -> list[list[splitting.Journal]]:
        """Each file's journals. No file mixes currencies."""
        in_file = self.layout.file_lines and self.layout.file_lines - 1
        most = min(filter(None, [in_file, self.layout.journal_lines]), default=None)
        journals = splitting.journals(posting, most)
        if not self.layout.headers_with("journal", "narration"):
            return [[each] for each in journals]  # nothing in a file would tell two apart
        by_currency = groupby(journals, lambda each: each.currency)
        return [file for _, same in by_currency for file in splitting.packed(list(same), in_file)]

    def _line_fields(self, posting: Posting) -> Fields:
        entry = posting.entry
        texts = ["pool", "currency", "account", "name", "kind"]
        texts += [*self.dimensions, *posting.dimensions]
        constants = {
            "posting": entry.id,
            "period": entry.period,
            "booked_in": entry.booked_in,
            "corrects": posting.corrects,
            "date": self.layout.written(entry.dated),
        }
        return {
            "ref": lambda: posting.refs,
            "description": lambda: posting.descriptions,
            **{field_of(name): partial(posting.text, name) for name in texts},
            **{name: partial(posting.constant, value) for name, value in constants.items()},
        }

    def _columns(
        self, posting: Posting, files: list[list[splitting.Journal]]
    ) -> dict[str, pa.Array]:
        """The rows of all the files, one file after another."""
        journals = [each for file in files for each in file]
        lines = np.concatenate([each.lines for each in journals])
        minor = np.concatenate([each.minor for each in journals])
        journal = np.repeat(np.arange(len(journals)), list(map(len, journals)))
        ids = [f"{posting.entry.id}-J{number}" for number in range(1, len(journals) + 1)]
        narrations = [
            f"{posting.title(each.reversal)}, {each.currency} ({name})"
            for each, name in zip(journals, ids, strict=True)
        ]
        rows = np.concatenate([np.arange(1, sum(map(len, file)) + 1) for file in files])
        fields: Fields = {
            name: partial(lambda field: field().take(lines), field)
            for name, field in self._line_fields(posting).items()
        }
        fields["journal"] = lambda: pa.array(ids).take(journal)
        fields["narration"] = lambda: pa.array(narrations).take(journal)
        fields["row"] = lambda: pa.array(rows).cast(pa.string())
        limits = Limits(self.name, self.layout, posting, lines)
        units, decimals = limits.held(minor)

        def written(values: Ints) -> pa.Array:
            text = figures.as_plain(values, decimals)
            return pc.replace_substring(text, ".", self.layout.decimal)

        sides = figures.sides(minor, written(np.abs(units)))
        fields["amount"] = partial(written, units)
        fields |= {side: partial(sides.get, side) for side in sides}

        columns = {each: self._filled(each, fields, len(lines)) for each in self.layout.columns}
        for header, cells in columns.items():
            if header not in self.layout.headers_with(*AMOUNTS):
                limits.check_text(header, cells)
        return columns

    def _filled(self, header: str, fields: Fields, count: int) -> pa.Array:
        parts = PLACEHOLDER.split(self.layout.columns[header])
        for name in parts[1::2]:
            if name not in fields:
                fault = unknown("placeholder", name, fields)
                raise UsageError(f"export.layouts.{self.name}.columns, {header!r}: {fault}")
        cells = [fields[p]().fill_null("") if i % 2 else p for i, p in enumerate(parts)]
        return delimited.joined(*cells) if len(cells) > 1 else pa.repeat(parts[0], count)
