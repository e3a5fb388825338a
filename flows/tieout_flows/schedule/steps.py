"""The steps that the schedule takes, and its record of those that it has done."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from tieout.close.request import Request
from tieout.open_project import OpenProject
from tieout.project.operations import After, ScheduledExport
from tieout.storage.durable import sha256
from tieout_flows.notify.notices import Notice

_RECORD = "schedule-done.json"
FAILED = "failed"
"""Stands in for the digest of a failed step, which is tried at every check.

The failure's digest may follow it.
"""
OUTAGE = "outage"
"""Stands in for the period of the step that reports an outage."""


class UnwrittenReport:
    """The action of writing a posted period's report that failed earlier."""


@dataclass(frozen=True)
class AfterStep:
    """The action of running one of `[schedule] after`."""

    verb: After


@dataclass(frozen=True)
class ScheduleStep:
    """One thing to do about a period."""

    period: str
    action: Request | ScheduledExport | UnwrittenReport | AfterStep | Notice | str
    """Work to try, a notice to give, or the words for what is still awaited."""
    digest: str
    """A hash of all that the step depends on. It is done again only when this changes."""
    set_aside: bool = False
    """Whether the last posting left these pools out of the same files, and so on purpose."""

    @property
    def key(self) -> str:
        if isinstance(self.action, Notice):
            return f"{self.period} {self.action.verdict}"
        if isinstance(self.action, ScheduledExport):
            return f"{self.period} export {self.action.to} due"
        if isinstance(self.action, UnwrittenReport):
            return f"{self.period} report due"
        if isinstance(self.action, AfterStep):
            return f"{self.period} after {self.action.verb} due"
        return f"{self.period} {'close' if isinstance(self.action, Request) else 'wait'}"


def needs_inputs(key: str, period: str | None) -> bool:
    """Returns whether the step is found by reading that month's inputs, and not the ledger
    alone."""
    return key.startswith(f"{period} ") and not key.endswith(" due")


def is_done_once(key: str) -> bool:
    """Returns whether a scheduled run skips this step once it is done.

    It repeats any other, to try a refused period again and to remind of missing inputs.
    """
    return key.endswith("changed") or key.split()[1:2] == ["after"]


def any_failed(done: dict[str, str]) -> bool:
    return any(digest.startswith(FAILED) for digest in done.values())


def digest_of(*parts: object) -> str:
    return sha256(repr(parts).encode())[:16]


def digests(steps: Iterable[ScheduleStep]) -> dict[str, str]:
    return {step.key: step.digest for step in steps}


def read_done(project: OpenProject) -> dict[str, str]:
    """Returns the digests of the steps that have been done and still apply.

    Without the record, a close is tried and a notice is given once more.
    """
    return project.ledger.notes.mapping(_RECORD, str)


def write_done(project: OpenProject, done: dict[str, str]) -> None:
    if done != read_done(project):
        project.ledger.notes.write(_RECORD, json.dumps(done, indent=1, sort_keys=True).encode())
