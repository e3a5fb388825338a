import shutil
import subprocess

import pandas as pd
import pytest

import tieout
from tests.support.groups import configure_us_and_japan
from tests.support.projects import ACCOUNTS, FIVE_UNITS, PERIOD
from tests.support.report_files import Page

POOLS = {"IT": ("4812600.00", FIVE_UNITS), "HR": ("100.00", {"BU-1": 60, "BU-2": 40, "BU-3": 0})}
LINES = 9
"""Those that are not zero."""
RULES = """skip 1
fields ref,,,,date,,,description,,,,,ours,,,,net
comment1 %ref
account1 %ours
amount1 %net
account2 clearing
"""
VENDOR_COLUMNS = {
    "dynamics365": ("TEXT", "ACCOUNTDISPLAYVALUE", "DEBITAMOUNT", "CREDITAMOUNT"),
    "intacct": ("MEMO", "ACCT_NO", "DEBIT", "CREDIT"),
    "netsuite": ("Memo", "Account", "Debit", "Credit"),
    "quickbooks": ("Description", "Account Name", "Debits", "Credits"),
    "xero": ("Description", "*AccountCode", "*Amount"),
}


@pytest.fixture
def november(books):
    books.month(POOLS).close()
    return books


def exported(books, to="csv", period=PERIOD):
    done = tieout.open(books.root).export(period, to).new
    paths = [books.root / "exports" / each.name for each in done.files]
    frames = [pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths]
    return pd.concat(frames, ignore_index=True)


def imported(books, to, period=PERIOD):
    """A vendor's files, as its ledger would give them back."""
    theirs = VENDOR_COLUMNS[to]
    ours = ["ref", "account", *(["amount"] if len(theirs) == 3 else ["debit", "credit"])]
    return exported(books, to, period)[list(theirs)].set_axis(ours, axis=1)


def matched(books, rows, period=PERIOD, **options):
    rows.to_csv(path := books.root / "gl.csv", index=False)
    return tieout.open(books.root).match(period, path, **options)


def faults(result):
    found = {
        name: getattr(result, name) for name in ("missing", "duplicated", "altered", "unknown")
    }
    return {name: [each.ref for each in items] for name, items in found.items() if items}


@pytest.mark.skipif(not shutil.which("hledger"), reason="hledger is not installed")
def test_through_hledger_and_back_with_a_line_dropped_doubled_and_altered(november):
    def hledger(*words):
        return subprocess.run(
            ["hledger", *words], capture_output=True, text=True, check=True
        ).stdout

    def answer(entries):
        journal.write_text("\n\n".join(entries) + "\n")
        extract.write_text(hledger("-f", journal, "print", "-O", "csv"))
        result = november.run("match", PERIOD, extract, "--format", "json")
        return result.exit_code, november.json("match", PERIOD, extract)

    november.configure('[inputs.general_ledger]\ncolumns = { ref = "posting-comment" }')
    root, sent = november.root, exported(november)
    journal, extract = root / "books.journal", root / "gl.csv"
    (root / "rules").write_text(RULES)
    (file,) = (root / "exports").glob("*.csv")
    entries = hledger("-f", file, "--rules-file", root / "rules", "print").strip().split("\n\n")
    # Each row came in against a clearing account, which the whole journal leaves at zero.
    journal.write_text("\n\n".join(entries) + "\n")
    assert hledger("-f", journal, "balance", "clearing", "-N").strip() == ""
    status, found = answer(entries)
    assert (status, found["matched"]) == (0, LINES)

    dropped, doubled, altered = sent["ref"][[0, 1, 5]]
    of = {ref: next(e for e in entries if f"{ref}\n" in e) for ref in (dropped, doubled, altered)}
    amount = sent["amount"][5]
    spoilt = [each for each in entries if each not in (of[dropped], of[altered])]
    status, found = answer([*spoilt, of[doubled], of[altered].replace(amount, "1.23")])
    assert (status, found["matched"], found["unknown"]) == (1, LINES - 3, [])
    assert [
        [each["ref"] for each in found[name]] for name in ("missing", "duplicated", "altered")
    ] == [
        [dropped],
        [doubled],
        [altered],
    ]


