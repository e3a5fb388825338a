"""Computes each pool's fingerprint: hashes of its sorted, parsed rows and of its settings.

File bytes, row order, other pools, limits and history are no part of it. Any change to the text
that is hashed needs a new `_VERSION`, and a way to compare with postings that have the old one.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.storage.durable import sha256
from tieout_transforms.assembly.driver_lines import rows_taken
from tieout_transforms.assembly.sorting import SortedRows, arrays_of
from tieout_transforms.by_account.own_costs import own_accounts_of
from tieout_transforms.cascade.order import Network
from tieout_transforms.config.settings import Settings
from tieout_transforms.config.stack import Stack
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.inputs.entities import EntityGroup
from tieout_transforms.inputs.kept_columns import kept_columns
from tieout_transforms.inputs.period_data import (
    BALANCE_COLUMNS,
    LEFT_OUT,
    ByPool,
    PeriodData,
    PoolTerms,
)
from tieout_transforms.inputs.roles import BOUNDS, DRIVER_PARTS, Columns, roles, source_columns
from tieout_transforms.inputs.year_so_far import YEAR_SO_FAR
from tieout_transforms.journal_schema import NATURAL, RECEIVED_BY

_VERSION = b"tieout pool 1\n"
_TEXT = pa.large_string()
_BATCH_ROWS = 1 << 16  # of which the text is held at a time

HASH_PARTS = {"total_hash": "pool total", "model_hash": "model output", "settings_hash": "settings"}
"""The three hashes, with the words for a change in each."""
OPTIONAL_HASH_PARTS = {
    "entities_hash": "rates, mark-up or entities",
    "routes_hash": "which pools it charges",
    "overrides_hash": "overrides",
    "sums_hash": "the year's earlier periods",
    "driver_hash": "its driver's balances",
    "accounts_hash": "its cost by account",
    "received_hash": "what it received",
}
"""The hashes of further features. Each is empty for a pool that it does not apply to."""
_IN_EVERY_LOOP = 6
"""How many cells of a pool's name and hashes enter its loop's hash even when they are empty."""


def fingerprints(data: PeriodData, settings: Settings) -> pd.DataFrame:
    """Returns the hashes of each pool, with a column for each part."""
    table, terms = roles(data.dimensions), data.terms

    def section(role: str, part: ByPool | None = None) -> tuple[ByPool, list[pa.Array]]:
        part = part or data.related[role]
        types = table[role].optional | table[role].required
        return part, [
            array for name in table[role].hashed for array in _field(part, name, types, terms)
        ]

    own = [
        _integer_field(np.where(terms.predicted, 0, terms.own_minor)),
        _integer_field(terms.exponent),
        *(
            _text_field(data.pools, n)
            for n in ["currency", "account", *source_columns(data.dimensions)]
        ),
        *(
            _integer_field(data.pools[side].to_numpy())
            for side in BALANCE_COLUMNS
            if side in data.pools
        ),
    ]
    total = _hashes(
        (ByPool(data.pools, np.arange(len(data.pools) + 1)), own),
        section("pools", data.subtotals),
        section("identities"),
        *_kept_column_fields(data.dimensions, data.totals, data.subtotals),
    )
    model = _hashes(
        section("allocations", data.as_given.lines),
        section("allocations", data.predictions),
        section("basis"),
        section("coordinates"),
        *_kept_column_fields(data.dimensions, data.as_given.lines, data.predictions),
    )
    stacks = data.pools["stack"].array
    by_stack = np.array([_settings_hash(settings, name) for name in stacks.categories], object)
    hashes = dict(zip(HASH_PARTS, (total, model, by_stack[stacks.codes]), strict=True))
    if data.given is not None:
        routed = data.given.where(~RECEIVED_BY.of(data.given.rows).isna())
        fields = [_text_field(routed.rows, name) for name in (*data.dimensions, RECEIVED_BY)]
        routes = _hashes(
            (routed, [*fields, _integer_field(routed.rows[LEFT_OUT].to_numpy(np.int64))])
        )
        hashes |= {"routes_hash": np.where(routed.sizes > 0, routes, ""), "received_hash": ""}
    if data.group:
        hashes["entities_hash"] = _entities_hashes(data, data.group, settings)
    if data.has_overrides.any():
        hashes["overrides_hash"] = np.where(data.has_overrides, _hashes(section("overrides")), "")
    if terms.trues_up.any():
        sums = _by_pool(data, data.inputs.tables[YEAR_SO_FAR].rows, ["kind", *data.dimensions])
        hashes["sums_hash"] = np.where(terms.trues_up, sums_hashes(sums, data.dimensions), "")
    if any(of_drivers := _driver_hashes(data, settings)):
        hashes["driver_hash"] = np.array(of_drivers, object)[stacks.codes]
    if settings.accounts.natural:
        hashes["accounts_hash"] = _accounts_hashes(data, settings)
    return pd.DataFrame(hashes, dtype="str")


def sums_hashes(sums: ByPool, dimensions: Sequence[str]) -> list[str]:
    """Hashes each pool's sorted rows of `YEAR_SO_FAR`."""
    fields = [_text_field(sums.rows, name) for name in ("kind", *dimensions)]
    figures = (*numbers.read_digits(sums.rows["value"]), sums.rows["posted_minor"].to_numpy())
    return _hashes((sums, [*fields, *map(_integer_field, figures)]))


