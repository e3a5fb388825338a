"""The faults that stop a whole file from being read."""

from collections.abc import Sequence

from tieout_transforms.problems import Problem


class UnreadableFile(Exception):
    """A whole file cannot be used. Each problem gives its name, the cause and the remedy."""

    def __init__(self, problems: str | Sequence[Problem], code: str = "file_unreadable") -> None:
        """Takes the problems, or one problem's message and its `code`."""
        self.problems = [Problem(problems, code=code)] if isinstance(problems, str) else problems
        super().__init__(" ".join(each.message for each in self.problems))


class UnfinishedFile(UnreadableFile):
    """A file that may be whole when it is next looked at."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "file_unfinished")
