"""Tells the controller how a run ended. A notice that cannot be sent changes no outcome."""

import logging
import os
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from prefect.blocks.core import Block

from tieout.close.result import CloseResult
from tieout.project.file import FILE_NAME
from tieout.project.operations import Notify, Verdict, is_web_address
from tieout_flows.runtime.engine import warn
from tieout_flows.runtime.retries import retrying

_MOST_DETAILS = 10
_DELAYS_SECONDS = (1, 3)


@dataclass(frozen=True)
class Notice:
    period: str | None
    verdict: Verdict
    headline: str
    details: Sequence[str] = ()
    report: Path | None = None
    id: str | None = None

    @property
    def body(self) -> str:
        lines = [self.headline, *self.details[:_MOST_DETAILS]]
        if len(self.details) > _MOST_DETAILS:
            lines.append(f"And {len(self.details) - _MOST_DETAILS:,} more.")
        return "\n".join([*lines, f"Report: {self.report}"] if self.report else lines)


def of_result(result: CloseResult) -> Notice:
    verdict: Verdict = "posted_with_warnings" if result.warnings else "posted"
    return Notice(
        result.period,
        "refused" if result.status == "refused" else verdict,
        result.verdict,
        [problem.message for problem in result.problems or result.warnings],
        result.report,
        result.id,
    )


def send(folder: Path | str, notice: Notice) -> bool:
    """Sends it wherever the project in `folder` asks, which by default is nowhere.

    Gives whether it reached all of those places.
    """
    notify = _configured(Path(folder))
    if notify is None or notice.verdict not in notify.on:
        return True
    root, sent = Path(folder).resolve(), True
    if notify.webhook_env and not is_web_address(os.environ.get(notify.webhook_env, "")):
        warn("No notice went to the webhook: the variable in notify.webhook_env holds no address.")
        sent = False
    elif notify.webhook_env:
        sent &= _deliver("webhook", _post, os.environ[notify.webhook_env], root, notice)
    if notify.webhook:
        sent &= _deliver("webhook", _post, notify.webhook.get_secret_value(), root, notice)
    if notify.block:
        sent &= _deliver("block", _through_block, notify.block.get_secret_value(), root, notice)
    return sent


def _configured(folder: Path) -> Notify | None:
    """Reads `[notify]` alone, so that a slip elsewhere in the project file can be reported."""
    try:
        given = tomllib.loads((folder / FILE_NAME).read_text(encoding="utf-8-sig"))
        return Notify.model_validate(given["notify"]) if "notify" in given else None
    except (OSError, ValueError):
        return None


def _deliver(
    kind: str, way: Callable[[str, Path, Notice], None], to: str, root: Path, notice: Notice
) -> bool:
    try:
        with _unlogged():
            retrying(_may_pass, _DELAYS_SECONDS)(way, to, root, notice)
    except Exception as error:
        # The error's own words would repeat the address.
        cause = f"HTTP status {status}" if (status := _status(error)) else type(error).__name__
        warn(
            f"The notice could not be sent to the {kind} ({cause}). Check [notify]. "
            "The outcome of the run is not affected."
        )
        return False
    return True


def _status(error: BaseException) -> int:
    return error.response.status_code if isinstance(error, httpx.HTTPStatusError) else 0


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, httpx.TransportError) or _status(error) == 429 or _status(error) >= 500


def _post(address: str, root: Path, notice: Notice) -> None:
    # Chat services show `text`, and take what is in angle brackets for a link or a mention.
    text = f"{root.name}: {notice.body}".replace("<", "‹").replace(">", "›")
    document = {
        "project": str(root),
        "period": notice.period,
        "verdict": notice.verdict,
        "id": notice.id,
        "report": notice.report and str(notice.report),
        "details": list(notice.details[:_MOST_DETAILS]),
        "text": text,
    }
    httpx.post(address, json=document, timeout=10).raise_for_status()


def _through_block(name: str, root: Path, notice: Notice) -> None:
    block: Any = Block.load(name)
    subject = " ".join(filter(None, [notice.period, notice.verdict.replace("_", " ")]))
    with block.raise_on_failure():
        block.notify(notice.body, subject=f"Tieout, {root.name}: {subject}")


@contextmanager
def _unlogged() -> Iterator[None]:
    """The HTTP libraries log the addresses that they call."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)
