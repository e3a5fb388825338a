"""Asks for an approval from a command that runs no flow."""

from contextlib import nullcontext
from pathlib import Path

from tieout.places import StorePlace
from tieout.project.file import Project
from tieout_flows import terminal
from tieout_flows.runtime.environment import loopback_unproxied, variables
from tieout_flows.runtime.prefect_home import own_home
from tieout_transforms.problems import UsageError


def ask_from_command(
    project: Project, period: str, id: str, words: str, report: Path | StorePlace | None = None
) -> None:
    """Gives the notice once for an id. Only a block needs a Prefect server, which keeps it."""
    if (notify := project.file.notify) is None:
        return
    own_home().enter()

    from tieout_flows.notify import notices, unsent
    from tieout_flows.runtime.connection import connected

    link = notices.report_link(project, report)
    notice = notices.Notice(period, "awaiting_approval", words, report=link, id=id)
    try:
        is_unsent = any(each.message.document["id"] == id for each in unsent.kept(project))
        if not (is_unsent or notices.is_unasked(project, id)):
            return
        with variables(loopback_unproxied()), connected(project) if notify.block else nullcontext():
            notices.ask_once(project, notice)
    except (OSError, UsageError) as error:
        terminal.say(f"The request for approval could not be sent. {error}", "yellow")
