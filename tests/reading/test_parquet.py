from datetime import datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.saved_files import LINES, NOVEMBER, cells, clean, read, reader, refusal, save

FRAME = pd.DataFrame(
    {
        "period": ["2026-10", NOVEMBER, NOVEMBER],
        "pool": ["IT", "IT", "R&D / Lab"],
        "unit": [70, 71, 72],
        "amount": [1.5, 1380.25, -17.31],
        "features": [[1], [2], [3]],
    }
)
EXPECTED = [(NOVEMBER, "IT", "71", 1380.25), (NOVEMBER, "R&D / Lab", "72", -17.31)]


def with_duckdb(path, options=""):
    with duckdb.connect() as database:
        database.register("model", pa.Table.from_pandas(FRAME))
        month = "(period || '-01')::date as period"
        query = f"select {month}, pool, unit, amount::decimal(18, 2) as amount"
        database.execute(f"copy ({query} from model) to '{path}' (format parquet{options})")


WRITERS = {
    "pandas": FRAME.to_parquet,
    "pandas categories": FRAME.astype({"period": "category", "unit": "category"}).to_parquet,
    "pandas index": FRAME.set_index(["period", "pool", "unit"]).to_parquet,
    "pandas range index": FRAME.drop(columns="unit")
    .set_index(pd.RangeIndex(70, 73, name="unit"))
    .to_parquet,
    "pandas text amounts": FRAME.astype({"amount": "str", "unit": "float64"}).to_parquet,
    "pandas partitions": lambda path: FRAME.to_parquet(path, partition_cols=["period", "pool"]),
    "a row to a group": lambda path: FRAME.to_parquet(path, row_group_size=1),
    "polars": pl.from_pandas(FRAME).cast({"pool": pl.Categorical}).write_parquet,
    "polars partitions": lambda path: pl.from_pandas(FRAME).write_parquet(
        path, partition_by="period"
    ),
    "duckdb": with_duckdb,
    "duckdb partitions": lambda path: with_duckdb(path, ', partition_by ("period")'),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_each_writers_file_gives_the_same_rows(tmp_path, write):
    write(tmp_path / "a.parquet")
    assert clean(read(tmp_path / "a.parquet"), *LINES) == EXPECTED
    assert reader(tmp_path / "a.parquet").periods() == ["2026-10", NOVEMBER]


def spark_folder(folder):
    for number, unit in enumerate("AB"):
        name = f"part-0000{number}.c000.snappy.parquet"
        save(folder / "period=2026-11" / name, [LINES[1:], ["IT", unit, 5]])
        save(folder / "period=2026-11" / f".{name}.crc", b"crc")
    save(folder / "_SUCCESS", b"")
    return folder


@pytest.mark.parametrize("pattern", ["out", "out/*", "out/**/*.parquet", "out/period={period}"])
def test_a_spark_folder_is_read_without_opening_other_periods(tmp_path, pattern):
    save(spark_folder(tmp_path / "out") / "period=2026-12" / "part-0.parquet", b"PAR1 half")
    table = read(tmp_path / pattern, root=tmp_path)
    assert clean(table, "period", "unit") == [(NOVEMBER, "A"), (NOVEMBER, "B")]
    assert len(table.files) == 2


@pytest.mark.parametrize(
    ("marker", "words"), [("_temporary", "not finished"), ("_delta_log", "Delta")]
)
def test_a_folder_whose_files_are_not_the_table_is_refused(tmp_path, marker, words):
    (spark_folder(tmp_path / "out") / marker).mkdir()
    assert words in refusal(read(tmp_path / "out"))


def test_sparks_timestamps_are_instants(tmp_path):
    berlin_midnight = pa.array([datetime(2026, 10, 31, 23)], pa.timestamp("ns"))
    table = pa.table({"period": berlin_midnight, "pool": ["IT"], "total": [5]})
    with pq.ParquetWriter(
        tmp_path / "p.parquet",
        table.schema,
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"org.apache.spark.version": "3.5.1"})
    table = read(tmp_path / "p.parquet", "pools", timezone="Europe/Berlin")
    assert clean(table, "period") == [NOVEMBER]


