"""Writes and reads back the CSV files of any vendor's layout."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tieout.export import csv_text, figures, splitting
from tieout.export.export_lines import ExportLines
from tieout.export.limits import Limits
from tieout.export.read_back import ReadBack
from tieout.export.templates import Fields, Templates
from tieout.project.export_layouts import AMOUNTS, NUMBERING, Layout
from tieout.storage.durable import sha256
from tieout_transforms.exact.integers import Index


@dataclass(frozen=True)
class LayoutFormat:
    """The export format that a `Layout` describes."""

    name: str
    layout: Layout
    dimensions: Sequence[str]
    """The dimensions that the project has today."""
    file_numbers: Iterator[int] = field(default_factory=lambda: count(1))
    journal_numbers: Iterator[int] = field(default_factory=lambda: count(1))
    """Writers of the same batch share these, so that no number is used twice."""

    def templates(self, posting: ExportLines) -> Templates:
        return Templates(self.name, self.layout, posting, self.dimensions)

    def files(self, posting: ExportLines) -> Iterator[tuple[str, bytes]]:
        templates = self.templates(posting)
        templates.check()
        files = self._journals_by_file(templates)
        if not files:
            return
        layout, start = self.layout, 1
        rows = csv_text.rows(self._columns(templates, files), layout.delimiter)
        for journals in files:
            size, code = sum(map(len, journals)), journals[0].entity_currency.currency
            # A project can make up a currency, and its code must not choose a path.
            currency = f"-{code}" if re.fullmatch("[A-Z0-9]{1,12}", code) else ""
            content = csv_text.content(rows[: int(layout.header)], rows[start : start + size])
            content = content.decode().encode(layout.encoding)
            yield f"-{next(self.file_numbers):03d}{_entity_suffix(journals)}{currency}.csv", content
            start += size

    def read(self, posting: ExportLines, content: bytes) -> ReadBack:
        layout = self.layout
        text = content.decode(layout.encoding).encode()
        columns = csv_text.read(
            text, list(layout.columns), layout.delimiter, has_header=layout.header
        )
        journals = _journals(layout, columns)
        columns |= _on_every_row(layout, columns, journals)

        def first(*fields: str) -> pa.Array | None:
            return next((columns[header] for header in layout.headers_with(*fields)), None)

        def parsed(cells: pa.Array) -> pa.Array:
            return figures.parse_decimals(pc.replace_substring(cells, layout.decimal, "."))

        def amounts(field: str) -> pa.Array:
            return parsed(first(field))

        signed = first("amount") is not None
        net = amounts("amount") if signed else figures.net(amounts("debit"), amounts("credit"))
        in_pool = self.templates(posting).has_pool_amount and layout.header_of("pool_amount")
        return ReadBack(
            pa.array(journals),
            first("ref"),
            net,
            {name: columns[header] for header, name in self._checked_headers().items()},
            [columns[header] for header in layout.journal_columns],
            [columns[header] for header in layout.file_columns],
            one_entity=not layout.mixes_entities,
            pool_amounts=parsed(columns[in_pool]) if in_pool else None,
        )

    def cells(self, posting: ExportLines) -> dict[str, pa.Array]:
        templates, shared = self.templates(posting), self.layout.shared_headers
        own = templates.fills(shared) & ~posting.credits
        cells = {header: templates.filled(header) for header in self._checked_headers()}
        for header in cells.keys() & shared:
            cells[header] = pc.if_else(own, cells[header], None)
        return {name: cells[header] for header, name in self._checked_headers().items()}

    def _checked_headers(self) -> dict[str, str]:
        """Returns the headers whose cells are compared when read back, each with its name in a
        message."""
        layout, numbered = self.layout, self.layout.headers_with(*NUMBERING, "pool_amount")
        names = {layout.headers_with("account")[0]: "account"}
        names |= {layout.currency_header: "currency"} if layout.currency_header else {}
        others = [each for each in layout.coding_headers if each not in (*names, *numbered)]
        return names | {header: repr(header) for header in others}

    def _journals_by_file(self, templates: Templates) -> list[list[splitting.Journal]]:
        """Returns each file's journals.

        They agree in their currency, in the file's own columns and, unless a column names it, in
        their entity.
        """
        layout = self.layout
        in_file = layout.file_lines and layout.file_lines - layout.header
        most = min(filter(None, [in_file, layout.journal_lines]), default=None)
        journals = splitting.journals(templates.posting, templates.leads(), most)
        naming = set(layout.headers_with("journal", "narration"))
        if not (naming or layout.opening_header) or naming.intersection(layout.file_columns):
            return [[each] for each in journals]  # nothing in a file could tell two apart
        cells = [templates.filled(header) for header in layout.file_columns]
        alike: dict[tuple[object, ...], list[splitting.Journal]] = {}
        for each in journals:
            currency, entity = each.entity_currency
            whose = bool(entity) if layout.mixes_entities else entity
            key = currency, whose, *(column[each.lead].as_py() for column in cells)
            alike.setdefault(key, []).append(each)
        return [file for same in alike.values() for file in splitting.packed(same, in_file)]

    def _columns(
        self, templates: Templates, files: list[list[splitting.Journal]]
    ) -> dict[str, pa.Array]:
        """Returns the rows of all the files, one file after another."""
        layout, posting = self.layout, templates.posting
        journals = [each for file in files for each in file]
        lines = np.concatenate([each.lines for each in journals])
        minor = np.concatenate([each.minor for each in journals])
        owner = np.repeat(np.arange(len(journals)), list(map(len, journals)))
        ids = [posting.journal_id(next(self.journal_numbers)) for _ in journals]
        narrations = [
            f"{posting.title(each.reversal)}, "
            f"{', '.join(filter(None, each.entity_currency[::-1]))} ({name})"
            for each, name in zip(journals, ids, strict=True)
        ]
        rows = np.concatenate([np.arange(1, sum(map(len, file)) + 1) for file in files])
        in_journal = np.concatenate([np.arange(1, len(each) + 1) for each in journals])
        limits = Limits(self.name, layout, posting, lines)
        units, decimals = limits.fitted_amounts(minor)

        sides = figures.sides(minor, templates.written(np.abs(units), decimals))
        placed: Fields = {
            "journal": lambda: pa.array(ids).take(owner),
            "narration": lambda: pa.array(narrations).take(owner),
            "row": lambda: pa.array(rows).cast(pa.string()),
            "line": lambda: pa.array(in_journal).cast(pa.string()),
            "amount": partial(templates.written, units, decimals),
            **{side: partial(sides.get, side) for side in sides},
        }
        numbers = [f"{{{name}}}" for name in AMOUNTS]
        if templates.has_pool_amount:
            numbers.append("{pool_amount}")
            placed["pool_amount"] = lambda: templates.written(
                splitting.pool_amounts(posting, journals), posting.pool_exponents[lines]
            )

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
            if layout.columns[header] not in numbers:
                limits.check_text(header, cells)
        return columns | {
            h: pc.if_else(in_journal == 1, columns[h], "") for h in layout.once_headers
        }


def _journals(layout: Layout, columns: dict[str, pa.Array]) -> Index:
    """Returns each row's journal, from 0, as the general ledger will tell them apart."""
    if layout.opening_header:
        opens = np.asarray(pc.not_equal(columns[layout.opening_header], ""))
        if not opens[:1].all():
            raise pa.ArrowInvalid("its first row starts no journal")
        return np.asarray(np.cumsum(opens) - 1, np.int64)
    for header in layout.headers_with("journal", "narration")[:1]:
        return np.asarray(columns[header].dictionary_encode().indices, np.int64)
    return np.zeros(len(next(iter(columns.values()))), np.int64)


