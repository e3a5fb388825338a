"""A pool's identity in a period: hashes of its sorted, parsed rows and of its settings.

File bytes, row order, other pools, limits and history are no part of it. Any change to the text
that is hashed needs a new `_VERSION`, and a way to compare with postings that have the old one.
"""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout_transforms.config.settings import Settings
from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Ints
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.inputs.book import BALANCES, Book, ByPool

_VERSION = b"tieout pool 1\n"

PARTS = {"total_hash": "pool total", "model_hash": "model output", "settings_hash": "settings"}
"""The three hashes, with the words for a change in each."""


def fingerprints(book: Book, settings: Settings) -> pd.DataFrame:
    """A row for each pool of the book, with the columns of `PARTS`."""
    dimensions, related = list(book.dimensions), book.related
    sources = [f"source_{dimension}" for dimension in dimensions]

    def money(part: ByPool, column: str) -> list[pa.Array]:
        return _numbers(part.rows, column, book["exponent"][part.pool])

    def allocations(part: ByPool) -> list[pa.Array]:
        return [
            *_texts(part.rows, [*dimensions, "account", "model_version"]),
            *money(part, "amount"),
            *_numbers(part.rows, "variance"),
            *_bounds(part),
        ]

    pools = ByPool(book.pools, np.arange(len(book.pools) + 1))
    identities, basis, coordinates = (related[r] for r in ("identities", "basis", "coordinates"))
    totals = np.where(book["predicted"], 0, book["total_minor"])
    own = [
        _whole(totals),
        _whole(book["exponent"]),
        *_texts(book.pools, ["currency", "account", *sources]),
        *(_whole(book[side]) for side in BALANCES if side in book.pools),
    ]
    total = _hashes(
        (pools, own),
        (book.subtotals, [*_texts(book.subtotals.rows, dimensions), *_bounds(book.subtotals)]),
        (
            identities,
            [
                *_texts(identities.rows, ["identity", *dimensions]),
                *_numbers(identities.rows, "coefficient"),
                *money(identities, "total"),
            ],
        ),
    )
    model = _hashes(
        (book.lines, allocations(book.lines)),
        (book.predictions, allocations(book.predictions)),
        (basis, [*_texts(basis.rows, [*dimensions, "coordinate"]), *_numbers(basis.rows, "value")]),
        (
            coordinates,
            [*_texts(coordinates.rows, ["coordinate"]), *_numbers(coordinates.rows, "value")],
        ),
    )
    stacks = book.pools["stack"].array
    by_stack = np.array([_settings_hash(settings, name) for name in stacks.categories], object)
    return pd.DataFrame(
        dict(zip(PARTS, (total, model, by_stack[stacks.codes]), strict=True)), dtype="str"
    )


def _settings_hash(settings: Settings, name: str) -> str:
    stack = settings.stacks[name]
    unused = set() if stack.plug and stack.plug.to == "account" else {"plug"}
    chosen = {
        "accounts": settings.accounts.model_dump(exclude=unused),
        "dimensions": settings.dimensions,
        "stack": stack.affecting_amounts(),
    }
    return _digest(json.dumps(chosen, sort_keys=True).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(_VERSION + content).hexdigest()[:32]


def _hashes(*sections: tuple[ByPool, Sequence[pa.Array]]) -> list[str]:
    """Writes each row as its fields, parted by unit separators, and hashes each pool's."""
    per_pool = []
    for mark, (part, fields) in enumerate(sections):
        if not len(part.rows):
            continue
        pieces = [_scalar(f"\x1e{mark}"), *fields, _scalar("\x1f")]
        # Empty fields at the end count for nothing, so an unused column changes no hash.
        rows = pc.ascii_rtrim(pc.binary_join_element_wise(*pieces, null_handling="replace"), "\x1f")
        ends = np.frombuffer(rows.buffers()[1], np.int64)[part.offsets].tolist()
        content = memoryview(rows.buffers()[2])
        per_pool.append(map(content.__getitem__, map(slice, ends, ends[1:])))
    count = len(sections[0][0].sizes)
    return [_digest(b"".join(parts)) for parts in zip(*per_pool, strict=True)] or [
        _digest(b"")
    ] * count


def _scalar(text: str | None) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _texts(rows: pd.DataFrame, columns: Sequence[str]) -> list[pa.Array]:
    fields = []
    for column in columns:
        values = keys.text(rows, column)
        distinct = pa.array(values.categories.to_numpy(object), pa.large_string())
        # Escaped, so that no key can pass for a separator.
        distinct = pc.replace_substring_regex(distinct, r"([\x1e\x1f\\])", r"\\\1")
        codes = pa.array(values.codes, mask=values.codes < 0)
        fields.append(distinct.take(codes) if len(distinct) else _scalar(None))
    return fields


def _whole(values: Ints, missing: Ints | None = None) -> pa.Array:
    if missing is not None and missing.all():
        return _scalar(None)
    if values.dtype == object:
        return pa.array(list(map(str, values)), pa.large_string(), mask=missing)
    return pa.array(values, mask=missing).cast(pa.large_string())


def _numbers(rows: pd.DataFrame, column: str, exponents: Ints | None = None) -> list[pa.Array]:
    if column not in rows:
        return [_scalar(None)] * 2
    missing = rows[column].isna().to_numpy()
    return [_whole(each, missing) for each in numbers.read_digits(rows[column], exponents)]


def _bounds(part: ByPool) -> list[pa.Array]:
    return [
        _whole(part[side], np.abs(part[side]) == NO_BOUND) for side in ("low_minor", "high_minor")
    ]
