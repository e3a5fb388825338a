"""Tries stacks on a project's periods, posting nothing."""

from tieout.project.file import Project
from tieout_transforms.config.settings import DEFAULT, Settings
from tieout_transforms.config.stack import Stack


def with_only(project: Project, stack: Stack) -> Settings:
    """The project's settings, with one stack for every pool."""
    unclaimed = stack.model_copy(update={"pools": (), "since": None, "until": None})
    return project.settings.model_copy(update={"stacks": {DEFAULT: unclaimed}, "expectations": ()})
