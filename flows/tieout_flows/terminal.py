"""Prints to the terminal: results to standard output, and progress and problems to standard
error."""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime
from itertools import takewhile
from typing import TYPE_CHECKING, Literal

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tieout.progress import listening
from tieout_transforms.problems import Problem

if TYPE_CHECKING:
    from tieout_flows.progress_bars import ProgressBars

debugging = False
"""Set by --debug: show tracebacks and Prefect's own logs."""
SERVICE_VARIABLE = "TIEOUT_SERVICE"
"""Set for the process of each run that `serve` or a work pool starts."""
is_service = bool(os.environ.get(SERVICE_VARIABLE))
"""Whether lines that do not go to a terminal are a log, each with a time and a level."""
_bars: "ProgressBars | None" = None
"""What a command shows on a terminal while it works."""

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"[-+]?[0-9][0-9,.]*%?|")
_MANY = 1000
_WRAPPED = 28
"""Longer text may wrap, where the terminal is narrow."""


def literal(words: str, style: str = "") -> Text:
    """Returns text that neither Rich nor the terminal will interpret."""
    return Text(_escape_controls(words), style)


def _escape_controls(words: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], words)


def console(*, errors: bool = False) -> Console:
    if errors and _bars:
        return _bars.console  # which prints above them
    stream = sys.stderr if errors else sys.stdout
    return Console(file=stream, width=None if stream.isatty() else 10_000, highlight=False)


def print_out(words: str, style: str = "") -> None:
    _print(console(), literal(words, style), style)


def print_err(words: str, style: str = "") -> None:
    _print(console(errors=True), literal(words, style), style)


def _print(screen: Console, line: Text, style: str) -> None:
    """Prints one line. In a log, its colour gives its level: red is an error, yellow a warning."""
    if _is_log(screen):
        level = "ERROR" if "red" in style else "WARNING" if "yellow" in style else "INFO"
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        line = Text.assemble(f"{now} {level:<7} ", line)
    screen.print(line, soft_wrap=True)


def _is_log(screen: Console) -> bool:
    return is_service and not screen.file.isatty()


def print_problems(
    label: str, problems: Iterable[Problem], style: str, most: int | None = None
) -> None:
    problems = list(problems)
    for problem in problems[:most]:
        line = Text.assemble((f"{label}: ", style), literal(problem.message))
        _print(console(errors=True), line, style)
    if most is not None and len(problems) > most:
        print_err(f"{len(problems) - most:,} more are not shown.", style)


def print_table(rows: Sequence[Mapping[str, str]], *, spaced: bool = False) -> None:
    """Prints rows under their keys, with figures aligned right and never cut or wrapped.

    A table that is too wide for the terminal continues below, with its leading text repeated. With
    `spaced`, an empty line follows it. In a log, each row is a line of its own.
    """
    if _is_log(console()):
        for row in rows:
            print_out(", ".join(f"{name}: {cell}" for name, cell in row.items()))
        return
    if rows:
        _draw(rows)
    if rows and spaced:
        print_out("")


def _draw(rows: Sequence[Mapping[str, str]]) -> None:
    screen = console()
    cells = {name: [_escape_controls(row[name]) for row in rows] for name in rows[0]}
    figures = {name: all(_FIGURE.fullmatch(row[name]) for row in rows) for name in cells}
    widths = {name: max(map(cell_len, {name, *texts})) for name, texts in cells.items()}
    if len(rows) > _MANY:
        # Rich takes most of a millisecond for each row, and nobody reads so many on one screen.
        def line(texts: Iterable[str]) -> str:
            return "  ".join(
                " " * (widths[n] - cell_len(t)) + t if figures[n] else set_cell_size(t, widths[n])
                for n, t in zip(cells, texts, strict=True)
            )

        rule = "─" * (sum(widths.values()) + 2 * len(widths) - 2)
        body = map(line, zip(*cells.values(), strict=True))
        screen.print(literal(line(cells), "bold"), rule, sep="\n", soft_wrap=True)
        screen.file.write("\n".join(body) + "\n")
        return
    least = {}
    for name, texts in cells.items():
        longest = max(map(cell_len, texts))
        words = [len(word) for word in name.split()]
        least[name] = max([longest if figures[name] else min(longest, _WRAPPED), *words]) + 2
    leading = list(takewhile(lambda name: not figures[name], cells))
    while len(leading) > 1 and sum(map(least.__getitem__, leading)) > screen.width * 0.6:
        leading.pop()
    bands: list[list[str]] = [[]]
    for name in cells:
        if sum(least[each] for each in [*bands[-1], name]) - 2 > screen.width and bands[-1]:
            bands.append(leading.copy() if name not in leading else [])
        bands[-1].append(name)

    for position, band in enumerate(bands):
        drawn = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
        roomy = sum(widths[name] + 2 for name in band) <= screen.width
        for name in band:
            justify: Literal["left", "right"] = "right" if figures[name] else "left"
            width = None if roomy else least[name] - 2
            drawn.add_column(literal(name), justify=justify, width=width, overflow="fold")
        for row in zip(*(cells[name] for name in band), strict=True):
            drawn.add_row(*map(Text, row))
        screen.print(*[""] * bool(position), drawn, crop=False)


@contextmanager
def busy(name: str) -> Iterator[None]:
    """Shows a spinner on a terminal until the first result is printed, and a bar for each long
    loop."""
    global _bars
    if not sys.stderr.isatty():
        yield
        return
    from tieout_flows.progress_bars import ProgressBars

    _bars = ProgressBars(console(errors=True))
    try:
        with _bars.until_first_result(), _bars.spinner(name), listening(_bars.counted):
            yield
    finally:
        _bars = None


@contextmanager
def progress(name: str) -> Iterator[None]:
    """Shows a stage while it runs, and how long it took."""
    started = time.monotonic()
    with _bars.spinner(name) if _bars else nullcontext():
        yield
    print_err(f"  {name:<14}{time.monotonic() - started:5.1f} s", "dim")
