"""The files that an input's path stands for, and what their names say about their rows."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Literal
from urllib.parse import unquote

from tieout.reading.cells import BadCell, UnfinishedFile, UnreadableFile
from tieout.reading.months import periods_of
from tieout.reading.shape import InputShape
from tieout.reading.text_cells import cleaned

FileKind = Literal["parquet", "text", "workbook"]

_FORMATS: dict[str, FileKind] = {
    ".parquet": "parquet",
    ".parq": "parquet",
    ".pq": "parquet",
    ".csv": "text",
    ".tsv": "text",
    ".tab": "text",
    ".txt": "text",
    ".xlsx": "workbook",
    ".xlsm": "workbook",
}
_OTHER_TABLES = {".xls", ".xlsb", ".ods", ".gz", ".zip"}
"""Not read, but likely to hold rows, so never passed over in silence."""


@dataclass(frozen=True)
class InputFile:
    path: Path
    label: str
    """Its path from the project file."""
    given: dict[str, str | None] = field(default_factory=dict)
    """What its path or the settings say of all its rows."""
    fault: UnreadableFile | None = None

    @property
    def period(self) -> str | None:
        return self.given.get("period")

    @property
    def format(self) -> FileKind:
        return _FORMATS[self.path.suffix.lower()]


def path_for(template: str, period: str) -> str:
    path = template.replace("{period}", period)
    return path.replace("{year}", period[:4]).replace("{month}", period[5:])


def files_of(layout: InputShape, root: Path, periods: list[str] | None) -> list[InputFile]:
    """The input's files in name order: those that may hold `periods`, or all."""
    source = layout.source
    if not source.names_its_month:
        return list(_found(source.path, source.period, layout, root))
    fiscal = layout.calendar.periods
    if periods is None:
        periods = list(fiscal) or _months_named(source.path, root)
    found = {
        (period, file.label): file
        for period in periods
        for name in (period, *(fiscal[period].names if period in fiscal else ()))
        for file in _found(path_for(source.path, name), period, layout, root)
    }
    return list(found.values())


def _months_named(template: str, root: Path) -> list[str]:
    """Months that some path may name. One that none does simply has no files."""
    pattern = re.sub(r"\{(period|year|month)\}", "*", template)
    years = {
        name[i : i + 4]
        for name in _matches(pattern, root)
        for i in range(len(name))
        if re.fullmatch(r"(19|2\d)\d\d", name[i : i + 4])
    }
    return [f"{year}-{month:02d}" for year in sorted(years) for month in range(1, 13)]


def _matches(pattern: str, root: Path) -> list[str]:
    pattern = os.path.expanduser(pattern)  # noqa: PTH111 (a pattern, whose slashes must stay)
    if os.path.exists(root / pattern):  # noqa: PTH110 (Path.exists raises on some names)
        return [pattern]
    # Windows writes .CSV as readily as .csv.
    ending = re.search(r"\.[A-Za-z]+$", pattern) if re.search(r"[*?]", pattern) else None
    stem = pattern[: ending.start()] if ending else pattern
    suffix = "".join(f"[{c.lower()}{c.upper()}]" for c in ending[0]) if ending else ""
    # Brackets are more often part of a folder's name than a set of characters.
    for candidate in (stem.replace("[", "[[]"), stem):
        # Path.glob takes no absolute pattern.
        if names := glob.glob(candidate + suffix, root_dir=root, recursive=True):  # noqa: PTH207
            return sorted(names)
    return []


def _found(pattern: str, period: str | None, layout: InputShape, root: Path) -> Iterator[InputFile]:
    written = set(PurePath(pattern).parts)
    names: dict[PurePath, None] = {}
    for match in _matches(pattern, root):
        name = PurePath(match)
        if (root / name).is_dir():
            inside = glob.glob("**", root_dir=root / name, recursive=True)  # noqa: PTH207
            names |= dict.fromkeys(name / part for part in sorted(inside))
        else:
            names[name] = None
    for name in names:
        path, label, suffix = root / name, name.as_posix(), name.suffix.lower()
        discovered = [part for part in name.parts if part not in written]
        if name.name in ("_temporary", "_delta_log") and path.is_dir():
            yield _file(path, label, period, layout, _not_plain_files(name))
        elif any(_is_housekeeping(part) for part in discovered):
            continue
        elif path.is_dir():
            # glob passes over a folder that it may not list, and its rows would go unnoticed.
            if not os.access(path, os.R_OK | os.X_OK):
                fault = UnreadableFile(f"{label} cannot be listed. Check that you may read it.")
                yield _file(path, f"{label}/", period, layout, fault)
        elif discovered and name.name.startswith("part-") and _is_finished_and_empty(path):
            continue
        elif suffix in _FORMATS:
            # In a folder, a text file is more likely a README than a table.
            if suffix != ".txt" or pattern.lower().endswith(".txt"):
                yield _file(path, label, period, layout, None)
        elif suffix in _OTHER_TABLES or not discovered:
            fault = UnreadableFile(
                f"{label} is not a kind of file that is read. Save it as .parquet, .csv, .tsv or "
                ".xlsx."
            )
            yield _file(path, label, period, layout, fault)


def _is_finished_and_empty(part: Path) -> bool:
    """Spark writes an empty file for a part with no rows."""
    return part.with_name("_SUCCESS").exists() and part.is_file() and not part.stat().st_size


def _is_housekeeping(name: str) -> bool:
    """Spark's markers and checksums, and Excel's lock files."""
    return name.startswith(("_", ".", "~$")) and "=" not in name


def _not_plain_files(marker: PurePath) -> UnreadableFile:
    folder = marker.parent.as_posix()
    if marker.name == "_temporary":
        return UnfinishedFile(
            f"{folder} holds a _temporary folder, so the job that writes it has not finished. "
            "Wait for it, or run it again."
        )
    return UnreadableFile(
        f"{folder} is a Delta table, whose files include deleted rows. Export it as plain parquet."
    )


def _file(
    path: Path, label: str, period: str | None, layout: InputShape, fault: UnreadableFile | None
) -> InputFile:
    """A file with the values of the `column=value` folders above it."""
    pairs = dict(unquote(part).split("=", 1) for part in label.split("/")[:-1] if "=" in part)
    values = list(pairs.values())
    given: dict[str, str | None] = {}
    for column, positions in layout.header(pairs, ()).found.items():
        is_split = layout.source.split and column in layout.dimensions
        if is_split or isinstance(layout.source.columns.get(column), int):
            continue
        value = cleaned(values[positions[-1]])
        if layout.types[column] == "text" or column == "period":
            given[column] = value if value not in ("", "__HIVE_DEFAULT_PARTITION__") else None
    if (pool := layout.given.get("pool")) and given.setdefault("pool", pool) != pool:
        fault = UnreadableFile(
            f"{label} is in a folder for the pool {given['pool']}, but is set to be for {pool}. "
            f"Correct the path or `pool` in {layout.table}."
        )
    if "period" in given:
        (month,) = periods_of([given.pop("period")], layout)
        if isinstance(month, str):
            period = period or month
            if period != month:
                fault = UnreadableFile(
                    f"{label} is in a folder for {month}, but is set to be for {period}. "
                    f"Correct the path or the period in {layout.table}."
                )
        else:
            reason = month.reason if isinstance(month, BadCell) else "is empty. Name the month."
            fault = UnreadableFile(f"{label}: the folder's period {reason}")
    if period and "period" in layout.types:
        given["period"] = period
    return InputFile(path, label, given, fault)
