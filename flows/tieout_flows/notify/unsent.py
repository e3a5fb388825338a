"""The record of notices that have not reached every channel, which the schedule sends again."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from tieout import storage
from tieout.project.file import Project
from tieout_flows.notify.channels import Channel, Message


class Unsent(BaseModel, frozen=True):
    key: str
    """A digest of what the notice says, so that a reminder replaces one that is still waiting."""
    at: datetime
    """When it was first tried."""
    message: Message
    reached: tuple[Channel, ...]
    """The channels that have had it, and must not have it again."""


def keep(project: Project, notice: Unsent) -> None:
    storage.replace(_folder(project) / f"{notice.key}.json", notice.model_dump_json())


def kept(project: Project) -> list[Unsent]:
    """Gives them oldest first, without any that is damaged or that another run has just sent."""
    found = []
    for path in _folder(project).glob("*.json"):
        with suppress(FileNotFoundError, ValueError):
            found.append(Unsent.model_validate_json(path.read_bytes()))
    return sorted(found, key=lambda each: each.at)


def forget(project: Project, notice: Unsent) -> None:
    (_folder(project) / f"{notice.key}.json").unlink(missing_ok=True)


def _folder(project: Project) -> Path:
    return project.ledger.folder / "unsent-notices"
