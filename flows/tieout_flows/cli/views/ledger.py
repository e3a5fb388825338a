"""Prints what the ledger holds: its periods, its entries and a period's lines."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from tieout.export.due import Due
from tieout.export.register import ExportDetail
from tieout.ledger.details import exceptions_of, posting_detail
from tieout.ledger.entries import Entry
from tieout.overview import PeriodState, PostedPeriod
from tieout_flows import terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import intercompany, output
from tieout_flows.pool_table import by_pool
from tieout_transforms import journal_schema
from tieout_transforms.problems import Problem, join_names

_MOST_LINES = 200


def print_periods(periods: Sequence[PeriodState], format: Format) -> None:
    output.write_rows(list(map(_period, periods)), format)
    print_due([due for each in periods for due in each.due])
    if not periods:
        terminal.print_err("Nothing has been posted yet.")


def _period(state: PeriodState) -> dict[str, Any]:
    last = state.postings[-1] if state.postings else None
    return {
        **{n: getattr(state, n) for n in ("period", "state", "locked", "pools", "outstanding")},
        "postings": len(state.postings),
        "corrections": len(state.corrections),
        "id": last and last.id,
        "by": last and last.who,
        "at": last and last.at,
        "due": sorted({due.format for due in state.due}),
    }


def print_entries(entries: Sequence[Entry], format: Format) -> None:
    output.write_rows(list(map(_entry, entries)), format)


def _entry(entry: Entry) -> dict[str, Any]:
    posting = posting_detail(entry)
    return {
        "entry": entry.sequence,
        "kind": entry.kind,
        "period": entry.period,
        "booked_in": entry.booked_in,
        "id": entry.id,
        "pools_reversed": posting.reversed if posting else None,
        "pools_booked": posting.booked if posting else None,
        "accepted": posting.accepted if posting else [],
        "exported": _exported(ExportDetail.of(entry)) if entry.kind == "export" else "",
        "by": entry.who,
        "login": entry.person.login,
        "at": entry.at,
        "reason": entry.reason,
        "passed_over": " ".join(exceptions_of(entry)),
    }


def _exported(detail: ExportDetail) -> str:
    again = f" (again: {join_names(detail.repeated)})" if detail.repeated else ""
    return f"{', '.join(detail.postings)} to {detail.format}{again}"


def print_due(waiting: Sequence[Due]) -> None:
    terminal.print_problems(
        "Due", [Problem(each.sentence, code="export_due") for each in waiting], "yellow", most=12
    )


def print_posted_period(posted: PostedPeriod, format: Format, *, every_line: bool) -> None:
    print_due(posted.due)
    journal, last, names = posted.journal, posted.last, posted.dimensions
    if format != Format.table:
        about = {
            "period": posted.period,
            "status": "posted",
            **{name: getattr(posted, name) for name in ("id", "state", "locked", "outstanding")},
            "checks": output.checks_json(posted.checks),
            "problems": [],
            "warnings": output.problems_json(posted.warnings),
            "skipped": list(map(vars, posted.skipped)),
            "due": [asdict(each) for each in posted.due],
        }
        output.write_lines(journal, names, format, about)
        return
    if every_line or len(journal) <= _MOST_LINES:
        crosses = intercompany.has_intercompany_lines(journal)
        rows = [
            {
                "Pool": line["pool"],
                "Line": journal_schema.line_name(line, names),
                "Account": line["account"],
                **output.bridge_cells(line, line["exponent"]),
                **(intercompany.intercompany_cells(line) if crosses else {}),
            }
            for line in journal_schema.lines_of(journal).to_dict("records")
        ]
        terminal.print_table(rows, spaced=True)
        intercompany.print_intercompany(journal, names, lambda line: {"Pool": line["pool"]})
    terminal.print_table(by_pool(journal, {}))
    waiting = (
        posted.outstanding and f" It is partial: {join_names(posted.outstanding)} outstanding."
    )
    terminal.print_out(
        f"{posted.period} stands posted{' and locked' if posted.locked else ''}. Its last posting "
        f"is {last.id}, by {last.who} at {last.at}.{waiting or ''}"
    )
