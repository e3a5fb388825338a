"""Writes what stands posted as parquet files, for DuckDB or a BI tool."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from tieout.dataframes import read_journal
from tieout.explain.by_account import lines_by_account, standing_cells
from tieout.export.export_lines import field_of
from tieout.export.figures import DECIMAL, as_decimals
from tieout.ledger.entries import History
from tieout.ledger.record import checks_of
from tieout.open_project import OpenProject
from tieout.progress import track
from tieout.report.folder import Written, written
from tieout.storage import StoragePath
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.numbers import MICRO
from tieout_transforms.journal.frames import with_plain_text
from tieout_transforms.journal.pool_summary import pool_summary
from tieout_transforms.journal_schema import NATURAL, RECEIVED_BY, dimensions_of
from tieout_transforms.problems import Refused

_OF_POOLS = ["own", "received", "total", "allocated", "plug", "recovery", "rounding_differences"]
_CHECKS = pa.schema(
    dict.fromkeys(["period", "name", "rule", "outcome"], pa.string())
    | {"failures": pa.int64(), "messages": pa.list_(pa.string())}
)


class _Files(NamedTuple):
    journal: Written
    pools: Written
    checks: Written


class TableFiles(_Files):
    """The three files that every project gets, and that it unpacks to."""

    by_account: Written | None = None
    """The final charges by natural account, if any pool is from an extract."""


def write_tables(project: OpenProject, out: StoragePath) -> TableFiles:
    history = project.ledger.history()
    pools, checks, by_account = [], [], []
    for period in track(sorted({each.period for each in history.postings()}), "periods"):
        standing = project.ledger.standing(period, history)
        if (journal := standing.journal()) is None:
            continue
        sums = pool_summary(journal)
        terms = standing.pools.iloc[keys.lookup(sums, standing.pools, ["pool"])]
        about = {name: keys.text(terms, name) for name in ("stack", "posting")}
        pools.append(sums.assign(period=keys.constant(period, len(sums)), **about))
        if (cells := standing_cells(standing, journal)) is not None:
            rows = lines_by_account(journal, cells)
            rows = rows[RECEIVED_BY.of(rows).isna()]
            by_account.append(rows.assign(period=keys.constant(period, len(rows))))
        checks += [
            {"period": period, **{name: getattr(each, name) for name in _CHECKS.names[1:-1]}}
            | {"messages": [problem.message for problem in (*each.problems, *each.acknowledged)]}
            for each in checks_of(standing.records())
        ]
    if not pools:
        raise Refused(
            "Nothing stands posted, so there are no tables to write.", code="nothing_posted"
        )
    lines = read_journal(project.path, net=True)
    if project.ledger.history().postings() != history.postings():
        return write_tables(project, out)  # something was posted meanwhile
    tables = {
        "journal": _journal(lines, history),
        "pools": _pools(keys.concat_frames([each.astype({"pool": "category"}) for each in pools])),
        "checks": pa.Table.from_pylist(checks, _CHECKS),
    }
    if by_account:
        tables["by_account"] = _by_account(keys.concat_frames(by_account))
    else:
        (out / "by_account.parquet").remove()
    for name, table in tables.items():
        # The same head in all shows a reader that they belong together.
        stamped = table.replace_schema_metadata({"tieout_head": history.head})
        pq.write_table(stamped, sink := pa.BufferOutputStream())
        (out / f"{name}.parquet").replace(sink.getvalue().to_pybytes())
    paths = {name: written(out / f"{name}.parquet") for name in tables}
    files = TableFiles(*(paths[name] for name in TableFiles._fields))
    files.by_account = paths.get("by_account")
    return files


def _journal(rows: pd.DataFrame, history: History) -> pa.Table:
    dates = {each.id: each.dated for each in history.postings()}
    posting = pd.Categorical(rows["posting"])
    columns = {field_of(name): _column(rows[name]) for name in rows.columns.drop("reversal")}
    columns["posted"] = as_decimals(rows["posted_minor"].to_numpy(), rows["exponent"].to_numpy())
    columns["date"] = pa.array([dates[each] for each in posting.categories]).take(posting.codes)
    return pa.table(columns)


def _by_account(rows: pd.DataFrame) -> pa.Table:
    own = [name for name in dimensions_of(rows) if name != "period"]
    texts = {field_of(name): name for name in ("period", "pool", *own, "kind", "currency")}
    texts |= {"natural_account": NATURAL}
    plain, exponents = with_plain_text(rows), rows["exponent"].to_numpy(np.int64)
    return pa.table(
        {name: pa.array(plain[column]) for name, column in texts.items()}
        | {"posted": as_decimals(rows["posted_minor"].to_numpy(), exponents)}
    )


def _pools(rows: pd.DataFrame) -> pa.Table:
    rows, exponents = with_plain_text(rows), rows["exponent"].to_numpy(np.int64)
    described = ["period", "pool", "currency", "exponent", "stack", "posting", "lines"]
    minor = {name: rows[f"{name}_minor"].to_numpy() for name in _OF_POOLS}
    for name in ("miss", "adjustment"):
        minor[name] = integers.divide_rounding(rows[f"{name}_micro"].to_numpy(), MICRO)
    return pa.table(
        {name: _column(rows[name]) for name in described}
        | {name: as_decimals(values, exponents) for name, values in minor.items()}
    )


def _column(values: pd.Series) -> pa.Array:
    """Converts a column to Arrow, with a type that does not depend on the size of its figures."""
    if str(values.name).endswith("_micro"):
        wide = pa.decimal128(38)
        return (
            pa.array(values.tolist(), wide)
            if values.dtype == object
            else pa.array(values).cast(wide)
        )
    return pa.array(values, DECIMAL if values.name == "pool_amount" else None)
