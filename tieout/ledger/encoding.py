"""The ledger's immutable files: written durably, and read only if they match their hash."""

import errno
import hashlib
import os
import stat
import sys
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tieout_transforms.exact import integers, keys
from tieout_transforms.problems import Refused

_MIXED = {b"tieout": b"decimal text, or a float's text followed by f"}


def write(folder: Path, contents: Mapping[str, pd.DataFrame | bytes]) -> dict[str, str]:
    """Writes files into a new folder, syncs them to disk, and gives each one's SHA-256."""
    make_folder(folder)
    hashes = {}
    for name, content in contents.items():
        data = content if isinstance(content, bytes) else _parquet(content)
        with (folder / name).open("xb") as file:
            share(folder / name, to_write=False)
            file.write(data)
            file.flush()
            sync(file.fileno())
        hashes[name] = hashlib.sha256(data).hexdigest()
    sync_folder(folder)
    return hashes


def make_folder(folder: Path) -> None:
    """Makes a folder and any missing above it, each shared and synced."""
    for each in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        each.mkdir(exist_ok=True)
        share(each)
        sync_folder(each.parent)


def share(path: Path, *, to_write: bool = True) -> None:
    """Opens a new file or folder to those who may write in the folder above, whatever the umask."""
    above, own = path.parent.stat(), path.stat()
    # A sticky folder, such as /tmp, is open to all and shared with nobody.
    if os.name != "posix" or above.st_mode & stat.S_ISVTX or not above.st_mode & stat.S_IWGRP:
        return
    wanted = stat.S_ISGID | 0o077 if path.is_dir() else 0o066 if to_write else 0o044
    if not above.st_mode & stat.S_IWOTH:
        wanted &= ~stat.S_IRWXO
    # Some file systems have no modes, and a group that is not ours is not ours to give.
    with suppress(OSError):
        if own.st_gid != above.st_gid and not above.st_mode & stat.S_IWOTH:
            os.chown(path, -1, above.st_gid)
        path.chmod(stat.S_IMODE(own.st_mode) | wanted)


def sync(descriptor: int) -> None:
    """Waits until an open file or folder would outlast a power failure."""
    if sys.platform == "darwin":
        import fcntl

        # There, fsync leaves the data in the drive's cache. Network shares offer nothing more.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync(descriptor)
        finally:
            os.close(descriptor)


def read(path: Path, digest: str) -> bytes:
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        raise Refused(f"The ledger's file {path} is missing. Restore it from a backup.") from None
    if hashlib.sha256(content).hexdigest() != digest:
        raise Refused(
            f"The ledger's file {path} was changed: it does not match its hash. Restore it from "
            "a backup."
        )
    return content


def frame(content: bytes) -> pd.DataFrame:
    table = pq.ParquetFile(pa.BufferReader(content)).read().unify_dictionaries()
    columns = {
        field.name: _column(field, column.combine_chunks())
        for field, column in zip(table.schema, table.columns, strict=True)
    }
    return pd.DataFrame(columns, copy=False)


def _column(field: pa.Field, column: pa.Array) -> object:
    if pa.types.is_dictionary(field.type):
        return keys.coded(
            column.indices.fill_null(-1).to_numpy(),
            pd.Index(column.dictionary.to_pandas(), dtype="str"),
        )
    if pa.types.is_decimal(field.type):
        return integers.narrow([int(value) for value in column.to_pylist()])
    if field.metadata == _MIXED:
        cells = column.to_pylist()
        return np.array(
            [c and (float(c[:-1]) if c[-1] == "f" else Decimal(c)) for c in cells], object
        )
    return column.to_pandas()


def _parquet(rows: pd.DataFrame) -> pa.Buffer:
    fields, arrays = [], []
    for name, column in rows.items():
        metadata = None
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.array.codes.astype(np.int32)
            values = pa.array(column.array.categories.to_numpy(object), pa.string())
            array = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), values)
        elif column.dtype != object:
            array = pa.array(column)
        elif name.endswith(("_micro", "_minor")):
            array = pa.array(list(map(int, column)), pa.decimal128(38))
        else:
            array, metadata = pa.array(list(map(_text, column)), pa.string()), _MIXED
        fields.append(pa.field(name, array.type, metadata=metadata))
        arrays.append(array)
    coded = [field.name for field in fields if pa.types.is_dictionary(field.type)]
    sink = pa.BufferOutputStream()
    table = pa.table(arrays, pa.schema(fields))
    pq.write_table(table, sink, use_dictionary=coded, write_statistics=False)
    return sink.getvalue()


def _text(number: object) -> str | None:
    if isinstance(number, float):
        return f"{float(number)!r}f"
    return None if number is None else str(number)