@pytest.mark.parametrize("to", VENDOR_COLUMNS)
def test_a_vendors_split_journals_match_with_their_accounts_as_exported(books, to):
    layout = (
        f'[export.layouts.{to}]\nfile_lines = 4\njournal_lines = 4\naccounts = {{ "6900" = "%s" }}'
    )
    books.month(POOLS).configure(layout % "400").close()
    rows = imported(books, to)
    assert len(rows) > LINES
    books.configure(layout % "500")
    assert (faults(found := matched(books, rows)), found.matched) == ({}, LINES)
    assert len(matched(books, rows.replace({"account": {"400": "6900"}})).altered) == 7


def test_a_reversal_matches_in_the_accounts_of_the_lines_that_it_takes_back(books):
    layout = '[export.layouts.netsuite]\naccounts = { "6900" = "%s" }'
    books.month(POOLS).configure(layout % "400").close()
    november = imported(books, "netsuite")
    books.month(POOLS | {"HR": ("101.00", {"BU-1": 101})}).configure(layout % "500")
    books.close(restate=True, reason="Late invoice", book_in="2026-12")
    both = pd.concat([november, imported(books, "netsuite", "2026-12")])
    assert (faults(found := matched(books, both, "2026-12")), found.matched) == ({}, 5)
    assert faults(matched(books, both)) == {}


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"amount": "60.01", "debit": "60.01"}, "altered"),
        ({"amount": "60.001", "debit": "60.001"}, "altered"),
        ({"amount": "60.01"}, "altered"),
        ({"debit": "60.01"}, "altered"),
        ({"amount": "-60.00", "debit": "", "credit": "60.00"}, "altered"),
        ({"amount": "150.00", "debit": "150.00"}, "altered"),
        ({"amount": "180.00", "debit": "180.00"}, "duplicated"),
        ({"amount": "0", "debit": "0"}, "missing"),
        ({"account": "6901"}, "altered"),
        ({"account": ""}, "altered"),
        ({"currency": "EUR"}, "altered"),
    ],
)
def test_each_kind_of_difference_is_named(november, change, fault):
    rows = exported(november)
    rows.loc[0, list(change)] = list(change.values())
    assert faults(matched(november, rows)) == {fault: [rows["ref"][0]]}


def test_other_peoples_rows_are_passed_over_and_stray_references_are_not(november):
    rows = exported(november)[["ref", "account", "amount"]]
    id = november.entries[0].id
    others = [["Rent", "6100", "n/a"], ["Invoice 202611000123-1", "1", "5"], ["Total", "", "5"]]
    stray = [[f"{id}-999", "6900", "5"], ["from abcdef012345-1.", "6900", "5"]]
    rows["ref"] = "JE 77 / " + rows["ref"].str.upper() + ": imported"
    found = matched(november, pd.concat([rows, pd.DataFrame(others + stray, columns=rows.columns)]))
    assert (found.matched, faults(found)) == (LINES, {"unknown": [f"{id}-999", "abcdef012345-1"]})


def test_an_amount_of_ours_that_cannot_be_read_is_refused_with_its_place(november):
    rows = exported(november)[["ref", "account", "amount"]]
    rows.loc[1, "amount"] = "#REF!"
    with pytest.raises(tieout.Refused, match=r"gl.csv, row 3"):
        matched(november, rows)
    with pytest.raises(tieout.Refused, match="neither `amount`, nor `debit`"):
        matched(november, rows.drop(columns="amount"))


def test_a_pool_that_was_taken_back_before_any_export_need_not_be_there(november):
    november.month(POOLS | {"HR": ("101.00", {"BU-1": 101})}).close(restate=True, reason="Late")
    journal = tieout.read_journal(november.root).assign(amount=lambda j: j["posted_minor"] / 100)
    standing = journal[journal["ref"].isin(tieout.read_journal(november.root, net=True)["ref"])]
    books, columns = tieout.open(november.root), ["ref", "account", "amount"]
    assert books.match(PERIOD, standing[columns]).agrees
    assert len(books.match(PERIOD, journal[~journal["reversal"]][columns]).missing) == 3
    exported(november)
    assert len(books.match(PERIOD, standing[columns]).missing) == 6


