"""Tries stacks on a project's periods without posting anything, for `stack` and `compare`."""

from tieout.close.prepare import trial_close
from tieout.open_project import OpenProject
from tieout_transforms.cascade.flows import Flows
from tieout_transforms.config.settings import DEFAULT, Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.problems import Refused


def settings_with_only(project: OpenProject, stack: Stack) -> Settings:
    """Returns the project's settings, with one stack for every pool."""
    unclaimed = stack.model_copy(update={"pools": (), "since": None, "until": None})
    # The split by account changes no line, and a trial may lack the pools that it would follow.
    accounts = project.settings.accounts.model_copy(update={"natural": None})
    return project.settings.model_copy(
        update={"stacks": {DEFAULT: unclaimed}, "accounts": accounts}
    )


def receipts(project: OpenProject, inputs: Inputs) -> Flows:
    """Returns what a cascade's pools receive under the project's own stacks, to try each pool
    on."""
    if not project.settings.cascade:
        return Flows()
    close = trial_close(inputs, project.settings)
    if close.flows is None or len(close.journal_pools) < len(close.data.pools):
        raise Refused(close.problems)
    return close.flows
