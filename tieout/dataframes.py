"""The functions that work on DataFrames: `reconcile`, `pool_identities` and `read_journal`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tieout.close.gather import read_inputs
from tieout.close.prepare import PreparedClose, checked_data, trial_close
from tieout.close.sums_so_far import year_so_far_rows
from tieout.open_project import OpenProject
from tieout.project.input_options import InputOptions, Split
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
from tieout_transforms.inputs.tables import Table
from tieout_transforms.inputs.year_so_far import YEAR_SO_FAR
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
    overrides: Frame | None = None,
    split: Mapping[str, str] | None = None,
    subtotals: bool = False,
) -> pd.DataFrame:
    """Makes one period's lines add up to their pools, to the cent, without a project.

    Frames have the columns of the input files. They may be pandas' or anything with an Arrow
    stream, such as Polars'.

    Args:
        allocations: The model's `amount` for each `pool` and line. It may be left out if every pool
            has a driver.
        pools: Each pool's `total`.
        currency: The ISO 4217 code of the pools that name no currency.
        dimensions: The columns that say who a line is charged to.
        stack: The default stack, with the keys that it has in the project file.
        actuals: Earlier periods' true amounts, for the `history` and `mint` weights.
        identities: Further linear rules between lines.
        basis: For the `null_space` site, the basis.
        coordinates: For the `null_space` site, the model's coordinates.
        period: The period to reconcile, if the frames hold several. Earlier ones are then history.
        minor_units: The decimals of currencies that ISO 4217 lacks.
        not_totals: Real keys that look like the label of a total row.
        timezone: The zone in which timestamps are turned into periods.
        stacks: Further stacks by name, as in the project file.
        drivers: A frame for each driver, by name.
        cascade: The `[cascade]` table of the project file.
        entities: The `[entities]` table of the project file.
        rates: The exchange rates, for entities in several currencies.
        overrides: Agreed amounts, at which some lines are posted while the others share the rest.
        split: How one column of paths gives the dimensions, as under `[inputs]`.
        subtotals: Add a row of the kind "subtotal" for each `*` row.

    Returns:
        A row for each line, with `pool`, `currency`, the dimensions, `kind` and int64
        `posted_minor`. `model_micro`, `reconciliation_micro` and `rounding_micro` add up to that
        amount, in millionths of a minor unit.

    Raises:
        Refused: If the inputs or the result fail a check. It has every problem that was found.
        UsageError: If an argument is wrong.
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
        frames | {"drivers": drivers, "rates": rates, "overrides": overrides},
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
) -> PreparedClose:
    """Prepares a close from frames that are named as the inputs are, whether or not it ties."""
    if not any(stack.periods_of_history for stack in settings.stacks.values()):
        frames = {**frames, "actuals": None}
    return trial_close(_inputs(frames, settings, period, not_totals, timezone, split), settings)


def pool_identities(
    allocations: Frame,
    pools: Frame,
    *,
    currency: str,
    dimensions: Sequence[str] = ("unit",),
    identities: Frame | None = None,
    period: str | None = None,
) -> tuple[pd.DataFrame, Floats, Floats]:
    """Returns one pool's total, subtotals and identities as the linear system `Ax = b`.

    Args:
        allocations: The pool's lines. They need no `amount`.
        pools: Its total and any known subtotals.
        currency: The ISO 4217 code of its currency.
        dimensions: The columns that say who a line is charged to.
        identities: Further linear rules between its lines.
        period: The period to take, if the frames hold several.

    Returns:
        The lines' keys in the order of `A`'s columns, the matrix `A`, and `b` in major units.

    Raises:
        Refused: If the inputs fail a check.
        UsageError: If the frames hold more than one pool.
    """
    settings = frame_settings(currency, dimensions, {})
    named = as_pandas(allocations, "allocations")
    named = named if "amount" in named else named.assign(amount=0.0)
    frames = {"allocations": named, "pools": pools, "identities": identities}
    data = checked_data(_inputs(frames, settings, period), settings)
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
    """Reads posted journal lines from a project's ledger, checking each file against its hash.

    Args:
        project: The project's folder or file, as for `tieout.open`.
        period: Read only this period. By default, all are read.
        net: Leave out reversals, and the lines that they reversed.

    Returns:
        A row for each line, with its `period`, `booked_in`, `posting`, `ref` and `account`. Debits
        are positive in `posted_minor`, which is in the currency of the line's own entity.

    Raises:
        Refused: If the ledger is damaged.
    """
    ledger = OpenProject.load(project).ledger
    history, parts = ledger.history(), []
    postings = history.postings(period and calendar.checked_period(period))
    standing = {each: ledger.standing(each, history) for each in {e.period for e in postings}}
    for entry in postings:
        rows = ledger.posting(entry).booked_lines()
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
    public = {journal_schema.NATURAL: "natural_account", journal_schema.REASON: "reason"}
    public = {own: name for own, name in public.items() if name not in rows}
    rows = rows.rename(columns={name: name.lstrip("_") for name in shown} | public)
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
    return _with_empty_year(read_inputs(readers, settings, period), settings)


def _with_empty_year(inputs: Inputs, settings: Settings) -> Inputs:
    """Has each pool with a `true_up` trued up as a year of one period, which frames are."""
    trued_up = [name for name, stack in settings.stacks.items() if stack.true_up]
    if not trued_up:
        return inputs
    for name in (each for each in trued_up if settings.stacks[each].true_up != "period"):
        raise UsageError(
            f"tieout: stacks.{name}.true_up needs the year's earlier periods, which only a "
            "project's ledger has. Use `tieout.open`, or take it out."
        )
    pools = inputs.pools()
    own = pools[settings.assign(pools, inputs.period).isin(trued_up)]
    sums = Table(year_so_far_rows(dict.fromkeys(own, inputs.period), [], settings.dimensions))
    return replace(inputs, tables={**inputs.tables, YEAR_SO_FAR: sums})
