"""The files that an input's path stands for, and what their names say about their rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import PurePath
from typing import Literal
from urllib.parse import unquote

from tieout.project.input_options import names_its_month
from tieout.reading.cells.dates import periods_of
from tieout.reading.errors import UnfinishedFile, UnreadableFile
from tieout.reading.sources.folders import Folders, is_housekeeping
from tieout.reading.sources.lakehouse import DELTA_LOG, LakehouseTables
from tieout.reading.sources.ready import not_ready
from tieout.reading.spec import InputSpec
from tieout.reading.tables.header import header_from
from tieout.reading.text import cleaned
from tieout.storage import StoragePath

FileKind = Literal["parquet", "text", "workbook"]

_SPARK_WORK = "_temporary"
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
"""The extensions of files that Tieout cannot read, but that are likely to hold rows.

They are never passed over in silence.
"""


@dataclass(frozen=True)
class InputFile:
    place: StoragePath
    label: str
    """Its path from the project file, or its address without any credential."""
    given: dict[str, str | None] = field(default_factory=dict)
    """What its path or the settings say of all its rows."""
    fault: UnreadableFile | None = None

    @property
    def period(self) -> str | None:
        return self.given.get("period")

    @property
    def format(self) -> FileKind:
        return _FORMATS[PurePath(self.label).suffix.lower()]


def path_for(template: str, period: str) -> str:
    path = template.replace("{period}", period)
    return path.replace("{year}", period[:4]).replace("{month}", period[5:])


def files_of(spec: InputSpec, folders: Folders, periods: list[str] | None) -> list[InputFile]:
    """Returns the input's files in name order: those that may hold `periods`, or all."""
    template, fiscal = folders.template, spec.calendar.periods
    tables = LakehouseTables(folders, spec)
    if not names_its_month(template):
        return _arrived("", spec.options.period, spec, folders, tables)
    if periods is None:
        # One listing tells a store's files for them all.
        months = _months_named(folders)
        periods = list(fiscal) or months
    found = {
        (period, file.label): file
        for period in periods
        for name in (period, *(fiscal[period].names if period in fiscal else ()))
        for file in _arrived(name, period, spec, folders, tables)
    }
    return list(found.values())


def _months_named(folders: Folders) -> list[str]:
    """Returns the months that the paths may name. Any other month has no files."""
    pattern = re.sub(r"\{(period|year|month)\}", "*", folders.template)
    years = {
        name[i : i + 4]
        for name in folders.matches(pattern)
        for i in range(len(name))
        if re.fullmatch(r"(19|2\d)\d\d", name[i : i + 4])
    }
    return [f"{year}-{month:02d}" for year in sorted(years) for month in range(1, 13)]


def _arrived(
    written: str, period: str | None, spec: InputSpec, folders: Folders, tables: LakehouseTables
) -> list[InputFile]:
    """Returns a period's files, each with a fault if they are not ready.

    `written` is the period as the path has it, and is empty for a path that names none.
    """
    pattern = path_for(folders.template, written) if written else folders.template
    marker = path_for(spec.options.ready or "", written)
    # The marker is looked for first, since the files that were there before it may not be all.
    waiting = not_ready(spec, folders, period, pattern, marker) if marker else None
    files = _found(pattern, period, spec, folders, tables)
    return [
        replace(file, fault=waiting or file.fault) for file in files if file.place.name != marker
    ]


def _found(
    pattern: str, period: str | None, spec: InputSpec, folders: Folders, tables: LakehouseTables
) -> Iterator[InputFile]:
    written = set(PurePath(pattern).parts)
    names: dict[PurePath, None] = {}
    for match in map(PurePath, folders.matches(pattern)):
        names |= dict.fromkeys(folders.below(match) if folders.is_folder(match) else [match])
    names |= dict.fromkeys(_spark_work_folders(pattern, list(names), folders))
    for name in names:
        label, suffix, fault = folders.label(name), name.suffix.lower(), None
        discovered = [part for part in name.parts if part not in written]
        if name.name in (_SPARK_WORK, DELTA_LOG) and folders.is_folder(name):
            fault = tables.refusal(name) or _still_writing(folders.label(name.parent))
        elif any(map(is_housekeeping, discovered)):
            continue
        elif folders.is_folder(name):
            if folders.may_list(name):
                continue
            # glob passes over a folder that it may not list, and its rows would go unnoticed.
            fault = UnreadableFile(f"{label} cannot be listed. Check that you may read it.")
            label += "/"
        elif refusal := tables.refusal(name):
            fault = refusal
        elif discovered and name.name.startswith("part-") and _is_finished_and_empty(name, folders):
            continue
        elif suffix == ".txt" and not pattern.lower().endswith(".txt"):
            continue  # in a folder, it is more likely a README than a table
        elif suffix not in _FORMATS:
            if discovered and suffix not in _OTHER_TABLES:
                continue
            remedy = "Save it as .parquet, .csv, .tsv or .xlsx."
            fault = UnreadableFile(f"{label} is not a kind of file that is read. {remedy}")
        yield _file(folders.at(name), label, period, spec, fault)


def _spark_work_folders(pattern: str, names: list[PurePath], folders: Folders) -> list[PurePath]:
    """Returns the `_temporary` folders beside or above the files that wildcards have matched, up
    to the folder in which the search began. A pattern such as `*.parquet` would pass over them."""
    fixed = len(list(takewhile(lambda part: not re.search(r"[*?]", part), PurePath(pattern).parts)))
    searched = {each for name in names for each in name.parents if len(each.parts) >= fixed}
    return [e / _SPARK_WORK for e in sorted(searched) if folders.has_folder(e, _SPARK_WORK)]


def _is_finished_and_empty(part: PurePath, folders: Folders) -> bool:
    """Returns whether a file is the empty part that Spark writes for no rows."""
    found = folders.exists(part.with_name("_SUCCESS")) and folders.info(part)
    return bool(found and not found.size)


def _still_writing(folder: str) -> UnfinishedFile:
    return UnfinishedFile(
        f"{folder} holds a _temporary folder, so the job that writes it has not finished. "
        "Wait for it, or run it again."
    )


def _file(
    place: StoragePath,
    label: str,
    period: str | None,
    spec: InputSpec,
    fault: UnreadableFile | None,
) -> InputFile:
    """Returns a file with the values of the `column=value` folders above it."""
    pairs = dict(unquote(part).split("=", 1) for part in label.split("/")[:-1] if "=" in part)
    values = list(pairs.values())
    given: dict[str, str | None] = {}
    for column, positions in header_from(spec, pairs, ()).found.items():
        is_split = spec.options.split and column in spec.dimensions
        if is_split or isinstance(spec.options.columns.get(column), int):
            continue
        value = cleaned(values[positions[-1]])
        if spec.types[column] == "text" or column == "period":
            given[column] = value if value not in ("", "__HIVE_DEFAULT_PARTITION__") else None
    if "period" in given:
        (month,) = periods_of([given.pop("period")], spec)
        if isinstance(month, str):
            given["period"] = month
        else:
            reason = month.reason if month else "is empty. Name the month."
            fault = fault or UnreadableFile(f"{label}: the folder's period {reason}")
    stated = spec.given | ({"period": period} if period and "period" in spec.types else {})
    for name in (each for each in stated if given.get(each, stated[each]) != stated[each]):
        fault = fault or UnreadableFile(
            f"{label} is in a folder for the {name} {given[name]}, but is set to be for "
            f"{stated[name]}. Correct the path or `{name}` in {spec.table}."
        )
    return InputFile(place, label, given | stated, fault)
