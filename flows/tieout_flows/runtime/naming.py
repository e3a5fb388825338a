"""What a project is called in Prefect and in notices, even while its file cannot be loaded."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tieout.project.file import FILE_NAME
from tieout.storage.durable import sha256


@dataclass(frozen=True)
class ProjectName:
    file: Path

    @classmethod
    def of(cls, given: Path | str) -> Self:
        """Builds the name from a project's folder or its file."""
        path = Path(given)
        if path.is_file() or (path.suffix == ".toml" and not path.is_dir()):
            return cls(path.parent.resolve() / path.name)
        return cls(path.resolve() / FILE_NAME)

    @property
    def path(self) -> str:
        """The flows' `project`: the folder, unless the file has a name of its own."""
        return str(self.file.parent if self.file.name == FILE_NAME else self.file)

    @property
    def unique(self) -> str:
        """The name with a hash of its path, so that two projects of one name get their own
        deployments."""
        words = re.sub(r"[^\w-]+", "-", str(self))
        return f"{words}-{sha256(os.fsencode(self.path))[:6]}"

    def __str__(self) -> str:
        folder = self.file.parent.name
        return folder if self.file.name == FILE_NAME else f"{folder}-{self.file.stem}"
