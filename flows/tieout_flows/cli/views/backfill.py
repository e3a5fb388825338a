"""Shows a backfill's progress, and then its table of outcomes."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from tieout.close.summary import CloseSummary
from tieout_flows import terminal
from tieout_flows.backfill_options import BackfillOptions, backfill_refusal
from tieout_flows.cli.app import Format
from tieout_flows.cli.views import output

_FIGURES = ("booked", "reversed", "warnings")
_COLUMNS = ("period", "status", "id", *_FIGURES, "note")


class Progress:
    """Collects a backfill's summaries. Without a terminal, it prints a line for each period."""

    def __init__(self, total: int) -> None:
        self.rows: list[CloseSummary] = []
        self._total = total

    def add(self, row: CloseSummary) -> CloseSummary:
        self.rows.append(row)
        if not sys.stderr.isatty():
            terminal.print_err(
                f"  {row.period} {row.status:<10}{len(self.rows):>4} of {self._total}"
            )
        return row


@contextmanager
def backfill_progress(backfill: BackfillOptions, total: int, format: Format) -> Iterator[Progress]:
    """Gives a `Progress`, and prints its table at the end, even if the backfill was cut short."""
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
            style = "bold red" if left or backfill_refusal(progress.rows) else "bold green"
            format.say(f"{backfill.first} to {backfill.last}: {', '.join(told)}.{nothing}", style)


def _print(rows: list[CloseSummary], format: Format) -> None:
    if format == Format.json:
        output.write_json([asdict(row) for row in rows])
    else:
        cells = [{name: getattr(row, name) for name in _COLUMNS} for row in rows]
        output.write_rows(cells, format, _FIGURES)
