"""Tells the controller how a run ended. A notice that cannot be sent changes no outcome."""

import logging
import os
import shlex
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import httpx
from prefect.blocks.core import Block

from tieout.close.result import CloseResult
from tieout.places import StorePlace
from tieout.project.file import FILE_NAME, Project
from tieout.project.operations import Notify, Verdict, is_web_address
from tieout_flows.runtime.current_run import link, warn
from tieout_flows.runtime.naming import ProjectName
from tieout_flows.runtime.retries import retrying
from tieout_transforms.problems import listed

_MOST_DETAILS = 10
_DELAYS_SECONDS = (1, 3)


@dataclass(frozen=True)
class Notice:
    period: str | None
    verdict: Verdict
    headline: str
    details: Sequence[str] = ()
    report: Path | StorePlace | None = None
    id: str | None = None
    files: Sequence[str] = ()
    """Those that were exported."""
    run: str | None = None
    """Its run's page in Prefect's UI. By default, that of the run that sends it."""

    @property
    def body(self) -> str:
        lines = [self.headline, *self.details[:_MOST_DETAILS]]
        if len(self.details) > _MOST_DETAILS:
            lines.append(f"And {len(self.details) - _MOST_DETAILS:,} more.")
        places = {"Exported": listed(self.files, _MOST_DETAILS), "Report": self.report}
        places["Run"] = self.run
        return "\n".join([*lines, *(f"{what}: {where}" for what, where in places.items() if where)])


def of_result(result: CloseResult, files: Sequence[str] = (), faults: Sequence[str] = ()) -> Notice:
    """`faults` say what failed after the close itself."""
    verdict: Verdict = "posted_with_warnings" if result.warnings else "posted"
    if result.status == "refused" or result.status == "awaiting_approval":
        verdict = result.status
    details = [*faults, *(problem.message for problem in result.problems or result.warnings)]
    return Notice(result.period, verdict, result.verdict, details, result.report, result.id, files)


def ask_once(project: Project, notice: Notice, lacks_draft: bool = False) -> None:
    """Sends a request for approval, unless one for its id has got through before. One that lacks
    its draft is followed by one that has it."""
    name = f"{notice.id}-without-draft" if lacks_draft else notice.id
    if is_unasked(project, notice.id) and is_unasked(project, name) and send(project.path, notice):
        try:
            project.ledger.notes.write(f"asked/{name}")
        except OSError as error:
            warn(f"The request for approval may be sent again: it could not be noted ({error}).")


def is_unasked(project: Project, id: str | None) -> bool:
    """Whether the project wants a request for this approval, and has not had it."""
    notify = project.file.notify
    is_wanted = notify is not None and "awaiting_approval" in notify.on
    return is_wanted and project.ledger.notes.read(f"asked/{id}") is None


def send(project: Path | str, notice: Notice) -> bool:
    """Sends it wherever the project, named by its folder or file, asks. By default that is nowhere.

    Gives whether it reached all of those places.
    """
    name = ProjectName.of(project)
    notify = _configured(name.file)
    if notify is None or notice.verdict not in notify.on:
        return True
    notice, sent = replace(notice, run=notice.run or link()), True
    if name.file.name != FILE_NAME and "`tieout " in notice.body:
        option = f"`--project {shlex.quote(name.path)}`"
        notice = replace(notice, headline=f"{notice.headline} Commands need {option}.")
    if notify.webhook_env and not is_web_address(os.environ.get(notify.webhook_env, "")):
        warn("No notice went to the webhook: the variable in notify.webhook_env holds no address.")
        sent = False
    elif notify.webhook_env:
        sent &= _deliver("webhook", _post, os.environ[notify.webhook_env], name, notice)
    if notify.webhook:
        sent &= _deliver("webhook", _post, notify.webhook.get_secret_value(), name, notice)
    if notify.block:
        sent &= _deliver("block", _through_block, notify.block.get_secret_value(), name, notice)
    return sent


def _configured(file: Path) -> Notify | None:
    """Reads `[notify]` alone, so that a slip elsewhere in the project file can be reported."""
    try:
        given = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return Notify.model_validate(given["notify"]) if "notify" in given else None
    except (OSError, ValueError):
        return None


def _deliver(
    kind: str,
    way: Callable[[str, ProjectName, Notice], None],
    to: str,
    name: ProjectName,
    notice: Notice,
) -> bool:
    try:
        with _unlogged():
            retrying(_may_pass, _DELAYS_SECONDS)(way, to, name, notice)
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


def _post(address: str, name: ProjectName, notice: Notice) -> None:
    # Chat services show `text`, and take what is in angle brackets for a link or a mention.
    text = f"{name}: {notice.body}".replace("<", "‹").replace(">", "›")
    document = {
        "project": name.path,
        "period": notice.period,
        "verdict": notice.verdict,
        "id": notice.id,
        "report": notice.report and str(notice.report),
        "files": list(notice.files),
        "run": notice.run,
        "details": list(notice.details[:_MOST_DETAILS]),
        "text": text,
    }
    httpx.post(address, json=document, timeout=10).raise_for_status()


def _through_block(block_name: str, name: ProjectName, notice: Notice) -> None:
    block: Any = Block.load(block_name)
    subject = " ".join(filter(None, [notice.period, notice.verdict.replace("_", " ")]))
    with block.raise_on_failure():
        block.notify(notice.body, subject=f"Tieout, {name}: {subject}")


@contextmanager
def _unlogged() -> Iterator[None]:
    """The HTTP libraries log the addresses that they call."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(before)
