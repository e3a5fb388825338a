"""Asks for an approval from a command that runs no flow."""

from contextlib import nullcontext
from pathlib import Path

from tieout.open_project import OpenProject
from tieout.storage import StorePath
from tieout_flows import terminal
from tieout_flows.runtime.environment import no_proxy_for_loopback, temporary_variables
from tieout_flows.runtime.prefect_home import own_home
from tieout_transforms.problems import UsageError


def request_approval_from_command(
    project: OpenProject, period: str, id: str, words: str, report: Path | StorePath | None = None
) -> None:
    """Sends a request for approval, once for each id.

    A Prefect server starts only to load a block.
    """
    if (notify := project.file.notify) is None:
        return
    own_home().enter()

    from tieout_flows.notify import notices, unsent
    from tieout_flows.runtime.connection import connected

    link = notices.report_link(project, report)
    notice = notices.Notice(period, "awaiting_approval", words, report=link, id=id)
    try:
        is_unsent = any(each.message.document["id"] == id for each in unsent.queued(project))
        if not (is_unsent or notices.needs_approval_request(project, id)):
            return
        with (
            temporary_variables(no_proxy_for_loopback()),
            connected(project) if notify.block else nullcontext(),
        ):
            notices.request_approval_once(project, notice)
    except (OSError, UsageError) as error:
        terminal.print_err(f"The request for approval could not be sent. {error}", "yellow")
