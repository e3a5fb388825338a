"""Writes an export's files to the staging area, and ties them to the ledger."""

import uuid
from collections.abc import Sequence
from functools import cached_property
from itertools import count

from tieout.export.beancount import Beancount
from tieout.export.delivery import Delivery
from tieout.export.destinations import Destination, delivery_to
from tieout.export.export_lines import ExportLines
from tieout.export.generic import Csv, Parquet
from tieout.export.read_back import ExportFormat, tie_to_ledger
from tieout.export.register import ExportedFile, Manifest, exports
from tieout.export.reversals import ReversalLinks
from tieout.export.vendor import LayoutFormat
from tieout.ledger.entries import Entry, History
from tieout.open_project import OpenProject
from tieout.project.export_layouts import Layout
from tieout_transforms.exact import keys
from tieout_transforms.journal_schema import ENTITY


class Writer:
    def __init__(
        self, project: OpenProject, history: History, format: str, out: Destination
    ) -> None:
        self._project, self._format, self._out = project, format, out
        self._files: list[ExportedFile] = []
        self._opened_before: dict[str, str] = {}
        for entry in exports(history, format) if format == "beancount" else []:
            self._opened_before |= Manifest.of(project.ledger, entry).opened
        self._opened = dict(self._opened_before)

    @cached_property
    def delivery(self) -> Delivery:
        """The export's delivery.

        It is started when first needed, so that an empty export makes no folder.
        """
        delivery = delivery_to(self._project, self._out, uuid.uuid4().hex, self._out)
        delivery.start()
        return delivery

    def discard(self) -> None:
        if "delivery" in vars(self):
            self.delivery.discard()

    def manifest(self, layouts: list[Layout]) -> Manifest:
        opened = {name: by for name, by in self._opened.items() if name not in self._opened_before}
        return Manifest(files=self._files, opened=opened, layouts=layouts)

    def write(
        self, parts: Sequence[tuple[Layout | None, ExportLines]], links: ReversalLinks
    ) -> list[str]:
        """Writes a batch, each part in its layout, and gives warnings. If the format refuses any
        part, none is written."""
        dimensions, numbers = self._project.file.dimensions, (count(1), count(1))
        rendered, warnings = [], []
        for layout, posting in parts:
            format: ExportFormat
            if layout and not posting.minor.any():
                continue  # a layout leaves out lines of zero
            if layout:
                format = vendor = LayoutFormat(self._format, layout, dimensions, *numbers)
                is_adjustment = self._project.calendar.is_adjustment(posting.entry.booked_in)
                vendor.templates(posting).check_labels(
                    self._project.file.currency, is_adjustment=is_adjustment
                )
                warnings += vendor.templates(posting).warnings()
            else:
                format = self._generic(posting.entry, links)
            rendered.append((format, posting, list(format.files(posting))))
        for format, posting, contents in rendered:
            self._write_tied(format, posting, contents)
        return warnings

    def _write_tied(
        self, format: ExportFormat, posting: ExportLines, contents: list[tuple[str, bytes]]
    ) -> None:
        stem = f"{posting.entry.booked_in}-{posting.name}-{self._format}"
        hashes = {stem + end: self.delivery.write(stem + end, each) for end, each in contents}
        tied = tie_to_ledger(posting, format, ((name, self.delivery.read(name)) for name in hashes))
        currencies, entities = (keys.text(posting.rows, each) for each in ("currency", ENTITY))
        self._files += [
            ExportedFile(
                name=name,
                posting=posting.entry.id,
                lines=len(lines),
                currencies=sorted(keys.used_values(currencies[lines])),
                sha256=hashes[name],
                entities=sorted(keys.used_values(entities[lines])),
            )
            for name, lines in tied.items()
        ]

    def _generic(self, entry: Entry, links: ReversalLinks) -> ExportFormat:
        if self._format != "beancount":
            return Csv() if self._format == "csv" else Parquet()
        dimensions = {}
        for each in {e.id: e for e in (entry, *links.reverses.values())}.values():
            posting = self._project.ledger.posting(each)
            dimensions[each.id] = posting.record.dimensions if posting.has_journal else []
        return Beancount(
            self._opened if self._project.file.export.beancount.open_accounts else None,
            dimensions[entry.id],
            {pool: dimensions[original.id] for pool, original in links.reverses.items()},
        )
