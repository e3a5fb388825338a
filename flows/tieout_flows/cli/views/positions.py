"""Prints what the ledger holds."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from tieout.export.due import Due, due
from tieout.export.register import ExportDetail
from tieout.ledger.details import PostingDetail, passed_over
from tieout.ledger.entries import POSTINGS, Entry
from tieout.ledger.record import checks_of
from tieout.project.file import Project
from tieout_expectations.checks import problems_of
from tieout_flows import terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import output
from tieout_flows.pool_table import by_pool
from tieout_transforms.config import calendar
from tieout_transforms.exact import keys, money
from tieout_transforms.journal import schema
from tieout_transforms.problems import Problem, Refused, listed

_MOST_LINES = 200


def print_periods(project: Project, format: Format) -> None:
    history = project.ledger.history()
    posted, unexported = history.months(), due(project, history)
    rows = []
    for period in calendar.between(min(posted), max(posted)) if posted else []:
        standing = project.ledger.standing(period, history)
        last = standing.postings[-1] if standing.postings else None
        rows.append(
            {
                "period": period,
                "state": standing.position.state,
                "locked": history.is_locked(period),
                "pools": len(standing.pools),
                "outstanding": standing.position.outstanding,
                "postings": len(standing.postings),
                "corrections": len(history.corrections(period)),
                "id": last and last.id,
                "by": last and last.who,
                "at": last and last.at,
                "due": sorted({each.format for each in unexported if each.booked_in == period}),
            }
        )
    output.write_rows(rows, format)
    say_due(unexported)
    if not rows:
        terminal.say("Nothing has been posted yet.")


def print_entries(project: Project, period: str | None, format: Format) -> None:
    rows = [
        _entry(entry)
        for entry in project.ledger.history().entries
        if period in (None, entry.period, entry.booked_in)
    ]
    if period and not rows:
        raise Refused(f"The ledger has no entry for {period}.")
    output.write_rows(rows, format)


def _entry(entry: Entry) -> dict[str, Any]:
    posting = PostingDetail.of(entry) if entry.kind in POSTINGS else None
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
        "at": entry.at,
        "reason": entry.reason,
        "passed_over": " ".join(passed_over(entry)),
    }


def _exported(detail: ExportDetail) -> str:
    again = f" (again: {listed(detail.repeated)})" if detail.repeated else ""
    return f"{', '.join(detail.postings)} to {detail.format}{again}"


def say_due(waiting: Sequence[Due]) -> None:
    terminal.tell("Due", [Problem(each.sentence) for each in waiting], "yellow", most=12)


def print_standing(project: Project, period: str, pools: Sequence[str], format: Format) -> None:
    history = project.ledger.history()
    standing = project.ledger.standing(period, history)
    chosen = (
        [name for name in standing.pools["pool"] if keys.matches(name, pools)] if pools else None
    )
    rows = standing.journal(chosen)
    latest = max([period, *(entry.booked_in for entry in standing.postings)])
    say_due(unexported := due(project, history, latest))
    if rows is None:
        cause = " It was reversed: see --history." if standing.position.state == "reversed" else ""
        if history.corrections(period):
            cause += " It holds corrections of other months: see --history."
        raise Refused(f"Nothing stands posted for {' '.join([period, *pools])}.{cause}")
    records = standing.records(chosen)
    dimensions = list(dict.fromkeys(name for record in records for name in record.dimensions))
    last, locked = standing.postings[-1], history.is_locked(period)
    if format != Format.table:
        checks = checks_of(records)
        about = {
            "period": period,
            "status": "posted",
            "id": last.id,
            "state": standing.position.state,
            "locked": locked,
            "outstanding": standing.position.outstanding,
            "checks": output.checks_json(checks),
            "problems": [],
            "warnings": output.problems_json(problems_of(checks, "warned")),
            "due": [asdict(each) for each in unexported],
        }
        output.write_lines(rows, dimensions, format, about)
        return
    if pools or len(rows) <= _MOST_LINES:
        terminal.table(_lines(schema.lines_of(rows), dimensions))
        terminal.result("")
    terminal.table(by_pool(rows, {}))
    waiting = (
        f" It is partial: {listed(standing.position.outstanding)} outstanding."
        if standing.position.outstanding
        else ""
    )
    terminal.result(
        f"{period} stands posted{' and locked' if locked else ''}. Its last posting is {last.id}, "
        f"by {last.who} at {last.at}.{waiting}"
    )


def _lines(rows: pd.DataFrame, dimensions: Sequence[str]) -> list[dict[str, str]]:
    return [
        {
            "Pool": line["pool"],
            "Line": schema.line_name(line, dimensions),
            "Account": line["account"],
            **{
                name.capitalize(): money.shown_micro(line[f"{name}_micro"], line["exponent"])
                for name in ("model", "reconciliation", "rounding")
            },
            "Posted": money.shown(line["posted_minor"], line["exponent"]),
        }
        for line in rows.to_dict("records")
    ]
