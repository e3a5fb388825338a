"""The log of every run but a preview: a file each, beside the chain of entries and not in it."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from tieout import storage
from tieout.ledger.people import login, who
from tieout_expectations.checks import Check
from tieout_transforms.problems import Refused

RunStatus = Literal["posted", "unchanged", "refused", "awaiting_approval", "reversed"]


class Run(BaseModel, frozen=True, defer_build=True):
    """A field that a later version added has a default, so that earlier runs still read."""

    period: str
    status: RunStatus
    verb: Literal["close", "reverse"] = "close"
    at: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))
    who: str = Field(default_factory=who)
    login: str = Field(default_factory=login)
    id: str | None = None
    """Of what it posted, found posted, or would post once approved."""
    reason: str = ""
    options: list[str] = []
    """As on the command line, but for the reason."""
    restates: bool = False
    terms: str = ""
    """As `Plan.terms`."""
    checks: tuple[Check, ...] = ()
    problems: list[str] = []
    """Why it was refused."""
    pools: list[str] = []
    """Those that its problems name."""
    outstanding: list[str] = []
    """The pools that it left for later."""
    files: dict[str, str] = {}
    """The SHA-256 of each input file."""
    settings: dict[str, str] = {}
    """A digest of each table of the settings."""

    @property
    def scope(self) -> tuple[str, ...]:
        """What it was asked to post, whatever it was allowed."""
        return self.verb, *(
            each for each in self.options if each.startswith(("--pool", "--except", "--book-in"))
        )


class RunLog:
    def __init__(self, ledger: Path) -> None:
        self._folder = ledger / "runs"

    def add(self, run: Run) -> None:
        stamp = f"{datetime.fromisoformat(run.at):%Y%m%dT%H%M%S}"
        path = self._folder / run.period / f"{stamp}-{uuid.uuid4().hex[:12]}.json"
        try:
            storage.replace(path, run.model_dump_json())
        except OSError:
            # A posting is on the record already, and the run must not now say otherwise.
            if run.status not in ("posted", "reversed"):
                raise

    def periods(self) -> set[str]:
        return {path.parent.name for path in self._folder.glob("*/*.json")}

    def of(self, periods: Iterable[str]) -> list[Run]:
        """Oldest first."""
        paths = [path for period in periods for path in (self._folder / period).glob("*.json")]
        return sorted(map(_read, paths), key=lambda run: run.at)


def awaited(runs: Iterable[Run]) -> list[Run]:
    """Of a period's runs, those that still wait. A later run with the same options takes the place
    of one, and so does any posting, since an id depends on what stands."""
    latest: dict[tuple[str, ...], Run] = {}
    for run in runs:
        if run.status in ("posted", "reversed"):
            latest.clear()
        elif run.status != "refused":
            latest.pop(asked := (run.verb, *run.options), None)
            latest[asked] = run
    return [run for run in latest.values() if run.status == "awaiting_approval"]


def _read(path: Path) -> Run:
    try:
        return Run.model_validate_json(path.read_bytes())
    except ValueError:
        raise Refused(
            f"{path} is not a run that Tieout logged. Restore it from a backup, or move it away.",
            code="ledger_damaged",
        ) from None
