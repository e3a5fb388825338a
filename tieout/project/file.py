"""The project file, `tieout.toml`."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from tieout.project.addresses import VARIABLE, display_address
from tieout.project.changes import Change, versions_of
from tieout.project.export_layouts import ExportOptions
from tieout.project.input_options import (
    AnyDriver,
    DriverOptions,
    GLExtractOptions,
    InputOptions,
    LedgerDriverOptions,
)
from tieout.project.ledger_options import LedgerOptions
from tieout.project.migration import migrate
from tieout.project.operations import Notify, PrefectOptions, ReportsAddress, Schedule
from tieout.project.validation import validated
from tieout_expectations.codes import LEDGER_WARNINGS, ROW_WARNINGS
from tieout_expectations.on_inputs import ON_INPUTS
from tieout_expectations.on_journal import ON_JOURNAL
from tieout_expectations.warnings import WARNINGS
from tieout_transforms.calendar import is_fiscal
from tieout_transforms.config.settings import Settings
from tieout_transforms.inputs.file_records import InputSettings
from tieout_transforms.options import Options, Period, Zone, unknown_name
from tieout_transforms.problems import UsageError, join_names

FILE_NAME = "tieout.toml"
_NAMED_BY = "TIEOUT_PROJECT"


class InputsTable(Options):
    allocations: Annotated[
        tuple[InputOptions, ...],
        BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
    ] = ()
    """The model's figure for each line, from one source or a list.

    It is needed unless every pool has a driver.
    """
    pools: InputOptions | None = None
    """Each pool's total, or a trial balance. It is needed unless every total is predicted."""
    actuals: InputOptions | None = None
    """What each line should have been, known later. Actuals score a model, and are never posted."""
    identities: InputOptions | None = None
    """Further linear rules that the lines must meet."""
    units: InputOptions | None = None
    """The lines that may be charged, with their names and dates. Any other line is refused."""
    basis: InputOptions | None = None
    """The directions that a `null_space` site may move the lines in."""
    coordinates: InputOptions | None = None
    """How far a `null_space` site moves the lines in each direction."""
    rates: InputOptions | None = None
    """The exchange rates between the entities' currencies."""
    overrides: InputOptions | None = None
    """Agreed amounts, at which some lines are posted while the others share the rest."""
    calendar: InputOptions | None = None
    """The fiscal periods. Without it, a period is a month."""
    general_ledger: GLExtractOptions = Field(default_factory=GLExtractOptions)
    """How to read the file that `match` is given. It needs no path."""


class ControlsTable(Options):
    approval: bool = Field(default=False, strict=True)
    """Whether every posting needs a second person's approval."""


class ReportsTable(Options):
    path: str = Field(default="reports", min_length=1)
    """The folder for reports, or an address in an object store."""
    url: ReportsAddress | None = None
    """The web address at which people open that folder, for the links in notices."""


