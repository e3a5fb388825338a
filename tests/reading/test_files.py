"""Which files are read, for which period, and what a reader remembers of them."""

import hashlib
import os
import pickle
import subprocess
import sys
import time

import pandas as pd
import pytest
from pydantic import ValidationError

from tests.support.projects import ACCOUNTS
from tests.support.saved_files import (
    FORMATS,
    LINES,
    NOVEMBER,
    TOTALS,
    clean,
    read,
    reader,
    refusal,
    save,
)
from tieout.project.input_options import InputOptions
from tieout_transforms.problems import UsageError

TWO_MONTHS = [TOTALS, ["2026-10", "IT", "tbd"], [NOVEMBER, "IT", "5"]]
UNDATED = [["pool", "total"], ["IT", 5]]


@pytest.mark.parametrize("suffix", FORMATS)
def test_another_periods_fault_is_not_this_ones(tmp_path, suffix):
    pools = reader(save(tmp_path / f"p.{suffix}", TWO_MONTHS), "pools")
    assert clean(pools.read([NOVEMBER]), "total") == [5]
    assert "tbd" in refusal(pools.read(["2026-10", NOVEMBER]))
    assert pools.periods() == ["2026-10", NOVEMBER]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_period_without_rows_is_empty_and_awaited(tmp_path, suffix):
    pools = reader(save(tmp_path / f"p.{suffix}", TWO_MONTHS), "pools")
    table = pools.read(["2026-12"])
    assert (clean(table, *TOTALS), table.files) == ([], {})
    assert pools.missing("2026-12") == f"p.{suffix} has no rows for 2026-12."
    assert pools.missing("2026-10") is None