def test_one_entitys_books_match_by_themselves(books):
    configure_us_and_japan(books)
    (books.root / "rates.csv").write_text(f"period,from,to,rate\n{PERIOD},USD,JPY,150\n")
    lines = [{"pool": "IT", "entity": name, "unit": "A", "amount": 50.0} for name in ("US", "JP")]
    books.rows(lines, [{"pool": "IT", "total": 100}]).close()
    japan = (everything := exported(books)).query("entity == 'JP'")
    assert (faults(found := matched(books, japan, entity="JP")), found.matched) == ({}, 2)
    assert len(matched(books, japan).missing) == 3
    assert "other entities" not in found.verdict
    assert "3 rows of other entities' lines" in matched(books, everything, entity="JP").verdict
    with pytest.raises(tieout.UsageError, match="unknown entity 'UK'"):
        matched(books, japan, entity="UK")

    # A column that names the books is compared, whoever's lines they are.
    for header in ("entity", "Company"):
        misplaced = japan.drop(columns="entity").assign(**{header: "us"})
        altered = matched(books, misplaced, entity="JP").altered
        assert ["in the books of US" in each.message for each in altered] == [True, True]
    assert len(matched(books, everything.assign(entity="JP"), entity="JP").altered) == 3
    assert len(matched(books, everything.replace({"entity": {"JP": "MX"}})).altered) == 2

    # So is one with the names that a layout gives them.
    with (books.root / "tieout.toml").open("a") as file:
        file.write('[export.layouts.netsuite.entities]\nUS = "Acme Inc"\nJP = "Acme KK"\n')
    for names, wrong in (({"US": "Acme Inc", "JP": "Acme KK"}, 0), ({"JP": "Acme Inc"}, 2)):
        rows = everything.replace({"entity": names}).rename(columns={"entity": "Entity name"})
        assert len(matched(books, rows).altered) == wrong


def test_other_periods_lines_are_counted_and_a_correction_among_them_is_not_claimed(november):
    own = exported(november)
    tieout.open(november.root).reverse(PERIOD, reason="Wrong month", book_in="2026-12")
    both = pd.concat([own, exported(november, period="2026-12")])
    assert "also has" not in matched(november, both).verdict
    early = matched(november, both.assign(date="2026-11-30"))
    assert (early.matched, len(early.altered)) == (LINES, LINES)
    assert "is dated in 2026-11, though it is booked in 2026-12" in early.altered[0].message
    found = matched(november, both.drop(columns="date"))
    assert found.agrees
    assert f"also has {LINES} rows of other periods' lines" in found.verdict
    page = Page(november.root / "reports" / PERIOD / "report.html")
    assert "does not cover what is dated in December 2026" in page.text("verdict")


def test_the_outcome_and_the_files_hash_are_on_the_record_and_in_the_report(november):
    def shown():
        index = Page(november.root / "reports" / "index.html").row("main", "November 2026")
        return index[4:6], Page(november.root / "reports" / PERIOD / "report.html")

    rows = exported(november)
    (digest,) = matched(november, rows[1:]).entry.detail["files"].values()
    cells, page = shown()
    assert cells == ["csv", "Differs"]
    assert digest in page.text("general-ledger")
    assert f"{rows['ref'][0]} (pool HR, BU-1) is booked as USD 60.00" in page.text("general-ledger")
    matched(november, rows)
    assert shown()[0] == ["csv", "Agrees"]
    tieout.open(november.root).reverse(PERIOD, reason="Wrong month")
    assert shown()[0] == ["Due: csv", "Match again"]
    assert tieout.open(november.root).verify().intact


