"""A reversal goes out with what its original went out with, whatever has changed since."""

import shutil
from pathlib import Path

import pytest

from tests.support.exported import export, posted, restated, rows_of, totals, visible
from tests.support.projects import PERIOD, ROOT, ScratchProject
from tieout.export.due import due
from tieout_transforms.problems import Refused

TRACKED = (
    '[export.layouts.xero]\ncolumns = { TrackingName1 = "Unit", TrackingOption1 = "{unit}" }\n'
)
RENAMED = TRACKED.replace("{unit}", "{centre}")


def renamed(books, tables=RENAMED, close=True, **options):
    """Calls the dimension `centre`, and restates November under that name."""
    books.configure(tables, top='dimensions = ["centre"]')
    lines = [{"pool": "IT", "centre": c, "amount": a} for c, a in (("A", 70.0), ("B", 30.0))]
    books.rows(lines, [{"pool": "IT", "total": 100}])
    if close:
        assert books.close(restate=True, reason="Renamed", **options).status == "posted"


def net(paths, *headers):
    return totals((tuple(row.get(h) for h in headers), row["*Amount"]) for row in rows_of(*paths))


def test_after_a_dimension_is_renamed(november):
    paths = export(november.configure(TRACKED), "xero")
    renamed(november)
    paths += export(november, "xero")

    assert net(paths, "TrackingOption1") == {("A",): 70, ("B",): 30, ("",): -100}
    assert len({row["*Narration"] for row in rows_of(*paths)}) == 3


def test_a_layout_that_does_not_follow_the_rename_is_refused(november):
    export(november.configure(TRACKED), "xero")
    renamed(november, TRACKED)
    with pytest.raises(Refused, match=r"\(pool IT, A\) has no 'unit' to fill {unit} with"):
        export(november, "xero")
    assert len(visible(november)) == 1


def test_a_posting_from_before_the_rename_needs_the_former_name(november):
    renamed(november, close=False)
    with pytest.raises(Refused, match=r"has no 'centre' .* its old one in `formerly`"):
        export(november, "xero")

    paths = export(november.configure(RENAMED + 'formerly = { centre = "unit" }'), "xero")
    assert net(paths, "TrackingOption1") == {("A",): 60, ("B",): 40, ("",): -100}
    renamed(november)
    paths += export(november, "xero")
    assert net(paths, "TrackingOption1") == {("A",): 70, ("B",): 30, ("",): -100}


@pytest.mark.parametrize(
    ("before", "after", "header", "cell"),
    [
        ("accounts = { 6900 = 400 }", "accounts = { 6900 = 500 }", "*AccountCode", "500"),
        ("accounts = { 6900 = 400 }", "", "*AccountCode", "6900"),
        ("", 'columns = { "*TaxRate" = "No VAT" }', "*TaxRate", "No VAT"),
        ("", 'columns = { Site = "{pool}" }', "Site", "IT"),
        ('columns = { Old = "{pool}" }', 'columns = { New = "{pool}" }', "New", "IT"),
        ('columns = { Site = "{unit}" }', 'columns = { Site = "{pool}" }', "Site", "IT"),
    ],
)
def test_after_the_layout_is_changed(november, before, after, header, cell):
    first = export(november.configure(f"[export.layouts.xero]\n{before}"), "xero")
    restated(november.configure(f"[export.layouts.xero]\n{after}"))
    reversal, new = export(november, "xero")

    coding = ["*AccountCode", "*TaxRate", "Site", "Old", "New"]
    rows = rows_of(*first, reversal)
    assert totals((tuple(r.get(h) or "" for h in coding), r["*Amount"]) for r in rows) == {}
    assert rows_of(new)[0][header] == cell


def test_a_reversal_is_dated_and_described_as_today(november):
    export(november, "xero")
    changes = 'date_format = "yyyy-mm-dd"\ncolumns = { Description = "{ref}", Day = "{date}" }'
    entry = restated(november.configure(f"[export.layouts.xero]\n{changes}"))
    (path,) = export(november, "xero")
    row = rows_of(path)[0]
    assert (row["Description"], row["*Date"], row["Day"]) == (f"{entry.id}-1", *["2026-11-30"] * 2)


def test_one_reversal_of_pools_that_went_out_differently(books):
    pools, paths = {}, []
    for pool in ("HR", "IT"):
        pools[pool] = 5, {"A": 5}
        books.month({}).configure(f'[export.layouts.xero.accounts]\n"69*" = "{pool}"\n6999 = 1')
        posted(books, pools)
        paths += export(books, "xero")
    books.configure().reverse(PERIOD, "Wrong month")

    assert net(paths, "*AccountCode") == {("HR",): 5, ("IT",): 5, ("1",): -10}
    assert net(paths + export(books, "xero"), "*AccountCode") == {}


