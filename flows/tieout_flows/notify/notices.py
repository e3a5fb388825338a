"""Tells the controller how a run ended. A notice that cannot be sent changes no outcome."""

import shlex
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path, PurePath
from urllib.parse import quote

from tieout import storage
from tieout.close.result import CloseResult
from tieout.places import StorePlace, place
from tieout.project.file import FILE_NAME, Project
from tieout.project.operations import Notify, Verdict
from tieout_flows.notify import channels, unsent
from tieout_flows.notify.channels import Channel, Message
from tieout_flows.runtime.current_run import link, warn
from tieout_flows.runtime.naming import ProjectName
from tieout_transforms.problems import Refused, UsageError, join_names

_MOST_DETAILS = 10


@dataclass(frozen=True)
class Notice:
    period: str | None
    verdict: Verdict
    headline: str
    details: Sequence[str] = ()
    report: str | None = None
    """A link to it, or else where it is."""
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
        places = {"Exported": join_names(self.files, _MOST_DETAILS), "Report": self.report}
        places["Run"] = self.run
        return "\n".join([*lines, *(f"{what}: {where}" for what, where in places.items() if where)])


def of_result(
    project: Project, result: CloseResult, files: Sequence[str] = (), faults: Sequence[str] = ()
) -> Notice:
    """`faults` say what failed after the close itself."""
    verdict: Verdict = "posted_with_warnings" if result.warnings else "posted"
    if result.status == "refused" or result.status == "awaiting_approval":
        verdict = result.status
    details = [*faults, *(problem.message for problem in result.problems or result.warnings)]
    report = report_link(project, result.report)
    return Notice(result.period, verdict, result.verdict, details, report, result.id, files)


def report_link(project: Project, report: Path | StorePlace | None) -> str | None:
    """Gives the report's address under `[reports] url`, or its path if there is no such setting."""
    if report is None:
        return None
    options, path = project.file.reports, PurePath(str(report))
    if options.url and path.is_relative_to(folder := str(place(options.path, project.root))):
        return f"{options.url.rstrip('/')}/{quote(path.relative_to(folder).as_posix())}"
    return str(report)


def ask_once(project: Project, notice: Notice, lacks_draft: bool = False) -> None:
    """Sends a request for approval, unless one for its id has got through before. One that lacks
    its draft is followed by one that has it."""
    send_unsent(project, notice.id)
    name = f"{notice.id}-without-draft" if lacks_draft else notice.id
    if is_unasked(project, notice.id) and is_unasked(project, name) and send(project.path, notice):
        try:
            project.ledger.notes.write(f"asked/{name}")
        except OSError as error:
            warn(f"The request for approval may be sent again: it could not be noted ({error}).")


def is_unasked(project: Project, id: str | None) -> bool:
    """Returns whether the project wants a request for this approval, and has neither had it nor
    left it for the schedule to send."""
    notify = project.file.notify
    is_wanted = notify is not None and "awaiting_approval" in notify.on
    return is_wanted and project.ledger.notes.read(f"asked/{id}") is None


def send(project: Path | str, notice: Notice) -> bool:
    """Sends it wherever the project, named by its folder or file, asks. By default that is nowhere.

    Gives whether it reached all of those places, or was left for the schedule to send again.
    """
    name = ProjectName.of(project)
    notify = _configured(name.file)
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
    key = storage.sha256(replace(notice, run=None).body.encode(errors="replace"))[:16]
    return _left_for_schedule(name, unsent.Unsent(key=key, at=at, message=message, reached=reached))


def send_unsent(project: Project, id: str | None = None) -> None:
    """Tries each unsent notice once more, oldest first, on the channels that it has not reached.
    With `id`, it tries only those about that close."""
    notify = project.file.notify
    unreachable: set[Channel] = set()  # each try at one of these could take a whole timeout
    try:
        for each in unsent.kept(project):
            if id not in (None, each.message.document["id"]):
                continue
            if notify and each.message.document["verdict"] in notify.on:
                _send_again(project, notify, each, unreachable)
            else:
                unsent.forget(project, each)
    except OSError as error:
        warn(f"The record of unsent notices is out of reach: {error}")


def _send_again(
    project: Project, notify: Notify, notice: unsent.Unsent, unreachable: set[Channel]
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
        unsent.keep(project, notice.model_copy(update={"reached": (*notice.reached, *reached)}))


def _left_for_schedule(name: ProjectName, notice: unsent.Unsent) -> bool:
    """Records an unsent notice if the project has a schedule, and gives whether it did."""
    try:
        project = Project.load(name.file)
    except (OSError, UsageError):
        return False
    if project.file.schedule is None:
        return False
    try:
        unsent.keep(project, notice)
    except (OSError, ValueError, Refused, UsageError) as error:
        warn(f"The notice could not be kept for another try: {error}")
        return False
    return True


def _configured(file: Path) -> Notify | None:
    """Reads `[notify]` alone, so that a slip elsewhere in the project file can be reported."""
    try:
        given = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return Notify.model_validate(given["notify"]) if "notify" in given else None
    except (OSError, ValueError):
        return None


def _message(name: ProjectName, notice: Notice) -> Message:
    notice = replace(notice, run=notice.run or link())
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
