"""What every command shares: its common options, and its exit statuses."""

import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

import tieout
from tieout_flows import terminal
from tieout_transforms import calendar
from tieout_transforms.problems import Refused, UsageError

app = typer.Typer(
    help="Turns a model's cost allocations into journals that tie to the cent.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        terminal.print_out(f"tieout {tieout.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"

    def say(self, words: str, style: str = "") -> None:
        """Prints a sentence: to standard output beside a table, and to standard error beside CSV or
        JSON."""
        (terminal.print_out if self == Format.table else terminal.print_err)(words, style)


def period(given: str | None) -> str | None:
    try:
        return None if given is None else calendar.checked_period(given)
    except UsageError as error:
        raise typer.BadParameter(str(error)) from None


Period = Annotated[
    str, typer.Argument(callback=period, help="A month, such as 2026-11, or 2026-P11.")
]
OptionalPeriod = Annotated[
    str | None, typer.Argument(callback=period, help="A month, such as 2026-11, or 2026-P11.")
]
ProjectOption = Annotated[
    Path | None,
    typer.Option(
        "--project",
        metavar="PATH",
        help="The project's folder or file. Default: TIEOUT_PROJECT, or else the nearest "
        "tieout.toml at or above this folder.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Reason = Annotated[
    str, typer.Option(metavar="TEXT", help="Why, for the record.", show_default=False)
]
BookIn = Annotated[
    str | None,
    typer.Option(metavar="PERIOD", callback=period, help="Date the posting in this open period."),
]
_Debug = Annotated[bool, typer.Option("--debug", help="Show tracebacks and Prefect's logs.")]

Command = TypeVar("Command", bound=Callable[..., None])


def command(function: Command) -> Command:
    """Registers a command, with --debug and the exit statuses 1 (refused), 2 (usage) and 3."""

    @functools.wraps(function)
    def guarded(*, debug: bool, **options: Any) -> None:
        terminal.debugging, terminal.is_service = debug, False
        try:
            with terminal.busy(function.__name__):
                function(**options)
        except (typer.Exit, BrokenPipeError):
            raise
        except Exception as error:
            if debug:
                terminal.console(errors=True).print_exception(width=100)
            raise typer.Exit(_report_error(error)) from None
        finally:
            terminal.is_service = False

    signature = inspect.signature(function)
    debug = inspect.Parameter(
        "debug", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Debug
    )
    vars(guarded)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), debug]
    )
    guarded.__annotations__ = {**function.__annotations__, "debug": _Debug}
    app.command(function.__name__)(guarded)
    return function


def _report_error(error: Exception) -> int:
    """Prints an error, and returns its exit status."""
    if isinstance(error, Refused):
        terminal.print_problems("Refused", error.problems, "bold red")
        return 1
    if isinstance(error, UsageError):
        for line in str(error).splitlines():
            terminal.print_err(f"Error: {line}", "red")
        return 2
    kind = "" if isinstance(error, OSError) else f"{type(error).__name__}: "
    terminal.print_err(f"Error: {kind}{error}", "red")
    terminal.print_err(
        "A posting is made whole or not at all, so it is safe to run again. --debug shows more."
    )
    return 3
