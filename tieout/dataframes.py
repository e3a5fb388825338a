"""The arithmetic on frames, with no project, and the ledger as a frame."""

from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tieout.close.gather import read_inputs
from tieout.close.prepare import Close, sound_book, tried
from tieout.project.file import Project
from tieout.project.input_table import InputOptions, Split
from tieout.project.validation import validated
from tieout.reading.inputs.reader import Reader
from tieout.reading.readers import frame_reader
from tieout.reading.sources.frames import Frame, as_pandas, by_key, headers_of
from tieout.reading.spec import Conventions, EntityNames
from tieout.reading.text import folded
from tieout.subtotals import with_subtotals
from tieout_transforms import calendar, journal_schema
from tieout_transforms.config.settings import DEFAULT, Settings
from tieout_transforms.constraints.structure import structure_of
from tieout_transforms.exact import keys, money
from tieout_transforms.exact.integers import Floats
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.inputs.period_data import Inputs
from tieout_transforms.journal.frames import lines_frame, with_plain_text
from tieout_transforms.options import checked_zone
from tieout_transforms.problems import Refused, UsageError, join_names

_UNDATED = "this period"


def reconcile(
    allocations: Frame | None = None,
    pools: Frame | None = None,
    *,
    currency: str,
    dimensions: Sequence[str] = ("unit",),
    stack: Mapping[str, Any] | None = None,
    actuals: Frame | None = None,
    identities: Frame | None = None,
    basis: Frame | None = None,
    coordinates: Frame | None = None,
    period: str | None = None,
    minor_units: Mapping[str, int] | None = None,
    not_totals: Collection[str] = (),
    timezone: str | None = None,
    stacks: Mapping[str, Mapping[str, Any]] | None = None,
    drivers: Mapping[str, Frame] | None = None,
    cascade: Mapping[str, Any] | None = None,
    entities: Mapping[str, Any] | None = None,
    rates: Frame | None = None,
    split: Mapping[str, str] | None = None,
    subtotals: bool = False,
) -> pd.DataFrame:
    """One period's lines, tied to the cent, or `Refused` with every problem found.

    The frames have the columns of the input files, and `stack` the keys of a stack in the project
    file. `stacks`, `cascade` and `entities` are as there too; `drivers` has a frame for each name.
    `period` is needed only if `allocations` holds several; earlier ones are then history.
    Each row of the result has `pool`, `currency`, the dimensions, `kind`, int64 `posted_minor`, and
    its bridge in millionths of a minor unit. `subtotals` adds a row of that kind for each `*` row.
    `split` is as under `[inputs]`, for `allocations` and any other frame that has its column.
    """
    frames = {"allocations": allocations, "pools": pools, "identities": identities}
    frames |= {"actuals": actuals, "basis": basis, "coordinates": coordinates}
    every = {**(stacks or {}), **({DEFAULT: stack} if stack else {})}
    settings = frame_settings(
        currency,
        dimensions,
        every,
        minor_units=minor_units or {},
        cascade=cascade,
        entities=entities,
    )
    close = prepare_frames(
        frames | {"drivers": drivers, "rates": rates},
        settings,
        period,
        not_totals,
        timezone,
        None if split is None else validated(Split, split, "tieout: split"),
    )
    if close.problems or close.journal is None:
        raise Refused(close.problems)
    journal, data = close.journal, close.data if subtotals else None
    del close  # its inputs take as much memory as the result
    lines = lines_frame(journal, dimensions)
    return with_subtotals(lines, data) if data else lines


def prepare_frames(
    frames: Mapping[str, Frame | None],
    settings: Settings,
    period: str | None = None,
    not_totals: Collection[str] = (),
    timezone: str | None = None,
    split: Split | None = None,
) -> Close:
    """The close of frames named as the inputs are, whether or not it ties."""
    if not any(stack.periods_of_history for stack in settings.stacks.values()):
        frames = {**frames, "actuals": None}
    return tried(_inputs(frames, settings, period, not_totals, timezone, split), settings)


def pool_identities(
    allocations: Frame,
    pools: Frame,
    *,
    currency: str,
    dimensions: Sequence[str] = ("unit",),
    identities: Frame | None = None,
    period: str | None = None,
) -> tuple[pd.DataFrame, Floats, Floats]:
    """One pool's lines in key order, and `A` and `b` of its identities, in major units."""
    settings = frame_settings(currency, dimensions, {})
    named = as_pandas(allocations, "allocations")
    named = named if "amount" in named else named.assign(amount=0.0)
    frames = {"allocations": named, "pools": pools, "identities": identities}
    data = sound_book(_inputs(frames, settings, period), settings)
    if len(data.pools) != 1:
        raise UsageError(f"Give the rows of one pool, not of {join_names(data.names.tolist())}.")
    rules = structure_of(data, 0).known
    rules = rules.only(rules.equal)
    lines = with_plain_text(data.lines.rows[["pool", *settings.dimensions]])
    totals = rules.low_micro.astype(np.float64) / (MICRO * 10.0 ** data.terms.exponent[0])
    return lines, rules.matrix().toarray(), totals


