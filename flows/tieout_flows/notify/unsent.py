"""The record of notices that have not reached every channel, which the schedule sends again."""

from datetime import datetime

from pydantic import BaseModel
from pydantic_core import to_json

from tieout import storage
from tieout.project.file import Project
from tieout_flows.notify.channels import Channel, Message

_NOTE = "schedule-notices.json"


class Unsent(BaseModel, frozen=True):
    key: str
    """A digest of what the notice says, so that a reminder replaces one that is still waiting."""
    at: datetime
    """When it was first tried."""
    message: Message
    reached: tuple[Channel, ...]
    """The channels that have had it, and must not have it again."""


def keep(project: Project, notice: Unsent) -> None:
    _update(project, notice.key, notice)


def kept(project: Project) -> list[Unsent]:
    """Returns the unsent notices, oldest first."""
    return sorted(project.ledger.notes.mapping(_NOTE, Unsent).values(), key=lambda each: each.at)


def forget(project: Project, notice: Unsent) -> None:
    _update(project, notice.key, None)


def _update(project: Project, key: str, notice: Unsent | None) -> None:
    def change(content: bytes | None) -> bytes:
        notices = storage.noted(lambda: content or b"", Unsent) | {key: notice}
        return to_json({name: each for name, each in notices.items() if each})

    project.ledger.notes.update(_NOTE, change)