class ProjectFile(Settings):
    company: str | None = None
    """The company's name, for reports and statements. The default is the folder's name."""
    first_period: Period | None = None
    """The first period that may be posted. Earlier ones can only be previewed."""
    timezone: Zone = "UTC"
    """The business's time zone, for the schedule, the dates in reports and the timestamps in
    inputs. A project with a schedule must state it."""
    year_starts: int | None = Field(default=None, ge=1, le=12, strict=True)
    """The fiscal year's first month, 1 to 12, for year-to-date balances."""
    inputs: InputsTable = Field(default_factory=InputsTable)
    """Where each input is."""
    drivers: dict[str, AnyDriver] = Field(default={})
    """What pools are shared in proportion to, such as a headcount or revenue, by name."""
    changes: tuple[Change, ...] = ()
    """Settings that apply from a period on."""
    ledger: LedgerOptions = Field(default_factory=LedgerOptions)
    """Where the ledger is kept."""
    reports: ReportsTable = Field(default_factory=ReportsTable)
    """Where reports are written."""
    controls: ControlsTable = Field(default_factory=ControlsTable)
    """Whether a second person must approve each posting."""
    prefect: PrefectOptions = Field(default_factory=PrefectOptions)
    """Which Prefect server the project's runs go to."""
    schedule: Schedule | None = None
    """When `tieout serve` closes each period, and what it does afterwards."""
    notify: Notify | None = None
    """Where notices of each outcome go. Without it, none is sent."""
    export: ExportOptions = Field(default_factory=ExportOptions)
    """How journals are written for a general ledger."""

    @model_validator(mode="after")
    def _one_kind_of_period(self) -> Self:
        fiscal, sources = self.inputs.calendar is not None, self.sources
        if self.inputs.calendar and self.inputs.calendar.takes_period:
            raise ValueError(
                "inputs.calendar: it lists every period; take :period out of its query"
            )
        if fiscal and self.year_starts:
            raise ValueError("the calendar says when the year starts; take `year_starts` out")
        periods = {"first_period": [self.first_period]}
        periods |= {f"stacks.{name}": [s.since, s.until] for name, s in self.stacks.items()}
        periods |= {f"changes[{n}].from": [each.since] for n, each in enumerate(self.changes, 1)}
        periods |= {key: [each.period for each in sources[key]] for key in sources}
        for key, named in periods.items():
            if any(is_fiscal(period) != fiscal for period in filter(None, named)):
                kind = "a fiscal period, as in 2026-P11" if fiscal else "a month, or add a calendar"
                raise ValueError(f"{key}: write {kind}")
        for key in sources if fiscal else ():
            if any("{month}" in each.path for each in sources[key]):
                raise ValueError(f"{key}: a fiscal period is no month; use {{period}} in the path")
        return self

    @model_validator(mode="after")
    def _drivers_fit(self) -> Self:
        for name, stack in self.stacks.items():
            for driver in stack.drivers if self.drivers else ():
                if driver not in self.drivers:
                    fault = unknown_name("driver", driver, self.drivers)
                    raise ValueError(f"stacks.{name}.driver: {fault}")
                if stack.is_priced_or_trued_up and self.drivers[driver].has_window:
                    raise ValueError(
                        f"stacks.{name}: `price` and `true_up` count each period's use once, and "
                        f"the driver {driver} has a `window` or a `lag`; give the stack a driver "
                        "without them"
                    )
        needing = [f"drivers.{name}" for name in self.ledger_drivers]
        needing += ["accounts.natural"] if self.accounts.natural else []
        if needing and not (self.inputs.pools and self.inputs.pools.accounts):
            raise ValueError(
                f"{needing[0]}: it needs a trial balance; give one as [inputs.pools], with each "
                "pool's `accounts`"
            )
        return self

    @property
    def ledger_drivers(self) -> dict[str, LedgerDriverOptions]:
        """The drivers that are read from the pools' trial balance, by name."""
        drivers = self.drivers.items()
        return {name: each for name, each in drivers if isinstance(each, LedgerDriverOptions)}

    @property
    def sources(self) -> dict[str, tuple[InputOptions, ...]]:
        """Where each input is, by its name, and each driver's file, by `drivers.NAME`."""
        found = {
            name: each if isinstance(each, tuple) else (each,)
            for name, each in self.inputs
            if each and name not in ("calendar", "general_ledger")
        }
        return found | {
            f"drivers.{name}": (each,)
            for name, each in self.drivers.items()
            if isinstance(each, DriverOptions)
        }

    def only_source(self, key: str) -> InputOptions:
        """Returns an input's settings. With several sources or none, those of a bare path."""
        sources = self.sources.get(key, ())
        return sources[0] if len(sources) == 1 else InputOptions(path=key)

    @cached_property
    def settings(self) -> Settings:
        """What a close depends on, and what a posting keeps."""
        return Settings.model_construct(
            **{name: getattr(self, name) for name in Settings.model_fields}
        )

    @property
    def stated_timezone(self) -> str | None:
        return self.timezone if "timezone" in self.model_fields_set else None


