"""Opens the reader of an input: the way into this package."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tieout.project.input_table import InputOptions
from tieout.reading.inputs.allocations import ActualsReader, AllocationsReader
from tieout.reading.inputs.calendar import CalendarReader
from tieout.reading.inputs.driver import DriverReader
from tieout.reading.inputs.general_ledger import GeneralLedgerReader
from tieout.reading.inputs.pools import PoolsReader
from tieout.reading.inputs.rates import RatesReader
from tieout.reading.inputs.reader import Reader
from tieout.reading.inputs.trial_balance.reader import ExtractReader
from tieout.reading.sources.delta import DeltaSource
from tieout.reading.sources.files import FileSource
from tieout.reading.sources.frames import Frame, FrameSource
from tieout.reading.sources.multi_source import MultiSource
from tieout.reading.sources.queries import QuerySource
from tieout.reading.sources.source import Parse, Source
from tieout.reading.spec import Conventions, InputSpec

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
    key: str, sources: Sequence[InputOptions], conventions: Conventions, root: Path
) -> Reader:
    """Reads files, queries or Delta tables. `key` is an input's name, or `drivers.NAME`, and
    relative paths start at `root`."""
    return _kind(key, sources[0])(key, sources, conventions, partial(_stored, root))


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

    return _kind(key, options)(key, [options], conventions, opener)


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