def test_other_periods_row_groups_and_other_columns_are_never_decoded(tmp_path):
    path = tmp_path / "a.parquet"
    FRAME.to_parquet(path, row_group_size=1)
    data, metadata = bytearray(path.read_bytes()), pq.read_metadata(path)
    for chunk in (metadata.row_group(0).column(3), metadata.row_group(1).column(4)):
        start = chunk.dictionary_page_offset
        data[start : start + chunk.total_compressed_size] = b"\xff" * chunk.total_compressed_size
    path.write_bytes(data)
    assert clean(read(path), *LINES) == EXPECTED
    assert "not a whole parquet file" in refusal(reader(path).read(["2026-10"]))


def test_rows_keep_their_place_in_the_file_across_row_groups(tmp_path):
    periods = [NOVEMBER, "2026-10", NOVEMBER, NOVEMBER, "2026-10", "2026-10", "2026-10", NOVEMBER]
    frame = pd.DataFrame({"period": periods, "pool": "IT", "unit": list("abcdefgh"), "amount": 1})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=2)
    rows = clean(read(tmp_path / "a.parquet"), "_row", "unit")
    assert rows == [(1, "a"), (3, "c"), (4, "d"), (8, "h")]


@pytest.mark.parametrize(
    ("amounts", "expected"),
    [
        (pa.array([Decimal("1.234"), None], pa.decimal128(38, 18)), [1.234, None]),
        (pa.array([Decimal("1234567890123456.78"), 0]), [Decimal("1234567890123456.78"), 0]),
        (pa.array([2**53 + 1, None]), [Decimal(2**53 + 1), None]),
        (pa.array([5, 6], pa.uint8()), [5, 6]),
        (pa.array([None, None]), [None, None]),
    ],
)
def test_stored_numbers_keep_their_digits(tmp_path, amounts, expected):
    table = pa.table({"period": [NOVEMBER] * 2, "pool": ["A", "B"], "total": amounts})
    pq.write_table(table, tmp_path / "p.parquet")
    assert clean(read(tmp_path / "p.parquet", "pools"), "total") == expected


def test_float32_is_widened_by_its_shortest_decimal_and_marked_by_row(tmp_path):
    FRAME.astype({"amount": np.float32}).to_parquet(tmp_path / "1.parquet")
    FRAME.assign(max=7).to_parquet(tmp_path / "2.parquet")
    table = read(tmp_path / "*.parquet")
    assert clean(table, "amount") == [1380.25, -17.31] * 2
    assert cells(table, "_float32_amount") == [True, True, False, False]
    assert cells(table, "max") == [None, None, 7, 7]
    assert table.rows["unit"].dtype == table.rows["_source"].dtype.name == "category"


def test_damaged_text_is_refused(tmp_path):
    path = tmp_path / "a.parquet"
    FRAME.to_parquet(path, compression=None, write_statistics=False)
    path.write_bytes(path.read_bytes().replace(b"Lab", b"L\xfbb"))
    assert "not a whole parquet file" in refusal(read(path))


def test_a_column_of_lists_is_refused(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    table = read(tmp_path / "a.parquet", columns={"amount": "features"})
    assert "not single values" in table.problems[0].message


@pytest.mark.parametrize(
    ("path", "is_refused"),
    [
        ("job/*/*.parquet", True),
        ("job/**/*.parquet", True),
        ("job/day=1/*.parquet", False),
        ("job/day=1/part-0.parquet", False),
    ],
)
def test_a_pattern_notices_an_unfinished_job_in_the_folders_that_it_searches(
    books, path, is_refused
):
    books.configure().month({"IT": (100, {"A": 100})})
    (books.root / "job" / "_temporary").mkdir(parents=True)
    (books.root / "job" / "day=1").mkdir()
    next(books.root.glob("allocations/*")).rename(books.root / "job/day=1/part-0.parquet")
    file = books.root / "tieout.toml"
    file.write_text(file.read_text().replace("allocations/*.parquet", path))
    assert [each.code for each in books.preview().problems] == ["file_unfinished"] * is_refused