def read_journal(
    project: Path | str | None = None, period: str | None = None, *, net: bool = False
) -> pd.DataFrame:
    """Committed journal lines, of one period or of all, each file checked against its hash.

    Debits are positive in `posted_minor`. Reversals are included, so sums are right; with `net`,
    only the lines that stand are. Amounts are those of each line's own entity's books.
    """
    ledger = Project.load(project).ledger
    history, parts = ledger.history(), []
    postings = history.postings(period and calendar.checked_period(period))
    standing = {each: ledger.standing(each, history) for each in {e.period for e in postings}}
    for entry in postings:
        rows = ledger.posting(entry).lines()
        if net:
            latest = standing[entry.period].latest
            rows = rows[
                ~rows["reversal"] & keys.is_in(rows["pool"], latest.index[latest == entry.id])
            ]
        about = {"period": entry.period, "booked_in": entry.booked_in, "posting": entry.id}
        parts.append(rows.assign(**{k: keys.constant(v, len(rows)) for k, v in about.items()}))
    if not parts:
        names = ["period", "booked_in", "posting", "pool", "currency", "kind", "account", "ref"]
        return pd.DataFrame(columns=names, dtype="str").assign(posted_minor=np.int64(0))
    rows = with_plain_text(journal_schema.in_local_currency(keys.concat_frames(parts)))
    if journal_schema.has_entities(rows):
        amounts = zip(
            rows[journal_schema.CHARGE].tolist(),
            rows[journal_schema.POOL_EXPONENT].tolist(),
            strict=True,
        )
        rows["pool_amount"] = np.array([Decimal(money.decimal_text(*each)) for each in amounts])
    shown = (
        journal_schema.RECEIVED_BY,
        journal_schema.RECEIVED,
        journal_schema.COUNTERPARTY,
        journal_schema.POOL_CURRENCY,
    )
    rows = rows.rename(columns={name: name.lstrip("_") for name in shown})
    rows = rows.drop(columns=[name for name in rows.columns if name.startswith("_")])
    return rows.assign(ref=rows["posting"] + "-" + rows["line"].astype("str"))


def frame_settings(
    currency: str, dimensions: Sequence[str], stacks: Mapping[str, Mapping[str, Any]], **more: Any
) -> Settings:
    given = {
        "currency": currency,
        "dimensions": dimensions,
        "accounts": {kind: kind for kind in journal_schema.LABELS},
        "stacks": {name: dict(stack) for name, stack in stacks.items()},
    }
    return validated(Settings, given | more, "tieout")


def _inputs(
    frames: Mapping[str, Frame | None],
    settings: Settings,
    period: str | None,
    not_totals: Collection[str] = (),
    timezone: str | None = None,
    split: Split | None = None,
) -> Inputs:
    zone = timezone and checked_zone(timezone)
    conventions = Conventions(
        settings.dimensions,
        settings.currency,
        zone,
        None,
        settings.minor_units,
        has_settings=False,
        entities=EntityNames.of(settings),
    )

    def reader(key: str, frame: Frame) -> Reader:
        has_paths = split and (
            key == "allocations" or folded(split.column) in map(folded, headers_of(frame, key))
        )
        options = InputOptions(
            path=key, not_totals=tuple(not_totals), split=split if has_paths else None
        )
        return frame_reader(key, options, conventions, frame, period)

    if period is not None:
        calendar.checked_period(period)
    readers = {key: reader(key, frame) for key, frame in by_key(frames).items()}
    if period is None:
        dates = (readers[name].periods() for name in ("allocations", "pools") if name in readers)
        found = next(filter(None, dates), [_UNDATED])
        if len(found) > 1:
            raise UsageError(
                f"The frames hold {join_names(found)}. Say which to reconcile with period=."
            )
        period = found[0]
    dated = [key for key, r in readers.items() if r.name in ("drivers", "rates") and r.periods()]
    if period == _UNDATED and dated:
        raise UsageError(f"{dated[0]} has periods. Say which to reconcile with period=.")
    return read_inputs(readers, settings, period)