@pytest.mark.parametrize("name", ["p.csv", "*.parquet", "{period}.xlsx", "folder"])
def test_no_file_is_a_problem_with_the_columns_still_there(tmp_path, name):
    (tmp_path / "folder").mkdir()
    pools = reader(tmp_path / name, "pools")
    table = pools.read([NOVEMBER])
    assert refusal(table).startswith(name.format(period=NOVEMBER))
    assert list(table.rows) == [*TOTALS, "_source", "_row"]
    assert (pools.missing(NOVEMBER), pools.periods()) == (refusal(table), [])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_a_file_cut_off_anywhere_is_refused_and_awaited(tmp_path, suffix):
    whole = save(tmp_path / f"1.{suffix}", TWO_MONTHS).read_bytes()
    pools = reader(tmp_path / f"*.{suffix}", "pools")
    for size in [0, 3, len(whole) // 2, len(whole) - 1]:
        save(tmp_path / f"2.{suffix}", whole[:size])
        assert refusal(pools.read([NOVEMBER])).startswith(f"2.{suffix} is ")
        assert pools.missing(NOVEMBER).startswith(f"2.{suffix} is ")
        assert pools.periods() == ["2026-10", NOVEMBER]


@pytest.mark.parametrize("pattern", ["in [2026]", "in [2026]/*.xlsx", "in [[]2026]/*"])
def test_lock_files_and_other_clutter_are_passed_over(tmp_path, pattern):
    folder = tmp_path / "in [2026]"
    save(folder / "p.xlsx", TWO_MONTHS).rename(folder / "p.XLSX")
    for name in ["~$p.xlsx", "._p.xlsx", "README.txt", "notes.md", ".old/p.csv"]:
        save(folder / name, "clutter")
    table = read(tmp_path / pattern, "pools", root=tmp_path)
    assert clean(table, "_source") == ["in [2026]/p.XLSX"]


def test_a_table_in_a_format_that_is_not_read_is_not_passed_over(tmp_path):
    save(tmp_path / "in" / "1.csv", TWO_MONTHS)
    save(tmp_path / "in" / "2.xls", "rows")
    assert "2.xls is not a kind of file" in refusal(read(tmp_path / "in", "pools"))


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs permissions to apply")
def test_a_folder_that_may_not_be_listed_is_not_passed_over(tmp_path):
    locked = save(tmp_path / "in" / "period=2026-11" / "p.csv", UNDATED).parent
    locked.chmod(0)
    try:
        assert "cannot be listed" in refusal(read(tmp_path / "in", "pools"))
    finally:
        locked.chmod(0o700)


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_one_month_file_is_never_taken_for_another_month(tmp_path, suffix):
    path = save(tmp_path / f"p.{suffix}", UNDATED)
    assert "{period} in its path" in refusal(read(path, "pools"))
    pools = reader(path, "pools", period=NOVEMBER)
    assert clean(pools.read([NOVEMBER]), *TOTALS) == [(NOVEMBER, "IT", 5)]
    assert clean(pools.read(["2026-12"]), "total") == []
    assert "it is for 2026-11" in pools.missing("2026-12")


@pytest.mark.parametrize("template", ["tb {period}.csv", "{year}/tb{month}.csv", "{year}{month}/*"])
def test_the_path_names_each_files_month(tmp_path, template):
    for year, month in [("2025", "12"), ("2026", "11")]:
        name = template.format(period=f"{year}-{month}", year=year, month=month)
        save(tmp_path / name.replace("*", "tb.csv"), f"pool,total\nIT,{month}\n")
    pools = reader(tmp_path / template, "pools", root=tmp_path)
    assert pools.periods() == ["2025-12", NOVEMBER]
    table = pools.read(["2025-12", "2026-01", NOVEMBER])
    assert clean(table, "period", "total") == [("2025-12", 12), (NOVEMBER, 11)]


@pytest.mark.parametrize("suffix", FORMATS)
def test_last_months_file_under_this_months_name_is_refused(tmp_path, suffix):
    save(tmp_path / f"2026-11.{suffix}", [TOTALS, ["2026-10", "IT", 5]])
    assert "but the file is for 2026-11" in refusal(
        read(tmp_path / f"{{period}}.{suffix}", "pools")
    )


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_change_is_noticed_even_at_the_same_size_and_time(tmp_path, suffix):
    path = tmp_path / f"p.{suffix}"
    pools = reader(path, "pools")
    for total in (5, 6):
        os.utime(save(path, [TOTALS, [NOVEMBER, "IT", total]]), (0, 0))
        table = pools.read([NOVEMBER])
        assert clean(table, "total") == [total]
        assert table.files == {path.name: hashlib.sha256(path.read_bytes()).hexdigest()}


def test_a_change_is_noticed_in_files_that_had_long_been_still(tmp_path):
    paths = [save(tmp_path / f"p.{suffix}", [TOTALS, [NOVEMBER, "IT", 5]]) for suffix in FORMATS]
    time.sleep(2.05)  # the age at which a file's timestamps are trusted
    pools = reader(tmp_path / "p.*", "pools")
    assert clean(pools.read([NOVEMBER]), "total") == [5, 5, 5]
    for path in paths:
        save(path, [TOTALS, [NOVEMBER, "IT", 6]])
    assert clean(pools.read([NOVEMBER]), "total") == [6, 6, 6]


def parses(work):
    """How many times `work` parses a file."""
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append((event, frame.f_code.co_name)))
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls.count(("call", "typed_rows"))


def test_a_shared_file_is_parsed_once_even_across_a_pickle(tmp_path):
    pools = reader(save(tmp_path / "p.csv", TWO_MONTHS), "pools")
    assert parses(lambda: [pools.periods(), pools.read(["2026-10"]), pools.read([NOVEMBER])]) == 1
    copy = pickle.loads(pickle.dumps(pools))
    assert parses(lambda: copy.read([NOVEMBER])) == 0
    assert clean(copy.read([NOVEMBER]), "total") == [5]


def test_changing_a_table_does_not_change_the_next(tmp_path):
    pools = reader(save(tmp_path / "p.csv", UNDATED), "pools", period=NOVEMBER)
    first = pools.read([NOVEMBER])
    first.rows.loc[0, "total"] = 99
    assert clean(pools.read([NOVEMBER]), "total") == [5]


