"""The project file, `tieout.toml`."""

import json
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from tieout.export.layouts import ExportOptions
from tieout.ledger.store import Ledger
from tieout.project.input_table import InputOptions
from tieout.project.ledger_table import LedgerOptions
from tieout.project.operations import Notify, PrefectOptions, Schedule
from tieout_expectations.on_journal import ON_JOURNAL
from tieout_expectations.warnings import WARNINGS
from tieout_transforms.config.options import Options, Period, Zone, known_keys_only, unknown
from tieout_transforms.config.settings import Settings
from tieout_transforms.inputs.roles import INPUTS
from tieout_transforms.problems import UsageError

if TYPE_CHECKING:
    from tieout.reading.in_memory import Frame
    from tieout.reading.reader import Reader
    from tieout.reading.shape import InputShape

FILE_NAME = "tieout.toml"

Model = TypeVar("Model", bound=BaseModel)
Input = Annotated[InputOptions, BeforeValidator(lambda given: known_keys_only(InputOptions, given))]


class InputsTable(Options):
    allocations: Input | None = None
    pools: Input | None = None
    actuals: Input | None = None
    identities: Input | None = None
    units: Input | None = None
    basis: Input | None = None
    coordinates: Input | None = None


class ProjectFile(Settings):
    first_period: Period | None = None
    timezone: Zone = "UTC"
    year_starts: int | None = Field(default=None, ge=1, le=12, strict=True)
    inputs: InputsTable = Field(default_factory=InputsTable)
    ledger: LedgerOptions = Field(default_factory=LedgerOptions)
    prefect: PrefectOptions = Field(default_factory=PrefectOptions)
    schedule: Schedule | None = None
    notify: Notify | None = None
    export: ExportOptions = Field(default_factory=ExportOptions)

    @property
    def stated_timezone(self) -> str | None:
        return self.timezone if "timezone" in self.model_fields_set else None


@dataclass(frozen=True)
class Project:
    root: Path
    file: ProjectFile

    @classmethod
    def load(cls, folder: Path | str | None = None) -> Self:
        """The project in `folder`, or else the nearest at or above the current one."""
        path = _find(folder)
        try:
            given = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            # Quoting the line shows a curly quote or a no-break space for what it is.
            at = re.search(r"line (\d+)", str(error))
            line = f" The line is {text.split(chr(10))[int(at[1]) - 1]!a}." if at else ""
            raise UsageError(f"{path} is not valid TOML: {error}.{line}") from None
        _load_suites(given, path)
        with importable(path.parent):
            file = validated(ProjectFile, given, str(path))
        warnings = [warning.name for warning in WARNINGS]
        for name in file.warnings.blocking:
            if name not in warnings and name not in [each.name for each in ON_JOURNAL]:
                raise UsageError(f"{path}: warnings.blocking: {unknown('warning', name, warnings)}")
        return cls(path.parent, file)

    @cached_property
    def settings(self) -> Settings:
        """What a close depends on, and what a posting keeps."""
        return Settings.model_construct(
            **{name: getattr(self.file, name) for name in Settings.model_fields}
        )

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.root / "ledger", self.file.ledger.url)

    @cached_property
    def readers(self) -> "dict[str, Reader]":
        """A reader for each input. Each lasts as long as this, and parses shared files once."""
        # `show` reads no input, and must start quickly.
        from tieout.reading.on_disk import FileReader

        named = (name for name, options in self.file.inputs if options is not None)
        return {name: FileReader(self._shape(name), self.root) for name in named}

    def readers_with(self, frames: "Mapping[str, Frame]", period: str) -> "dict[str, Reader]":
        """The readers for a close of `period` in which some inputs are given as frames."""
        from tieout.reading.in_memory import FrameReader

        readers = dict(self.readers)
        for name, frame in frames.items():
            if name not in INPUTS:
                raise UsageError(unknown("input or option", name, INPUTS))
            if frame is not None:
                readers[name] = FrameReader(frame, self._shape(name), period, readers.get(name))
        return readers

    def _shape(self, name: str) -> "InputShape":
        from tieout.reading.shape import Conventions, InputShape

        file = self.file
        conventions = Conventions(
            file.dimensions, file.currency, file.stated_timezone, file.year_starts, file.minor_units
        )
        return InputShape(name, getattr(file.inputs, name) or InputOptions(path=name), conventions)


def validated(model: type[Model], given: Any, place: str) -> Model:
    """Settings from plain data, or a usage error that lists every fault with its key."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        faults = []
        for each in error.errors(include_input=False):
            # A union's branches appear in the location, and are no key of the user's.
            parts = [part for part in each["loc"] if "[" not in str(part)]
            key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in parts)[1:]
            words = "it is missing; add it" if each["type"] == "missing" else each["msg"]
            faults.append(
                ": ".join(filter(None, [place, key, words.removeprefix("Value error, ")]))
            )
        raise UsageError("\n".join(faults)) from None


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Lets a project name sites of its own that live beside its project file."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _find(folder: Path | str | None) -> Path:
    start = Path(folder or ".").resolve()
    start = start.parent if start.name == FILE_NAME else start
    for each in [start] if folder else [start, *start.parents]:
        if (each / FILE_NAME).is_file():
            return each / FILE_NAME
    raise UsageError(
        f"There is no {FILE_NAME} in {start}{'' if folder else ' or above it'}. Name the "
        "project's folder with --project, or start one with `tieout init DIR`."
    )


def _load_suites(given: dict[str, Any], path: Path) -> None:
    """Puts each suite's JSON into the settings, so that a posting keeps what it was judged by."""
    entries = given.get("expectations")
    for entry in entries if isinstance(entries, list) else []:
        if isinstance(entry, dict) and isinstance(name := entry.get("suite"), str):
            try:
                entry["content"] = json.loads((path.parent / name).read_bytes())
            except (OSError, ValueError) as error:
                raise UsageError(
                    f"{path}: the suite {name} cannot be read ({error}). Give the path of a Great "
                    "Expectations suite saved as JSON."
                ) from None
