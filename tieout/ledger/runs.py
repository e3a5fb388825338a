"""The log of every run except previews.

Each is a file beside the chain of entries, and not in it.
"""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from tieout.ledger.folder import LedgerFolder
from tieout.ledger.people import current_user, system_login
from tieout_expectations.checks import Check
from tieout_transforms.problems import Refused

RUNS = "runs"

RunStatus = Literal["posted", "unchanged", "refused", "awaiting_approval", "reversed"]


class Run(BaseModel, frozen=True, defer_build=True):
    """One logged run. A field that a later version added has a default."""

    period: str
    status: RunStatus
    verb: Literal["close", "reverse"] = "close"
    at: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))
    who: str = Field(default_factory=current_user)
    login: str = Field(default_factory=system_login)
    id: str | None = None
    """The id that it posted, found posted, or would post once approved."""
    reason: str = ""
    options: list[str] = []
    """Its options as on the command line, without the reason."""
    restates: bool = False
    terms: str = ""
    """The plan's `terms`."""
    checks: tuple[Check, ...] = ()
    problems: list[str] = []
    """Why it was refused."""
    pools: list[str] = []
    """The pools that its problems name."""
    outstanding: list[str] = []
    """The pools that it left for later."""
    files: dict[str, str] = {}
    """The SHA-256 of each input file."""
    settings: dict[str, str] = {}
    """A digest of each table of the settings."""

    @property
    def scope(self) -> tuple[str, ...]:
        """The verb and the options that say what to post, as opposed to what to allow."""
        return self.verb, *(
            each for each in self.options if each.startswith(("--pool", "--except", "--book-in"))
        )


class RunLog:
    def __init__(self, folder: LedgerFolder) -> None:
        self._folder = folder

    def add(self, run: Run) -> None:
        stamp = f"{datetime.fromisoformat(run.at):%Y%m%dT%H%M%S}"
        name = f"{RUNS}/{run.period}/{stamp}-{uuid.uuid4().hex[:12]}.json"
        try:
            self._folder.add(name, run.model_dump_json().encode())
        except OSError:
            # A posting is on the record already, and the run must not now say otherwise.
            if run.status not in ("posted", "reversed"):
                raise

    def files(self, period: str = "") -> list[str]:
        """Returns the names, in the ledger's folder, of a period's runs or of all."""
        names = self._folder.files_below(f"{RUNS}/{period}")
        return [name for name in names if name.endswith(".json") and name.count("/") == 2]

    def periods(self) -> set[str]:
        return {name.split("/")[1] for name in self.files()}

    def of(self, periods: Iterable[str]) -> list[Run]:
        """Returns some periods' runs, oldest first."""
        names = [name for period in periods for name in self.files(period)]
        return sorted(self._folder.each(self._read, names), key=lambda run: run.at)

    def _read(self, name: str) -> Run:
        try:
            return Run.model_validate_json(self._folder.read(name))
        except ValueError:
            raise Refused(
                f"{self._folder / name} is not a run that Tieout logged. Restore it from a backup, "
                "or move it away.",
                code="ledger_damaged",
            ) from None


def awaited(runs: Iterable[Run]) -> list[Run]:
    """Returns those of a period's runs that still await approval.

    A later run with the same options replaces one, and so does any posting, because an id depends
    on what is posted.
    """
    latest: dict[tuple[str, ...], Run] = {}
    for run in runs:
        if run.status in ("posted", "reversed"):
            latest.clear()
        elif run.status != "refused":
            latest.pop(asked := (run.verb, *run.options), None)
            latest[asked] = run
    return [run for run in latest.values() if run.status == "awaiting_approval"]
