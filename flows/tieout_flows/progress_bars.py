"""The spinners and bars that a command draws on a terminal. They leave nothing behind."""

import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TypeVar

from rich.console import Console, RenderableType
from rich.progress import (
    BarColumn,
    Progress,
    ProgressColumn,
    SpinnerColumn,
    Task,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)

T = TypeVar("T")


class ProgressBars:
    def __init__(self, console: Console) -> None:
        self.console = console
        self._rows = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            _Bar(),
            TextColumn("{task.fields[count]}"),
            TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
        )

    @contextmanager
    def until_first_result(self) -> Iterator[None]:
        """Shows the bars until anything is written to standard output, which may be the same
        terminal."""
        stdout: Any = _WatchedStream(sys.stdout, self._stop)
        self._rows.start()
        try:
            with redirect_stdout(stdout):
                yield
        finally:
            self._stop()

    @contextmanager
    def spinner(self, label: str, total: int | None = None) -> Iterator[TaskID]:
        row = self._rows.add_task(label, total=total, count="")
        try:
            yield row
        finally:
            self._rows.remove_task(row)
            # Left to Rich's thread, the row may be erased twice, and a printed line with it.
            self._rows.refresh()

    def counted(self, items: Collection[T], label: str) -> Iterator[T]:
        with self.spinner(label, len(items)) as row:
            for done, item in enumerate(items):
                self._rows.update(row, completed=done, count=f"{done:,} of {len(items):,}")
                yield item

    def _stop(self) -> None:
        if self._rows.live.is_started:
            self._rows.stop()


class _Bar(ProgressColumn):
    def render(self, task: Task) -> RenderableType:
        return "" if task.total is None else BarColumn(30).render(task)


class _WatchedStream:
    """A stream that calls `before` whenever it is about to be written to."""

    def __init__(self, stream: Any, before: Callable[[], None]) -> None:
        self._stream, self._before = stream, before

    def __getattr__(self, name: str) -> Any:
        if name in ("write", "writelines", "buffer"):
            self._before()
        return getattr(self._stream, name)