@pytest.mark.parametrize(("suffix", "most_bytes"), [("parquet", 10_000), ("csv", 600_000)])
def test_a_backfill_does_not_keep_each_months_rows(tmp_path, suffix, most_bytes):
    months = ["2026-09", "2026-10", NOVEMBER]
    for month in months:
        frame = pd.DataFrame({"period": month, "pool": "IT", "unit": range(12_000), "amount": 1.5})
        getattr(frame, f"to_{suffix}")(tmp_path / f"{month}.{suffix}")
    allocations = reader(tmp_path / f"*.{suffix}")
    assert [len(allocations.read([month]).rows) for month in months] == [12_000] * 3
    assert len(pickle.dumps(allocations)) < most_bytes


@pytest.mark.parametrize("suffix", FORMATS)
def test_the_row_limit_counts_one_period_over_all_files(tmp_path, suffix):
    for name in "12":
        save(tmp_path / f"{name}.{suffix}", TWO_MONTHS)
    assert clean(read(tmp_path / "*", "pools", max_rows=2), "total") == [5, 5]
    assert "2026-11 to 2 rows" in refusal(read(tmp_path / "*", "pools", max_rows=1))


def test_openpyxl_is_imported_only_for_a_workbook(tmp_path):
    save(tmp_path / "a.csv", [LINES, [NOVEMBER, "IT", "A", 5]])
    save(tmp_path / "tieout.toml", f'currency = "USD"\n[inputs]\nallocations = "a.csv"\n{ACCOUNTS}')
    program = (
        "import sys, tieout; reader = tieout.open(sys.argv[1]).project.readers['allocations'];"
        "print(len(reader.read(['2026-11']).rows), 'openpyxl' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).split() == [
        b"1",
        b"False",
    ]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"encoding": "ansi-ish"}, "not an encoding"),
        ({"period": "Nov"}, "not a period"),
        ({"path": "{month}.csv"}, "together"),
        ({"path": "p.csv", "query": "select 1"}, "either `path`, or `url` and `query`"),
        ({"path": "{period}.csv", "period": NOVEMBER}, "already names"),
        ({"columns": {"debit": "Dr"}}, "both"),
        ({"columns": {"debit": "Dr", "credit": "Cr", "total": "Net"}}, "either"),
        ({"columns": {"debit": "Dr", "credit": "Cr", "side": "S"}}, "either `side`"),
        ({"columns": {"pool": 1, "total": 1}}, "same position"),
        ({"columns": {"pool": 0}}, "greater than or equal to 1"),
        ({"scale": 500}, "power of ten"),
        ({"ignore_accounts": "1*"}, "needs `accounts`"),
        ({"shet": "Nov"}, "shet"),
    ],
)
def test_settings_that_cannot_be_right(settings, words):
    with pytest.raises(ValidationError, match=words):
        InputOptions.model_validate({"path": "p.csv", **settings})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"columns": {"Cost": "amount"}}, "our name first"),
        ({"reverse_sign": True}, "for the pools' totals"),
        ({"name": "units", "scale": 1000}, "no amounts"),
        ({"name": "pools", "figures": "year_to_date"}, "year_starts = 1"),
    ],
)
def test_settings_that_do_not_fit_the_input(tmp_path, settings, words):
    with pytest.raises(UsageError, match=words):
        reader(tmp_path / "a.csv", **settings)


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_older_file_that_lacks_a_column_stops_only_its_own_period(tmp_path, suffix):
    save(tmp_path / f"model/old.{suffix}", [["period", "pool", "amount"], ["2026-10", "IT", 1]])
    save(tmp_path / f"model/new.{suffix}", [LINES, [NOVEMBER, "IT", "a", 1]])
    model = reader(tmp_path / "model")
    assert (len(model.read([NOVEMBER]).rows), model.read([NOVEMBER]).problems) == (1, ())
    assert "unit" in model.read(["2026-10"]).problems[0].message
