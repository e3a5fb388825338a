"""Shows a backfill's progress, and then its table of outcomes."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from tieout.close.summary import CloseSummary
from tieout_flows import terminal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import output
from tieout_flows.month_range import Backfill, left_unposted

_FIGURES = ("booked", "reversed", "warnings")
_COLUMNS = ("period", "status", "id", *_FIGURES, "note")


class Progress:
    """In a log, which gets no bar, a line for each period."""

    def __init__(self, total: int) -> None:
        self.rows: list[CloseSummary] = []
        self._total = total

    def add(self, row: CloseSummary) -> CloseSummary:
        self.rows.append(row)
        if not sys.stderr.isatty():
            terminal.say(f"  {row.period} {row.status:<10}{len(self.rows):>4} of {self._total}")
        return row


@contextmanager
def shown(backfill: Backfill, total: int, format: Format) -> Iterator[Progress]:
    """What was done is printed even if something stops the rest."""
    progress = Progress(total)
    try:
        yield progress
    finally:
        if progress.rows:
            _print(progress.rows, format)
            counts = Counter(row.status for row in progress.rows)
            told = [f"{count} {status.replace('_', ' ')}" for status, count in counts.items()]
            told += [f"{left} not done"] if (left := total - len(progress.rows)) else []
            nothing = " Nothing was posted." if backfill.preview else ""
            style = "bold red" if left or left_unposted(progress.rows) else "bold green"
            format.say(f"{backfill.first} to {backfill.last}: {', '.join(told)}.{nothing}", style)


def _print(rows: list[CloseSummary], format: Format) -> None:
    if format == Format.json:
        output.write_json([asdict(row) for row in rows])
    else:
        cells = [{name: getattr(row, name) for name in _COLUMNS} for row in rows]
        output.write_rows(cells, format, _FIGURES)
