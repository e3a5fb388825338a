"""Tells the controller how a run ended. A notice that cannot be sent changes no outcome."""

import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from urllib.parse import quote

from tieout.close.result import CloseResult
from tieout.open_project import OpenProject
from tieout.project.file import FILE_NAME
from tieout.project.migration import migrate_notify
from tieout.project.operations import Notify, Verdict
from tieout.storage import StorePath, durable, storage_path
from tieout_flows.notify import channels, unsent
from tieout_flows.notify.channels import Channel, Message
from tieout_flows.runtime.current_run import run_url, warn
from tieout_flows.runtime.naming import ProjectName
from tieout_transforms.problems import Refused, UsageError, join_names

_MOST_DETAILS = 10


@dataclass(frozen=True)
class Notice:
    """What people are told about the end of a run."""

    period: str | None
    verdict: Verdict
    headline: str
    details: Sequence[str] = ()
    report: str | None = None
    """A link to the report, or else its path."""
    id: str | None = None
    files: Sequence[str] = ()
    """The files that were exported."""
    run: str | None = None
    """The run's page in Prefect's UI. By default it is that of the run that sends the notice."""

    @property
    def body(self) -> str:
        lines = [self.headline, *self.details[:_MOST_DETAILS]]
        if len(self.details) > _MOST_DETAILS:
            lines.append(f"And {len(self.details) - _MOST_DETAILS:,} more.")
        places = {"Exported": join_names(self.files, _MOST_DETAILS), "Report": self.report}
        places["Run"] = self.run
        return "\n".join([*lines, *(f"{what}: {where}" for what, where in places.items() if where)])


def notice_for_result(
    project: OpenProject, result: CloseResult, files: Sequence[str] = (), faults: Sequence[str] = ()
) -> Notice:
    """Builds the notice for a close. `faults` describe what failed after the close itself."""
    verdict: Verdict = "posted_with_warnings" if result.warnings else "posted"
    if result.status == "refused" or result.status == "awaiting_approval":
        verdict = result.status
    details = [*faults, *(problem.message for problem in result.problems or result.warnings)]
    report = report_link(project, result.report)
    return Notice(result.period, verdict, result.verdict, details, report, result.id, files)


def report_link(project: OpenProject, report: Path | StorePath | None) -> str | None:
    """Returns the report's address under `[reports] url`, or its path if there is no such
    setting."""
    if report is None:
        return None
    options, path = project.file.reports, PurePath(str(report))
    if options.url and path.is_relative_to(folder := str(storage_path(options.path, project.root))):
        return f"{options.url.rstrip('/')}/{quote(path.relative_to(folder).as_posix())}"
    return str(report)


def request_approval_once(project: OpenProject, notice: Notice, lacks_draft: bool = False) -> None:
    """Sends a request for approval, unless one for its id has already got through.

    A request that lacked its draft report is followed by one that has it.
    """
    send_unsent(project, notice.id)
    name = f"{notice.id}-without-draft" if lacks_draft else notice.id
    if (
        needs_approval_request(project, notice.id)
        and needs_approval_request(project, name)
        and send(project.path, notice)
    ):
        try:
            project.ledger.notes.write(f"asked/{name}")
        except OSError as error:
            warn(f"The request for approval may be sent again: it could not be noted ({error}).")


def needs_approval_request(project: OpenProject, id: str | None) -> bool:
    """Returns whether a request for this approval is wanted, and is neither sent nor queued."""
    notify = project.file.notify
    is_wanted = notify is not None and "awaiting_approval" in notify.on
    return is_wanted and project.ledger.notes.read(f"asked/{id}") is None


def send(project: Path | str, notice: Notice) -> bool:
    """Sends a notice to the project's channels.

    A project without `[notify]` has none.

    Returns whether it reached them all, or was queued for the schedule to send again.
    """
    name = ProjectName.of(project)
    notify = _notify_settings(name.file)
    if notify is None or notice.verdict not in notify.on:
        return True
    at, message, wanted = datetime.now(UTC), _message(name, notice), channels.configured(notify)
    reached = tuple(
        each
        for each in wanted
        if channels.deliver(notify, each, message, retry=True) == "delivered"
    )
    if len(reached) == len(wanted):
        return True
    key = durable.sha256(replace(notice, run=None).body.encode(errors="replace"))[:16]
    return _queue_for_schedule(
        name, unsent.UnsentNotice(key=key, at=at, message=message, reached=reached)
    )


def send_unsent(project: OpenProject, id: str | None = None) -> None:
    """Tries each unsent notice once more, oldest first, on the channels that it has not reached.
    With `id`, it tries only those about that close."""
    notify = project.file.notify
    unreachable: set[Channel] = set()  # each try at one of these could take a whole timeout
    try:
        for each in unsent.queued(project):
            if id not in (None, each.message.document["id"]):
                continue
            if notify and each.message.document["verdict"] in notify.on:
                _send_again(project, notify, each, unreachable)
            else:
                unsent.forget(project, each)
    except OSError as error:
        warn(f"The record of unsent notices is out of reach: {error}")


def _send_again(
    project: OpenProject, notify: Notify, notice: unsent.UnsentNotice, unreachable: set[Channel]
) -> None:
    late = f"This notice is from {notice.at:%Y-%m-%d %H:%M} UTC, when it could not be sent."
    owed = [each for each in channels.configured(notify) if each not in notice.reached]
    reached = []
    for channel in [each for each in owed if each not in unreachable]:
        delivery = channels.deliver(notify, channel, notice.message.with_line(late), retry=False)
        if delivery == "delivered":
            reached.append(channel)
        elif delivery == "unreachable":
            unreachable.add(channel)
    if reached == owed:
        unsent.forget(project, notice)
    elif reached:
        unsent.queue(project, notice.model_copy(update={"reached": (*notice.reached, *reached)}))


def _queue_for_schedule(name: ProjectName, notice: unsent.UnsentNotice) -> bool:
    """Records an unsent notice if the project has a schedule, and returns whether it did."""
    try:
        project = OpenProject.load(name.file)
    except (OSError, UsageError):
        return False
    if project.file.schedule is None:
        return False
    try:
        unsent.queue(project, notice)
    except (OSError, ValueError, Refused, UsageError) as error:
        warn(f"The notice could not be kept for another try: {error}")
        return False
    return True


def _notify_settings(file: Path) -> Notify | None:
    """Reads `[notify]` alone, so that a mistake elsewhere in the project file can be reported."""
    try:
        given = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return Notify.model_validate(migrate_notify(given["notify"])) if "notify" in given else None
    except (OSError, ValueError):
        return None


def _message(name: ProjectName, notice: Notice) -> Message:
    notice = replace(notice, run=notice.run or run_url())
    if name.file.name != FILE_NAME and "`tieout " in notice.body:
        option = f"`--project {shlex.quote(name.path)}`"
        notice = replace(notice, headline=f"{notice.headline} Commands need {option}.")
    # Chat services show `text`, and take what is in angle brackets for a link or a mention.
    text = f"{name}: {notice.body}".replace("<", "‹").replace(">", "›")
    document = {
        "project": name.path,
        "period": notice.period,
        "verdict": notice.verdict,
        "id": notice.id,
        "report": notice.report,
        "files": list(notice.files),
        "run": notice.run,
        "details": list(notice.details[:_MOST_DETAILS]),
        "text": text,
    }
    subject = " ".join(filter(None, [notice.period, notice.verdict.replace("_", " ")]))
    return Message(f"Tieout, {name}: {subject}", notice.body, document)
