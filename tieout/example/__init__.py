"""The projects that `tieout init` writes: each is its folder in `templates/`, and seeded inputs."""

from enum import StrEnum
from importlib.resources import files
from pathlib import Path

from tieout_transforms.problems import UsageError


class Example(StrEnum):
    company = "company"
    group = "group"
    blank = "blank"


def write_example(
    folder: Path, seed: int = 1, example: Example = Example.company
) -> dict[str, str]:
    """Writes an example project, and returns the commands to try in it, each with what it shows."""
    # Imported here, so that `--help` can name the examples without waiting for pandas.
    from tieout.example import company, group

    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is not empty. Name a new or an empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for template in (files(__name__) / "templates" / example).iterdir():
        (folder / template.name).write_bytes(template.read_bytes())
    match example:
        case Example.company:
            company.write_inputs(folder, seed)
            return company.TO_TRY
        case Example.group:
            group.write_inputs(folder, seed)
            return group.TO_TRY
        case Example.blank:
            return {
                "tieout preview 2026-11": "the sample rows, which tie",
                "tieout preview YYYY-MM": "your own month, once tieout.toml names your files",
            }
