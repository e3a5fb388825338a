"""Tries stacks on a project's periods, posting nothing."""

from tieout.close.prepare import prepare
from tieout.project.file import Project
from tieout_expectations.checks import PlainGate
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.config.settings import DEFAULT, Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.inputs.book import Inputs
from tieout_transforms.problems import Refused


def with_only(project: Project, stack: Stack) -> Settings:
    """The project's settings, with one stack for every pool."""
    unclaimed = stack.model_copy(update={"pools": (), "since": None, "until": None})
    return project.settings.model_copy(update={"stacks": {DEFAULT: unclaimed}, "expectations": ()})


def receipts(project: Project, inputs: Inputs) -> Flows:
    """What a cascade's pools receive under the project's own stacks. Each is tried on that."""
    if not project.settings.cascade:
        return Flows()
    settings = project.settings.model_copy(update={"expectations": ()})
    close = prepare(inputs, settings, gate=PlainGate(), warn=False)
    if (
        close.journal is None
        or close.flows is None
        or close.journal["pool"].nunique() < len(close.pools)
    ):
        raise Refused(close.problems)
    return close.flows