def test_a_frame_goes_on_the_record_with_a_hash_of_its_rows(november):
    rows = exported(november)[["ref", "account", "amount"]]
    huge = rows.assign(amount=["999999999999999.99", *rows["amount"][1:]])
    found = [tieout.open(november.root).match(PERIOD, each) for each in (rows, rows, huge)]

    first, again, other = (
        digest for each in found for digest in each.entry.detail["files"].values()
    )
    assert len(first) == 64 and first == again != other


@pytest.mark.parametrize("whole", [True, False])
def test_a_reversal_is_missing_once_what_it_takes_back_has_gone_out(november, whole):
    rows = exported(november)
    if whole:
        tieout.open(november.root).reverse(PERIOD, reason="Wrong month")
    else:
        november.month({"IT": POOLS["IT"]}).close(restate=True, reason="HR is not charged")

    missing = faults(matched(november, rows))["missing"]
    assert len(missing) == (LINES if whole else 3) and not set(missing) & set(rows["ref"])
    assert len(matched(november, rows[:0]).missing) == LINES + len(missing)
    assert matched(november, pd.concat([rows, exported(november)])).agrees


def test_a_pair_that_an_export_left_out_is_needed_only_if_another_format_had_it(books):
    books.month({"IT": POOLS["IT"], "BIG": (10**11, {"A": 10**11})}).close()
    books.month({"IT": POOLS["IT"]}).close(restate=True, reason="Slip", book_in="2026-12")
    rows = imported(books, "netsuite")
    assert matched(books, rows).agrees and matched(books, rows, "2026-12").agrees

    exported(books)
    assert len(matched(books, rows).missing) == len(matched(books, rows, "2026-12").missing) == 2


def test_the_verdict_says_what_was_compared_and_what_was_not(november):
    rows = exported(november)
    whole = matched(november, rows)
    assert (whole.compared, whole.not_compared) == (
        ["amount", "account", "currency", "period", "unit"],
        [],
    )
    astray = rows[["ref", "account", "debit", "credit"]].assign(Dept="Suspense", When="2026-12-31")
    found = matched(november, astray)
    assert found.agrees and found.not_compared == ["currency", "period", "unit"]
    assert (
        "NOT compared, since the extract does not say: currency, period and unit" in found.verdict
    )
    assert found.entry.detail["not_compared"] == found.not_compared
    assert november.json("match", PERIOD, november.root / "gl.csv")["compared"] == [
        "amount",
        "account",
    ]
    assert matched(november, rows.assign(unit="Suspense")).not_compared == ["unit"]


def test_an_entry_with_no_reference_in_one_of_tieouts_accounts_is_reported(november):
    rows = exported(november)[["ref", "account", "date", "debit", "credit"]]
    others = [
        ["Manual reclass", "6900", "2026-11-12", "75.00", ""],
        ["", "6900", "2026-11-13", "5.00", ""],
        ["Last month's", "6900", "2026-10-12", "9.00", ""],
        ["Total", "6900", "", "4812780.00", ""],
        ["Rent", "6100", "2026-11-12", "40.00", ""],
        ["Slip", "6999", "2026-11-02", "3.00", ""],
        ["Slip undone", "6999", "2026-11-03", "", "3.00"],
    ]
    found = matched(november, pd.concat([rows, pd.DataFrame(others, columns=rows.columns)]))
    (stray,) = found.unreferenced
    assert (found.agrees, found.matched) == (False, LINES)
    assert (stray.account, stray.found, len(stray.rows)) == ("6900", "80", 2)


def test_an_entity_that_begins_like_a_formula_is_matched(books):
    books.configure(
        '[entities]\ndimension = "entity"\ncurrencies = { US = "USD", "=CA" = "USD" }',
        top='dimensions = ["entity"]',
        accounts=ACCOUNTS + 'due_from = "1300"\ndue_to = "2300"',
    )
    lines = [{"pool": "IT", "entity": name, "amount": 1.0} for name in ("US", "=CA")]
    books.rows(lines, [{"pool": "IT", "total": 2, "source_entity": "US"}]).close()
    found = matched(books, exported(books))
    assert found.agrees and "entity" in found.compared