def _by_pool(data: PeriodData, rows: pd.DataFrame, order: Sequence[str]) -> ByPool:
    return SortedRows.of(arrays_of(rows), data.names, order).by_pool()


def _driver_hashes(data: PeriodData, settings: Settings) -> list[str]:
    """Hashes, for each stack, the balances of the ledger that its drivers count."""
    table, columns = (
        data.inputs.tables.get(DRIVER_PARTS),
        ["driver", "period", "account", "currency"],
    )
    if table is None or "account" not in table.rows:
        return []
    rows = table.rows[np.abs(numbers.floats(table.rows["amount"])) > 0]
    rows = rows.take(keys.sort_order(keys.row_keys([rows], columns)[0]))

    def digest(stack: Stack) -> str:
        own = rows[keys.is_in(rows["driver"], stack.drivers) & rows_taken(rows, stack)]
        fields = [_text_field(own, name) for name in columns]
        fields += map(_integer_field, numbers.read_digits(own["amount"]))
        return _hashes((ByPool(own, np.array([0, len(own)])), fields))[0] if len(own) else ""

    return list(map(digest, settings.stacks.values()))


def _accounts_hashes(data: PeriodData, settings: Settings) -> list[str]:
    """Hashes each pool's own cost by natural account, and where that is credited."""
    own = _by_pool(data, own_accounts_of(data), [NATURAL])
    fields = [_text_field(own.rows, NATURAL), _integer_field(own.rows["posted_minor"].to_numpy())]
    credits = {name: each.credit for name, each in settings.pools.items()}
    return [
        _digest(json.dumps([digest, credits.get(pool) or {}], sort_keys=True).encode())
        for pool, digest in zip(data.names, _hashes((own, fields)), strict=True)
    ]


def _kept_column_fields(
    dimensions: Sequence[str], *parts: ByPool
) -> Iterator[tuple[ByPool, list[pa.Array]]]:
    """Yields the rows that have a value in a column of `keep_columns`, with their fields to hash.

    Each value is named, so that a column which only other pools have changes nothing.
    """
    for part in parts:
        if names := kept_columns(part.rows):
            own = part.where(part.rows[names].notna().any(axis=1).to_numpy())
            cells = [
                pc.binary_join_element_wise(
                    _scalar(""),
                    _scalar(name),
                    _text_field(own.rows, name).cast(_TEXT),
                    _scalar("\x1f"),
                )
                for name in names
            ]
            values = pc.binary_join_element_wise(*cells, _scalar(""), null_handling="replace")
            yield own, [*(_text_field(own.rows, name) for name in dimensions), values]


