"""The record of notices that have not reached every channel, which the schedule sends again."""

from datetime import datetime

from pydantic import BaseModel
from pydantic_core import to_json

from tieout.open_project import OpenProject
from tieout.storage import durable
from tieout_flows.notify.channels import Channel, Message

_NOTE = "schedule-notices.json"


class UnsentNotice(BaseModel, frozen=True):
    key: str
    """A digest of what the notice says, so that a reminder replaces one that is still waiting."""
    at: datetime
    """When it was first tried."""
    message: Message
    reached: tuple[Channel, ...]
    """The channels that have had it, and must not have it again."""


def queue(project: OpenProject, notice: UnsentNotice) -> None:
    _update(project, notice.key, notice)


def queued(project: OpenProject) -> list[UnsentNotice]:
    """Returns the unsent notices, oldest first."""
    return sorted(
        project.ledger.notes.mapping(_NOTE, UnsentNotice).values(), key=lambda each: each.at
    )


def forget(project: OpenProject, notice: UnsentNotice) -> None:
    _update(project, notice.key, None)


def _update(project: OpenProject, key: str, notice: UnsentNotice | None) -> None:
    def change(content: bytes | None) -> bytes:
        notices = durable.read_json_or_empty(lambda: content or b"", UnsentNotice) | {key: notice}
        return to_json({name: each for name, each in notices.items() if each})

    project.ledger.notes.update(_NOTE, change)
