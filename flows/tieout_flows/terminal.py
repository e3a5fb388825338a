"""Results go to standard output, progress and problems to standard error. Text stays text."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tieout_transforms.problems import Problem

debugging = False
"""Set by --debug: show tracebacks and Prefect's own logs."""

shows_stages: ContextVar[bool] = ContextVar("shows_stages", default=True)

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"[-+]?[0-9][0-9,.]*%?|")


def literal(words: str, style: str = "") -> Text:
    """Text that neither Rich nor the terminal will interpret."""
    return Text(_CONTROL.sub(lambda found: repr(found[0])[1:-1], words), style)


def console(*, errors: bool = False) -> Console:
    stream = sys.stderr if errors else sys.stdout
    return Console(file=stream, width=None if stream.isatty() else 10_000, highlight=False)


def result(words: str, style: str = "") -> None:
    console().print(literal(words, style), soft_wrap=True)


def say(words: str, style: str = "") -> None:
    console(errors=True).print(literal(words, style), soft_wrap=True)


def tell(label: str, problems: Iterable[Problem], style: str, most: int | None = None) -> None:
    problems = list(problems)
    for problem in problems[:most]:
        line = Text.assemble((f"{label}: ", style), literal(problem.message))
        console(errors=True).print(line, soft_wrap=True)
    if most is not None and len(problems) > most:
        say(f"{len(problems) - most:,} more are in the report, and in --format json.", style)


def table(rows: Sequence[Mapping[str, str]]) -> None:
    """Prints rows under their keys, with figures to the right and never cut short."""
    if not rows:
        return
    drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in rows[0]:
        figures = all(_FIGURE.fullmatch(row[name]) for row in rows)
        longest = max(len(word) for row in rows for word in f"{name} {row[name]} .".split())
        drawn.add_column(
            literal(name),
            justify="right" if figures else "left",
            min_width=longest,
            overflow="fold",
        )
    for row in rows:
        drawn.add_row(*map(literal, row.values()))
    console().print(drawn, crop=False)


@contextmanager
def progress(name: str) -> Iterator[None]:
    """Shows a stage while it runs, and how long it took."""
    if not shows_stages.get():
        yield
        return
    screen, started = console(errors=True), time.monotonic()
    with screen.status(literal(name)):
        yield
    say(f"  {name:<14}{time.monotonic() - started:5.1f} s", "dim")
