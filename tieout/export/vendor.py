"""The one writer of every vendor layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import csv_text, figures, splitting
from tieout.export.layouts import AMOUNTS, NUMBERING, Layout
from tieout.export.limits import Limits
from tieout.export.outgoing import Outgoing
from tieout.export.templates import Fields, Templates
from tieout.export.tying import ReadBack
from tieout_transforms.exact.integers import Index, Ints
from tieout_transforms.journal import schema


@dataclass(frozen=True)
class Vendor:
    name: str
    layout: Layout
    dimensions: Sequence[str]
    """The project's today."""
    file_numbers: Iterator[int] = field(default_factory=lambda: count(1))
    journal_numbers: Iterator[int] = field(default_factory=lambda: count(1))
    """Writers of the same batch share these, so that no number is used twice."""

    def templates(self, posting: Outgoing) -> Templates:
        return Templates(self.name, self.layout, posting, self.dimensions)

    def files(self, posting: Outgoing) -> Iterator[tuple[str, bytes]]:
        templates = self.templates(posting)
        templates.check()
        files = self._filed(templates)
        if not files:
            return
        rows = csv_text.rows(self._columns(templates, files), self.layout.delimiter)
        start = 1
        for journals in files:
            size, code = sum(map(len, journals)), journals[0].currency
            # A project can make up a currency, and its code must not choose a path.
            currency = f"-{code}" if re.fullmatch("[A-Z0-9]{1,12}", code) else ""
            content = csv_text.content(rows[:1], rows[start : start + size])
            yield f"-{next(self.file_numbers):03d}{currency}.csv", content
            start += size

    def read(self, posting: Outgoing, content: bytes) -> ReadBack:
        layout = self.layout
        columns = csv_text.read(content, list(layout.columns), layout.delimiter)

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
            net,
            {name: columns[header] for header, name in self._tied().items()},
            [columns[header] for header in layout.journal_columns],
            [columns[header] for header in layout.file_columns],
        )

    def cells(self, posting: Outgoing) -> dict[str, pa.Array]:
        templates, shared = self.templates(posting), self.layout.shared_headers
        own = templates.fills(shared) & ~schema.credits(posting.rows)
        cells = {header: templates.filled(header) for header in self._tied()}
        for header in cells.keys() & shared:
            cells[header] = pc.if_else(own, cells[header], None)
        return {name: cells[header] for header, name in self._tied().items()}

    def _tied(self) -> dict[str, str]:
        """The headers whose cells are compared when read back, each with its name in a message."""
        layout, numbered = self.layout, self.layout.headers_with(*NUMBERING)
        names = {layout.headers_with("account")[0]: "account"}
        names |= {layout.currency_header: "currency"} if layout.currency_header else {}
        others = [each for each in layout.coding_headers if each not in (*names, *numbered)]
        return names | {header: repr(header) for header in others}

    def _filed(self, templates: Templates) -> list[list[splitting.Journal]]:
        """Each file's journals. They agree in their currency, and in the file's own columns."""
        layout = self.layout
        in_file = layout.file_lines and layout.file_lines - 1
        most = min(filter(None, [in_file, layout.journal_lines]), default=None)
        journals = splitting.journals(templates.posting, templates.leads(), most)
        naming = set(layout.headers_with("journal", "narration"))
        if not naming or naming.intersection(layout.file_columns):
            return [[each] for each in journals]  # nothing in a file could tell two apart
        cells = [templates.filled(header) for header in layout.file_columns]
        alike: dict[tuple[str, ...], list[splitting.Journal]] = {}
        for each in journals:
            key = each.currency, *(column[each.lead].as_py() for column in cells)
            alike.setdefault(key, []).append(each)
        return [file for same in alike.values() for file in splitting.packed(same, in_file)]

    def _columns(
        self, templates: Templates, files: list[list[splitting.Journal]]
    ) -> dict[str, pa.Array]:
        """The rows of all the files, one file after another."""
        layout, posting = self.layout, templates.posting
        journals = [each for file in files for each in file]
        lines = np.concatenate([each.lines for each in journals])
        minor = np.concatenate([each.minor for each in journals])
        owner = np.repeat(np.arange(len(journals)), list(map(len, journals)))
        ids = [posting.journal_id(next(self.journal_numbers)) for _ in journals]
        narrations = [
            f"{posting.title(each.reversal)}, {each.currency} ({name})"
            for each, name in zip(journals, ids, strict=True)
        ]
        rows = np.concatenate([np.arange(1, sum(map(len, file)) + 1) for file in files])
        limits = Limits(self.name, layout, posting, lines)
        units, decimals = limits.held(minor)

        def written(values: Ints) -> pa.Array:
            return pc.replace_substring(figures.as_plain(values, decimals), ".", layout.decimal)

        sides = figures.sides(minor, written(np.abs(units)))
        placed: Fields = {
            "journal": lambda: pa.array(ids).take(owner),
            "narration": lambda: pa.array(narrations).take(owner),
            "row": lambda: pa.array(rows).cast(pa.string()),
            "amount": partial(written, units),
            **{side: partial(sides.get, side) for side in sides},
        }

        def taken(positions: Index) -> Fields:
            return {
                name: partial(lambda values: values().take(positions), values)
                for name, values in templates.fields.items()
            } | placed

        own, shared = taken(lines), taken(np.array([each.lead for each in journals])[owner])
        columns = {
            header: templates.filled(header, shared if header in layout.shared_headers else own)
            for header in layout.columns
        }
        for header, cells in columns.items():
            if header not in layout.headers_with(*AMOUNTS):
                limits.check_text(header, cells)
        return columns
