"""Tries stacks on a project's periods, posting nothing."""

from tieout.close.prepare import tried
from tieout.project.file import Project
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.config.settings import DEFAULT, Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.problems import Refused


def with_only(project: Project, stack: Stack) -> Settings:
    """The project's settings, with one stack for every pool."""
    unclaimed = stack.model_copy(update={"pools": (), "since": None, "until": None})
    return project.settings.model_copy(update={"stacks": {DEFAULT: unclaimed}})


def receipts(project: Project, inputs: Inputs) -> Flows:
    """What a cascade's pools receive under the project's own stacks. Each is tried on that."""
    if not project.settings.cascade:
        return Flows()
    close = tried(inputs, project.settings)
    if close.flows is None or len(close.answered) < len(close.data.pools):
        raise Refused(close.problems)
    return close.flows