def _entities_hashes(data: PeriodData, group: EntityGroup, settings: Settings) -> list[str]:
    """Hashes the rates that each pool's lines use, and its mark-up if a line leaves its entity."""
    width, home = len(group.entities), group.entity_of(data.pools, source=True).tolist()
    charged: list[list[str]] = [[] for _ in home]
    for each in np.unique(
        data.lines.pool * width + group.entity_of(data.lines.rows).codes
    ).tolist():
        charged[each // width].append(group.entities[each % width])

    @cache
    def digest(own: str, markup: int, *entities: str) -> str:
        others, currency = [each for each in entities if each != own], group.currencies
        used: list[object] = [group.dimension]
        for code in (currency[each] for each in others):
            used += [
                code,
                group.exponents[code],
                str(group.rates.between(currency[own], code)[0].value),
            ]
        if others:
            accounts = settings.accounts
            used += [accounts.due_from, accounts.due_to, markup, markup and accounts.markup]
        return _digest(json.dumps(used).encode())

    terms = zip(home, data.terms.markup_ppb.tolist(), charged, strict=True)
    return [digest(own, markup, *entities) for own, markup, entities in terms]


class CascadeHashes:
    """Completes each pool's hashes as a cascade reaches it, and finds the pools already posted
    so."""

    def __init__(self, data: PeriodData, hashes: pd.DataFrame, standing: pd.DataFrame) -> None:
        self._hashes = hashes
        self._rows = all_hashes(hashes.assign(pool=data.names)).to_numpy().tolist()
        self._standing = set(map(tuple, all_hashes(standing).to_numpy().tolist()))
        self.settled = np.zeros(len(hashes), bool)
        self._senders = defaultdict[int, set[int]](set)
        """Where cost keeps its accounts, each pool's senders, whose hashes are part of its own."""
        if "accounts_hash" in hashes:
            network = Network.of(data)
            for sender, pool in zip(
                network.senders.tolist(), network.receivers.tolist(), strict=True
            ):
                self._senders[pool].add(sender)

    def settles(self, pools: Sequence[int], received: Sequence[Mapping[str, int]]) -> bool:
        """Returns whether a pool or a loop is posted with these receipts.

        A loop's pools hash as one.
        """
        rows = [self._rows[pool] for pool in pools]
        senders = sorted({each for pool in pools for each in self._senders[pool]}.difference(pools))
        if len(rows) > 1 or received[0] or senders:
            mates = [
                [*row[:_IN_EVERY_LOOP], *filter(None, row[_IN_EVERY_LOOP:-1])]
                for row in (rows if len(rows) > 1 else [])
            ]
            hashed = [mates, received, *(self._rows[each] for each in senders)]
            digest = _digest(json.dumps(hashed, sort_keys=True).encode())
            for row in rows:
                row[-1] = digest
        self.settled[pools] = stand = self._standing.issuperset(map(tuple, rows))
        return stand

    @property
    def hashes(self) -> pd.DataFrame:
        return self._hashes.assign(received_hash=pd.array([row[-1] for row in self._rows], "str"))


def all_hashes(pools: pd.DataFrame) -> pd.DataFrame:
    """Returns each pool's name and hashes, with empty ones for those that it lacks."""
    return (
        pools.reindex(columns=["pool", *HASH_PARTS, *OPTIONAL_HASH_PARTS]).astype("str").fillna("")
    )


def _settings_hash(settings: Settings, name: str) -> str:
    stack = settings.stacks[name]
    # Only the accounts that the pool can use, so that a new kind of account changes no posted pool.
    used = {"allocation", "pool", "rounding_differences"}
    used |= {"plug"} if stack.plug and stack.plug.to == "account" else set()
    used |= {"recovery"} if stack.price is not None else set()
    used |= {"natural"} if settings.accounts.natural else set()
    chosen: dict[str, object] = {
        "accounts": settings.accounts.model_dump(include=used),
        "dimensions": settings.dimensions,
        "stack": stack.affecting_amounts(),
    }
    if stack.true_up:
        # A true-up adds up the periods of one rule, so the rule counts even if it moves no line.
        chosen["rule"] = [stack.driver, stack.only, stack.exclude, stack.markup_ppb]
    return _digest(json.dumps(chosen, sort_keys=True).encode())


def _digest(content: bytes) -> str:
    return sha256(_VERSION + content)[:32]


def _hashes(*sections: tuple[ByPool, Sequence[pa.Array]]) -> list[str]:
    """Writes each row's fields as text with unit separators, and returns a hash for each pool."""
    sizes, digests = np.sum([part.sizes for part, _ in sections], axis=0), list[str]()
    for batch in integers.split(np.arange(len(sizes)), sizes, _BATCH_ROWS):
        written = [
            _row_texts(mark, fields, offsets)
            for mark, (part, fields) in enumerate(sections)
            if (offsets := part.offsets[batch[0] : batch[-1] + 2])[0] < offsets[-1]
        ]
        contents = map(b"".join, zip(*written, strict=True)) if written else [b""] * len(batch)
        digests += map(_digest, contents)
    return digests


def _row_texts(mark: int, fields: Sequence[pa.Array], offsets: Ints) -> Iterator[memoryview]:
    """Returns the text of each run of rows.

    Empty fields at the end of a row count for nothing, so an unused column changes no hash.
    """
    texts = [
        each if isinstance(each, pa.Scalar) else each[offsets[0] : offsets[-1]].cast(_TEXT)
        for each in fields
    ]
    while isinstance(texts[-1], pa.Scalar):
        texts.pop()
    pieces = [_scalar(f"\x1e{mark}"), *texts, _scalar("\x1f")]
    rows = pc.ascii_rtrim(pc.binary_join_element_wise(*pieces, null_handling="replace"), "\x1f")
    ends = np.frombuffer(rows.buffers()[1], np.int64)[offsets - offsets[0]].tolist()
    return map(memoryview(rows.buffers()[2]).__getitem__, map(slice, ends, ends[1:]))


def _scalar(text: str | None) -> pa.Scalar:
    return pa.scalar(text, _TEXT)


def _field(part: ByPool, name: str, types: Columns, terms: PoolTerms) -> list[pa.Array]:
    if name == BOUNDS:
        return [
            _integer_field(side, (side == NO_BOUND) | (side == -NO_BOUND))
            for side in part.bounds_minor
        ]
    if types[name] == "text":
        return [_text_field(part.rows, name)]
    if name not in part.rows:
        return [_scalar(None)] * 2
    exponents = (
        np.repeat(terms.exponent.astype(np.int8), part.sizes)
        if name in ("amount", "total")
        else None
    )
    missing = part.rows[name].isna().to_numpy()
    return [
        _integer_field(each, missing) for each in numbers.read_digits(part.rows[name], exponents)
    ]


def _text_field(rows: pd.DataFrame, column: str) -> pa.Array:
    values = keys.text(rows, column)
    if not len(values.categories):
        return _scalar(None)
    distinct = keys.as_arrow(values.categories)
    # Escaped, so that no key can pass for a separator.
    distinct = pc.replace_substring_regex(distinct, r"([\x1e\x1f\\])", r"\\\1")
    codes = pa.array(values.codes, mask=values.codes < 0)
    return pa.DictionaryArray.from_arrays(codes, distinct, safe=False)


def _integer_field(values: Ints, missing: Ints | None = None) -> pa.Array:
    if missing is not None and missing.all():
        return _scalar(None)
    if values.dtype == object:
        return pa.array(list(map(str, values)), _TEXT, mask=missing)
    return pa.array(values, mask=missing)


def matches_posted(pools: pd.DataFrame, standing: pd.DataFrame) -> np.typing.NDArray[np.bool_]:
    """Returns which of `pools` have a row in `standing` with the same hashes."""
    return np.asarray(
        all_hashes(pools).merge(all_hashes(standing), "left", indicator=True)["_merge"] == "both"
    )
