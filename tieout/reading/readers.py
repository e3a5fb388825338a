"""Opens the reader of an input: the way into this package."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

from tieout.project.file import Project
from tieout.project.input_options import InputOptions
from tieout.reading.inputs.allocations import ActualsReader, AllocationsReader
from tieout.reading.inputs.calendar import CalendarReader, read_calendar
from tieout.reading.inputs.driver import DriverReader
from tieout.reading.inputs.general_ledger import GeneralLedgerReader
from tieout.reading.inputs.pools import PoolsReader
from tieout.reading.inputs.rates import RatesReader
from tieout.reading.inputs.reader import EarlierLayout, Reader
from tieout.reading.inputs.trial_balance.reader import ExtractReader
from tieout.reading.sources.delta import DeltaSource
from tieout.reading.sources.files import FileSource
from tieout.reading.sources.frames import Frame, FrameSource, by_key
from tieout.reading.sources.multi_source import MultiSource
from tieout.reading.sources.queries import QuerySource
from tieout.reading.sources.source import Parse, Source
from tieout.reading.spec import Conventions, EntityNames, InputSpec
from tieout_transforms.calendar import MONTHS, Calendar
from tieout_transforms.options import unknown_name
from tieout_transforms.problems import UsageError

_READERS: dict[str, type[Reader]] = {
    "allocations": AllocationsReader,
    "actuals": ActualsReader,
    "pools": PoolsReader,
    "drivers": DriverReader,
    "rates": RatesReader,
    "calendar": CalendarReader,
    "general_ledger": GeneralLedgerReader,
}


def stored_reader(
    key: str,
    sources: Sequence[InputOptions],
    conventions: Conventions,
    root: Path,
    earlier: Sequence[EarlierLayout] = (),
) -> Reader:
    """Reads files, queries or Delta tables. `key` is an input's name, or `drivers.NAME`, and
    relative paths start at `root`."""
    return _kind(key, sources[0])(key, sources, conventions, partial(_stored, root), earlier)


def frame_reader(
    key: str,
    options: InputOptions,
    conventions: Conventions,
    frame: Frame,
    period: str | None,
    stored: Reader | None = None,
) -> Reader:
    """Reads a frame for `period` and the others that it holds, and the rest from `stored`."""

    def opener(specs: Sequence[InputSpec], parse: Parse) -> Source:
        return FrameSource(specs[0], parse, frame, period, stored.source if stored else None)

    return _kind(key, options)(
        key, [options], conventions, opener, stored.earlier if stored else ()
    )


def _kind(key: str, options: InputOptions) -> type[Reader]:
    kind = _READERS.get(key.partition(".")[0], Reader)
    return ExtractReader if kind is PoolsReader and options.accounts else kind


def _stored(root: Path, specs: Sequence[InputSpec], parse: Parse) -> Source:
    sources = [_source(spec, parse, root) for spec in specs]
    return sources[0] if len(sources) == 1 else MultiSource(sources, parse)


def _source(spec: InputSpec, parse: Parse, root: Path) -> Source:
    if spec.options.delta:
        return DeltaSource(spec, parse, root)
    return (QuerySource if spec.options.query else FileSource)(spec, parse, root)


def input_readers(project: Project, calendar: Calendar) -> dict[str, Reader]:
    """Returns a reader for each of a project's inputs and drivers."""
    sources, conventions = project.file.sources, conventions_of(project, calendar)
    return {
        key: stored_reader(key, own, conventions, project.root, _earlier_layouts(project, key))
        for key, own in sources.items()
    }


def _earlier_layouts(project: Project, key: str) -> list[EarlierLayout]:
    """Returns how an input's earlier periods are read, where `[[changes]]` have altered that.

    Their accounts go to today's pools, so that an opening balance is of the same accounts as the
    closing one.
    """
    now, found = project.file.sources[key], list[EarlierLayout]()
    mapping = {name: getattr(now[0], name) for name in ("accounts", "ignore_accounts")}
    for (_, file), (changed_in, _) in pairwise(project.versions):
        if file is project.file:
            break
        own = file.sources.get(key, now)
        own = own if _kind(key, own[0]) is _kind(key, now[0]) else now
        sources = tuple(each.model_copy(update=mapping) for each in own)
        found.append(EarlierLayout(changed_in, sources, partial(_stored, project.root)))
    while found and found[-1].sources == now:
        found.pop()
    return found


def frame_readers(
    project: Project,
    calendar: Calendar,
    frames: Mapping[str, Frame],
    period: str,
    stored: Mapping[str, Reader],
) -> dict[str, Reader]:
    """Returns a reader for each input that is given as a frame. Periods that a frame lacks are
    still read by the input's `stored` reader."""
    file, conventions, readers = project.file, conventions_of(project, calendar), {}
    drivers = [*file.drivers, *(name for each in file.stacks.values() for name in each.drivers)]
    for key, frame in by_key(frames).items():
        if (name := key.removeprefix("drivers.")) not in (key, *drivers):
            raise UsageError(f"drivers: {unknown_name('driver', name, drivers)}")
        options = file.only_source(key)
        readers[key] = frame_reader(key, options, conventions, frame, period, stored.get(key))
    return readers


def gl_extract_reader(project: Project, calendar: Calendar, given: str | Path | Frame) -> Reader:
    """Returns a reader for the general ledger's extract that `match` is given. A relative path
    starts from the current folder."""
    key, conventions = "general_ledger", conventions_of(project, calendar)
    options = project.file.inputs.general_ledger
    if not isinstance(given, str | Path):
        return frame_reader(key, options, conventions, given, None)
    return stored_reader(key, [options.at(str(given))], conventions, Path.cwd())


def fiscal_calendar(project: Project, options: InputOptions) -> Calendar:
    """Reads a project's fiscal calendar. Raises `Refused` if its file is at fault."""
    conventions = conventions_of(project, MONTHS)
    return read_calendar(stored_reader("calendar", [options], conventions, project.root))


def conventions_of(project: Project, calendar: Calendar) -> Conventions:
    """Returns the settings of a project that apply to reading any of its inputs."""
    file = project.file
    return Conventions(
        file.dimensions,
        file.currency,
        file.stated_timezone,
        file.year_starts,
        file.minor_units,
        entities=EntityNames.of(file, file.export.entity_names),
        sources={name: each.source for name, each in file.pools.items()},
        centres=file.centres,
        calendar=calendar,
        ledger_drivers=file.ledger_drivers,
    )
