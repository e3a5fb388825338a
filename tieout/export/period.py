"""Exports the postings booked in a period: write, read back, record, deliver."""

from collections.abc import Collection
from dataclasses import dataclass
from dataclasses import replace as changed
from pathlib import Path

from tieout.export.batching import ExportAttempt, ExportRequest
from tieout.export.destinations import as_storage_path, destination, recorded_name
from tieout.export.due import Due, due_to
from tieout.export.marker import Marker
from tieout.export.register import MANIFEST, ExportDetail, Register, exports
from tieout.export.reversals import reversal_links
from tieout.export.undelivered import Delivered, EarlierExports, RecordedExport, finish_earlier
from tieout.ledger.controls import require_reason
from tieout.ledger.entries import Entry, EntryDraft, History
from tieout.open_project import OpenProject
from tieout.storage import StoragePath
from tieout_transforms import calendar
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import Problem, Refused, UsageError, problems_from


@dataclass(frozen=True)
class Exported:
    """The outcome of an export."""

    new: Delivered | None
    """The export that this run made, or None if nothing was due."""
    resumed: list[Delivered]
    """Earlier exports that had been interrupted, and that this run finished."""
    held: list[Problem]
    """The reasons why some of what was asked for was not exported."""
    warnings: list[str]
    due: list[Due]
    """What has yet to be exported to the format, in any period."""

    @property
    def deliveries(self) -> list[Delivered]:
        return [*self.resumed, *filter(None, [self.new])]


def export_period(
    project: OpenProject,
    period: str,
    format: str,
    out: StoragePath | Path | str,
    *,
    currency: str | None = None,
    again: bool = False,
    replace: bool = False,
    received: bool = False,
    take_over: bool = False,
    reason: str = "",
) -> Exported:
    """Exports the postings booked in a period.

    Raises `Refused` if some lines are held back and none goes.
    """
    ledger, settings = project.ledger, project.file.export
    if format not in settings.formats:
        raise UsageError(f"--to: {unknown_name('format', format, settings.formats)}")
    if received and (again or replace):
        raise UsageError("Give --received if the general ledger has the files, or else --again.")
    reason = require_reason(reason) if received else reason.strip()
    folder, history = destination(out), ledger.writable_history()
    history.require_booked(calendar.checked_period(period), "export")
    links = reversal_links(ledger, history, period)
    booked = {
        entity_currency.currency
        for each in links.values()
        for entity_currency in each.entity_currencies
    }
    if currency is not None and currency not in booked:
        raise UsageError(
            f"--currency, in {period}: {unknown_name('currency', currency, sorted(booked))}"
        )
    one_currency = (layout := settings.layout(format)) and not layout.currency_header
    usual = project.file.currency if one_currency else None
    request = ExportRequest(
        period, format, folder, currency, again or replace, replace, reason, usual, received
    )
    marker = Marker.of(project, as_storage_path(folder))
    if take_over:
        marker.take_over(ledger, reason, recorded_name(project, folder))
    marker.require_own(ledger)

    # The ledger's commit decides who delivers. The lock only keeps a second run from taking the
    # first one's files for those of a run that was stopped.
    with ledger.folder.lock("export.lock"):
        earlier, new, batches = _finish_and_export(project, request)
    resumed, held, warnings = earlier.resumed, [*earlier.held, *batches.held], earlier.warnings
    if held and not (new or resumed):
        outcome = Problem("Nothing was exported.", code="nothing_exported")
        raise Refused([*held, *problems_from(warnings, "export_warning"), outcome])

    history = ledger.history()
    register = Register.of(history, format)
    left = {
        entity_currency.currency
        for id, each in links.items()
        for entity_currency in each.entity_currencies
        if not (
            entity_currency.entity
            or request.includes(entity_currency)
            or register.last(id, entity_currency)
        )
    }
    warnings += dict.fromkeys(batches.warnings)
    warnings += [
        f"{format} has no currency column, so it takes one currency at a time. The {code} lines "
        f"stay due: export them with --currency {code}, and only into books kept in {code}."
        for code in sorted(left if one_currency else ())
    ]
    return Exported(new, resumed, held, warnings, due_to(history, format))


def _finish_and_export(
    project: OpenProject, request: ExportRequest
) -> tuple[EarlierExports, Delivered | None, ExportAttempt]:
    """Finishes the earlier exports, and then records and delivers what is new."""
    earlier, plain = finish_earlier(project, request), changed(request, again=False, replace=False)
    if any(each.answer == "resent" for each in earlier.resumed):
        request = plain
    entry, batches = record_export(project, request, earlier.stopped)
    new = RecordedExport(project, entry, request.out).deliver() if entry else None
    if new and request.again and earlier.stopped:  # the repeat may have settled them
        rest = finish_earlier(project, plain)
        earlier = changed(rest, resumed=[*earlier.resumed, *rest.resumed])
    return earlier, new, batches


def record_export(
    project: OpenProject, request: ExportRequest, undelivered: Collection[Entry] = ()
) -> tuple[Entry | None, ExportAttempt]:
    """Writes the files out of sight, ties them to the ledger, and commits the export's entry."""
    attempts: list[tuple[object, ExportAttempt, EntryDraft | None]] = []

    def decide(history: History) -> EntryDraft | None:
        booked = history.booked_in(request.period)
        basis = booked, exports(history, request.format)
        for last_basis, batches, draft in attempts[-1:]:
            if last_basis == basis:
                return draft  # the entry that came in between does not bear on this one
            batches.writer.discard()
        batches = ExportAttempt(project, history, request, undelivered)
        links = reversal_links(project.ledger, history, request.period)
        try:
            for entry in booked:
                batches.add(entry, links[entry.id])
        except BaseException:
            batches.writer.discard()
            raise
        attempts.append((basis, batches, _draft(project, request, batches)))
        return attempts[-1][2]

    # If this fails the hidden files stay, because the commit may have gone through all the same.
    return project.ledger.append(decide), attempts[-1][1]


def _draft(
    project: OpenProject, request: ExportRequest, batches: ExportAttempt
) -> EntryDraft | None:
    if not batches.batches:
        return None
    detail = ExportDetail(
        format=request.format,
        postings=list(dict.fromkeys(each.posting for each in batches.batches)),
        repeated=list(dict.fromkeys(batches.repeated)),
        folder=recorded_name(project, request.out),
        token=batches.writer.delivery.token,
        batches=batches.batches,
    )
    contents = {MANIFEST: batches.writer.manifest(batches.layouts).model_dump_json().encode()}
    return EntryDraft(
        "export", request.period, request.period, "", request.reason, detail.plain(), contents
    )