def _on_every_row(
    layout: Layout, columns: dict[str, pa.Array], journals: Index
) -> dict[str, pa.Array]:
    """Returns the cells that are written once for each journal.

    Its rows must also be numbered from 1.
    """
    first = np.unique(journals, return_index=True)[1][journals]
    in_journal = np.arange(len(journals)) - first + 1
    if (header := layout.header_of("line")) and not columns[header].equals(
        pa.array(in_journal).cast(pa.string())
    ):
        raise pa.ArrowInvalid(f"{header!r} does not count each journal's rows from 1")
    for header in layout.once_headers:
        if pc.not_equal(columns[header].filter(in_journal > 1), "").true_count:
            raise pa.ArrowInvalid(f"{header!r} is filled below a journal's first row")
    return {header: columns[header].take(first) for header in layout.once_headers}


def _entity_suffix(journals: list[splitting.Journal]) -> str:
    """Returns the part of a file's name that gives its entity, if it has just one.

    A name that is unsafe in a file system keeps its letters and digits, and gets a hash.
    """
    entity, *others = {each.entity_currency.entity for each in journals}
    if others or not entity:
        return ""
    plain = "-".join(re.findall("[A-Za-z0-9_]+", entity))[:32]
    digest = "" if plain == entity else sha256(entity.encode())[:8]
    return "".join(f"-{each}" for each in (plain, digest) if each)