def test_a_tighter_limit_does_not_stop_a_repeat_or_a_reversal(november):
    paths = export(november, "xero")
    november.configure('[export.layouts.xero.max_length]\n"*AccountCode" = 3')
    assert export(november, "xero", again=True) == paths
    with pytest.raises(Refused, match="holds 3 characters"):
        export(november, "xero", replace=True)
    november.reverse(PERIOD, "Wrong month")
    assert net(paths + export(november, "xero"), "*AccountCode") == {}


def test_again_repeats_what_went_and_replace_starts_afresh(november):
    (first,) = export(november, "xero")
    november.configure("[export.layouts.xero.accounts]\n6900 = 400")
    again = november.json("export", PERIOD, "--to", "xero", "--again")
    assert Path(again["files"][0]["file"]).read_bytes() == first.read_bytes()
    assert "--replace" in again["warnings"][0]["message"]

    paths = export(november, "xero", out="new", replace=True)
    assert net(paths, "*AccountCode") == {("400",): 100, ("6999",): -100}
    november.configure().reverse(PERIOD, "Wrong month", "2026-12")
    assert net(paths + export(november, "xero", "2026-12"), "*AccountCode") == {}

    result = november.run("export", PERIOD, "--to", "xero", "--replace")
    assert "`tieout export 2026-12 --to xero --replace`" in result.stderr


@pytest.fixture
def upgraded(tmp_path):
    """Exported by the version that wrote ledger format 1: November to xero and dynamics365, by
    unit and in two currencies. To quickbooks went only a correction, without its original."""
    return ScratchProject(
        shutil.copytree(ROOT / "tests" / "export" / "format-1", tmp_path / "upgraded")
    )


def test_what_went_out_in_format_1_still_counts(upgraded):
    project = upgraded.project
    owed = [(each.format, each.booked_in) for each in due(project, project.ledger.history())]
    assert owed == [("dynamics365", "2026-12"), ("quickbooks", PERIOD), ("xero", "2026-12")]
    assert export(upgraded, "xero") == export(upgraded, "xero", currency="EUR") == []


def test_a_reversal_follows_an_export_of_format_1(upgraded):
    dynamics = '[export.layouts.dynamics365.columns]\nACCOUNTDISPLAYVALUE = "{account}-{centre}"'
    renamed(upgraded, f"{RENAMED}accounts = {{ 6900 = 400 }}\n{dynamics}", book_in="2026-12")
    old = sorted((upgraded.root / "exports").iterdir())

    paths = [path for path in old if "xero" in path.name] + export(upgraded, "xero", "2026-12")
    paths += export(upgraded, "xero", "2026-12", currency="EUR")
    assert net(paths, "*AccountCode", "TrackingOption1") == {
        ("400", "A"): 70,
        ("400", "B"): 30,
        ("6999", ""): -100,
    }


def test_dynamics_follows_an_export_of_format_1(upgraded):
    new = export(upgraded, "dynamics365", "2026-12")
    rows = rows_of(*(upgraded.root / "exports").glob("*dynamics*"), *new)
    debits = totals((row["ACCOUNTDISPLAYVALUE"], row["DEBITAMOUNT"] or 0) for row in rows)
    credits = totals((row["ACCOUNTDISPLAYVALUE"], row["CREDITAMOUNT"] or 0) for row in rows)

    assert debits["6900-B"] - credits["6900-B"] == 41
    assert len({row["DESCRIPTION"] for row in rows_of(*new)}) == 1


def test_settings_that_format_1_did_not_record_are_never_guessed(upgraded):
    changed = TRACKED.replace("{unit}", "{pool}")
    with pytest.raises(Refused, match=r"did not record them.* --to xero --again"):
        export(upgraded.configure(changed), "xero", "2026-12")

    upgraded.configure(TRACKED + 'date_format = "dd/mm/yy"')
    assert "were not recorded" in upgraded.run("export", PERIOD, "--to", "xero", "--again").stderr
    reversal, _ = export(upgraded.configure(changed), "xero", "2026-12")
    assert net([reversal], "TrackingOption1") == {("A",): -60, ("B",): -40, ("",): 100}


def test_an_original_follows_the_reversal_that_went_before_it_in_format_1(upgraded):
    upgraded.configure("[export.layouts.quickbooks.accounts]\n6900 = 400")
    rows = rows_of(*export(upgraded, "quickbooks"))
    assert {row["Account Name"] for row in rows} == {"6900", "6999"}


def test_an_unreadable_folder_of_format_1_holds_up_nothing(upgraded):
    shutil.rmtree(upgraded.root / "exports")
    (upgraded.root / "exports").symlink_to("exports")
    assert export(upgraded, "xero", "2026-12")