@dataclass(frozen=True)
class Project:
    """A parsed project file, and where it is. `OpenProject` adds its ledger and its readers."""

    root: Path
    """The project file's folder, from which relative paths start."""
    file: ProjectFile
    """The settings before any of `[[changes]]`, or in a copy from `at`, those of one period."""
    file_name: str = FILE_NAME
    variables: tuple[str | None, ...] = field(default=(), repr=False)
    """What the environment had, when it was loaded, for each `${NAME}` in the file."""
    versions: tuple[tuple[str, ProjectFile], ...] = field(default=(), repr=False)
    """Each period in which the settings change, in order, with the settings from then on.

    The first has an empty period. A project without `[[changes]]` has none.
    """

    @classmethod
    def load(cls, named: Path | str | None = None) -> Self:
        """Loads the project in a folder or a project file.

        If neither is named, here or in TIEOUT_PROJECT, it loads the nearest at or above the current
        folder.
        """
        path = _find(named)
        try:
            given = tomllib.loads(text := path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            # Quoting the line shows a curly quote or a no-break space for what it is.
            at = re.search(r"line (\d+)", str(error))
            quote = text.split("\n")[int(at[1]) - 1] if at else ""
            # An address that is mistyped may have its password anywhere.
            quote = re.sub(r"(?i)(://|password|pwd).*", r"\1…", quote)
            line = f" The line is {quote!a}.".replace(r"\u2026", "…") if at else ""
            raise UsageError(f"{path} is not valid TOML: {error}.{line}") from None
        _load_suites(given, path)
        with importable(path.parent):
            file = validated(ProjectFile, given := migrate(given, str(path)), str(path))
            versions = _versions(given, file, path)
        warnings = [*(warning.name for warning in WARNINGS), *ROW_WARNINGS, *LEDGER_WARNINGS]
        always_blocking = [each.name for each in ON_INPUTS] + [each.name for each in ON_JOURNAL]
        for name in file.warnings.blocking:
            if name not in warnings and name not in always_blocking:
                raise UsageError(
                    f"{path}: warnings.blocking: {unknown_name('warning', name, warnings)}"
                )
        for name in {each.warning for each in file.warnings.acknowledged}.difference(warnings):
            raise UsageError(
                f"{path}: warnings.acknowledged: {unknown_name('warning', name, warnings)}"
            )
        variables = tuple(map(os.getenv, VARIABLE.findall(text)))
        return cls(path.parent, file, path.name, variables, versions)

    def file_at(self, period: str) -> ProjectFile:
        """Returns the project file with the changes that apply in a period."""
        return next((file for since, file in reversed(self.versions) if since <= period), self.file)

    @property
    def files(self) -> list[ProjectFile]:
        """Every version of the project file, oldest first."""
        return [file for _, file in self.versions] or [self.file]

    def settings_for(self, period: str) -> Settings:
        """Returns the settings that a close of this period depends on."""
        return self.file_at(period).settings

    @property
    def path(self) -> Path:
        """The project file's path, from which `load` gives this project again."""
        return self.root / self.file_name

    @property
    def settings(self) -> Settings:
        return self.file.settings

    @property
    def addresses(self) -> list[str]:
        """Where the inputs are, as this environment has it, without credentials."""
        sources = [each for file in self.files for own in file.sources.values() for each in own]
        return [display_address(each.url or each.path) for each in sources]

    @property
    def input_settings(self) -> InputSettings:
        """How each input is read, as a posting keeps it."""
        calendar = {"calendar": (each,)} if (each := self.file.inputs.calendar) else {}
        sources = self.file.sources | calendar
        return {key: tuple(each.for_record() for each in own) for key, own in sources.items()} | {
            f"drivers.{name}": (each.model_dump(mode="json", exclude_defaults=True),)
            for name, each in self.file.ledger_drivers.items()
        }


def _versions(
    given: dict[str, Any], first: ProjectFile, path: Path
) -> tuple[tuple[str, ProjectFile], ...]:
    """Returns `Project.versions`, after checking each as a whole project file."""
    versions = [("", first)]
    for since, contents in versions_of(given, first.changes).items():
        place = f"{path}, with the changes from {since}"
        file, before = validated(ProjectFile, contents, place), versions[-1][1]
        was, now = (each.only_source("pools").figures for each in (before, file))
        starts_year = since.endswith(("P01", f"-{file.year_starts or 1:02d}"))
        if now == "year_to_date" and was != now and not starts_year:
            raise UsageError(
                f'{place}: inputs.pools.figures can become "year_to_date" only in the first period '
                "of a year, since the period before has no balances to open on. Change `from`."
            )
        _refuse_unused_names(before, file, place)
        versions.append((since, file))
    return tuple(versions) if first.changes else ()


def _refuse_unused_names(before: ProjectFile, file: ProjectFile, place: str) -> None:
    """Refuses a stack or a driver that a change adds and nothing uses, as a misspelling does."""
    used = {driver for stack in file.stacks.values() for driver in stack.drivers}
    for name in (n for n in file.stacks if n not in before.stacks and not file.stacks[n].pools):
        fault = unknown_name("stack", name, before.stacks)
        raise UsageError(f"{place}: stacks.{name}: {fault} If it is a new one, give it `pools`.")
    for name in (each for each in file.drivers if each not in {*before.drivers, *used}):
        fault = unknown_name("driver", name, before.drivers)
        raise UsageError(
            f"{place}: drivers.{name}: {fault} If it is a new one, name it in a stack."
        )


@contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Lets a project name sites of its own that live beside its project file."""
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def _find(named: Path | str | None) -> Path:
    given = named or os.environ.get(_NAMED_BY)
    start = Path(given or ".").absolute()
    # A project file may be a link, and still belongs to the folder that it is named in.
    if start.is_file():
        return start.parent.resolve() / start.name
    start = start.resolve()
    for each in [start] if given else [start, *start.parents]:
        if (each / FILE_NAME).is_file():
            return each / FILE_NAME
    is_file = start.suffix == ".toml" and not start.is_dir()
    lacking = f"{start.name} in {start.parent}" if is_file else f"{FILE_NAME} in {start}"
    whose = " or above it" if not given else "" if named else f", which {_NAMED_BY} names"
    others = sorted(each.name for each in start.glob("*.toml") if each.name != "pyproject.toml")
    whose += f". That folder has {join_names(others)}" if others else ""
    raise UsageError(
        f"There is no {lacking}{whose}. Name the project's folder or file with --project, or "
        "start one with `tieout init DIR`."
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
