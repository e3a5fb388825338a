"""Delivers a message to the webhook and to the notification block that `[notify]` names."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import httpx
from prefect.blocks.core import Block

from tieout.project.addresses import VARIABLE
from tieout.project.operations import Notify, is_web_address
from tieout_flows.runtime.current_run import warn
from tieout_flows.runtime.retries import retrying

Channel = Literal["webhook", "block"]
Delivery = Literal["delivered", "failed", "unreachable"]
_DELAYS_SECONDS = (1, 3)


@dataclass(frozen=True)
class Message:
    """A notice in the forms in which it is sent."""

    subject: str
    body: str
    document: dict[str, Any]
    """The webhook's JSON."""

    def with_line(self, line: str) -> Self:
        text = f"{self.document['text']}\n{line}"
        return replace(self, body=f"{self.body}\n{line}", document=self.document | {"text": text})


def configured(notify: Notify) -> list[Channel]:
    wanted: dict[Channel, object] = {
        "webhook": notify.webhook,
        "block": notify.block,
    }
    return [channel for channel, address in wanted.items() if address]


def deliver(notify: Notify, channel: Channel, message: Message, *, retry: bool) -> Delivery:
    """Sends the message, and warns if that fails.

    With `retry`, it tries again after a brief fault.
    """
    way: Callable[[str, Message], None] = _post if channel == "webhook" else _through_block
    stated = notify.webhook if channel == "webhook" else notify.block
    written = stated.get_secret_value() if stated else ""
    to = VARIABLE.sub(lambda found: os.environ.get(found[1], ""), written)
    if channel == "webhook" and not is_web_address(to):
        warn("No notice went to the webhook: the variable in notify.webhook holds no address.")
        return "unreachable"
    try:
        with _logging_disabled():
            retrying(lambda error: retry and _is_transient(error), _DELAYS_SECONDS)(
                way, to, message
            )
    except Exception as error:
        # The error's own words would repeat the address.
        cause = f"HTTP status {status}" if (status := _status(error)) else type(error).__name__
        warn(
            f"The notice could not be sent to the {channel} ({cause}). Check [notify]. "
            "The outcome of the run is not affected."
        )
        return "unreachable" if isinstance(error, httpx.TransportError) else "failed"
    return "delivered"


def _status(error: BaseException) -> int:
    return error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 0


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, httpx.TransportError) or _status(error) == 429 or _status(error) >= 500


def _post(address: str, message: Message) -> None:
    httpx.post(address, json=message.document, timeout=10).raise_for_status()


def _through_block(block_name: str, message: Message) -> None:
    block: Any = Block.load(block_name)
    with block.raise_on_failure():
        block.notify(message.body, subject=message.subject)


@contextmanager
def _logging_disabled() -> Iterator[None]:
    """Disables logging for a while, because the HTTP libraries log the addresses that they call."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)
