"""`init`: an example project, or one that is written from the user's own files."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tieout
from tieout.example import Example, write_example
from tieout_flows import terminal
from tieout_flows.cli.app import Format, command, period
from tieout_transforms.problems import UsageError

if TYPE_CHECKING:
    from tieout.setup.questions import Question

_INTERRUPTED = 130


@command
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    files: Annotated[
        list[str] | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="Write the project from this file of yours, such as a trial balance or a staff "
            "list. May be repeated.",
        ),
    ] = None,
    month: Annotated[
        str | None,
        typer.Option(
            "--period",
            metavar="MONTH",
            callback=period,
            help="With --from: the month to preview, and that of any file that names none.",
        ),
    ] = None,
    example: Annotated[
        Example,
        typer.Option(
            help="A company with a model; a group with a trial balance, drivers and a cascade; "
            "or a blank project for your own figures."
        ),
    ] = Example.company,
    seed: Annotated[int, typer.Option(help="Another seed gives other figures.")] = 1,
) -> None:
    """Write a project from your own files, or a synthetic example, or a blank one."""
    if files and (example, seed) != (Example.company, 1):
        raise UsageError("--example and --seed are for examples. Give them, or --from.")
    if month and not files:
        raise UsageError("--period is for your own files. Name them with --from.")
    if files:
        _from_files(folder, files, month)
    else:
        _example(folder, example, seed)


def _example(folder: Path, example: Example, seed: int) -> None:
    to_try = write_example(folder, seed, example)
    what = "a blank" if example is Example.blank else "a synthetic example"
    terminal.print_out(f"Wrote {what} project to {folder}. In that folder, try:")
    width = max(map(len, to_try))
    for words, purpose in to_try.items():
        terminal.print_out(f"  {words:<{width}}    {purpose}")


def _from_files(folder: Path, files: list[str], month: str | None) -> None:
    """Ends with status 0 if the project was written, whatever its preview then says."""
    from tieout.setup.new_project import set_up
    from tieout.setup.questions import no_answer
    from tieout_flows.cli.views.close_result import print_result

    is_attended = sys.stdin.isatty() and sys.stdout.isatty()
    if is_attended:
        terminal.print_out("Press Enter to leave a question for later, or Ctrl-C to stop.", "dim")
    try:
        written = set_up(folder, files, _ask if is_attended else no_answer, month)
    except (KeyboardInterrupt, EOFError):
        terminal.print_err("")
        terminal.print_err("Stopped. Nothing was written.")
        raise typer.Exit(_INTERRUPTED) from None
    terminal.print_out(f"Wrote a project to {folder}.", "bold")
    for line in written.inputs:
        terminal.print_out(f"  {line}")
    terminal.print_out("")
    terminal.print_problems("No accounts were read", written.unread, "bold red", most=5)
    where = f"{written.period or 'YYYY-MM'} --project {shlex.quote(str(folder))}"
    try:
        books = tieout.open(folder)
        result = books.preview(written.period) if written.period else None
    except UsageError as left:
        for line in str(left).splitlines():
            terminal.print_err(line.removeprefix(f"{folder.resolve() / 'tieout.toml'}: "), "yellow")
        terminal.print_out(
            f"Settle that in {folder / 'tieout.toml'}, and run: tieout preview {where}"
        )
        return
    if result:
        print_result(result, Format.table)
    if result and result.status != "refused":
        terminal.print_out(f"To post it, run: tieout close {where}")
    else:
        terminal.print_out(f"When the files are right, run: tieout preview {where}")


def _ask(question: "Question") -> str:
    """Puts a question on the terminal."""
    if question.fault:
        terminal.print_out(question.fault, "yellow")
    else:
        terminal.print_out("")
        terminal.print_table(question.table, spaced=True)
        if question.about:
            terminal.print_out(question.about)
        if question.choices:
            terminal.print_out(question.prompt, "bold")
        for number, text in enumerate(question.choices, 1):
            terminal.print_out(f"{number:>3}  {text}")
    if not question.choices:
        terminal.print_out(question.prompt, "bold")
    return input("> ")
