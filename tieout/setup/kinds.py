"""Works out what a file is, from its headers and its cells."""

import re
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from tieout.reading.cells.currencies import is_plain_currency
from tieout.reading.errors import UnreadableFile
from tieout.reading.text import as_setting, quoted
from tieout.setup import header_words as words
from tieout.setup.marks import Mark
from tieout.setup.months import month_columns
from tieout.setup.questions import Ask, Question, choice
from tieout.setup.samples import sample
from tieout.setup.sheets import Column, Sheet, sheet_of
from tieout_transforms.problems import UsageError, join_names


class Kind(StrEnum):
    """What a file is. Each value is also the name of its folder in the project."""

    LEDGER = "accounts"
    BILL = "bill"
    TOTALS = "totals"
    DRIVER = "driver"
    MODEL = "allocations"
    RATES = "rates"


DESCRIPTIONS = {
    Kind.LEDGER: "a trial balance, a profit and loss or a list of entries",
    Kind.BILL: "a cloud bill",
    Kind.TOTALS: "a total for each pool of cost",
    Kind.DRIVER: "a driver to share costs by, such as a headcount or a staff list",
    Kind.MODEL: "a model's allocations",
    Kind.RATES: "exchange rates",
}


def kind_and_path(given: str) -> tuple[Kind | None, Path]:
    """Returns a file as the command names it. Its kind may come first, as in `driver=areas.csv`."""
    prefix, _, rest = given.partition("=")
    if rest and prefix in list(Kind) and not Path(given).exists():
        return Kind(prefix), Path(rest).expanduser()
    return None, Path(given)


def identified(given: str, ask: Ask) -> tuple[Kind, Sheet]:
    """Returns what a file is, and its table."""
    stated, path = kind_and_path(given)
    sheet = _chosen_sheet(path, stated, ask)
    headers = join_names([quoted(each.name) for each in sheet.columns], 12)
    about = f"The columns of {path} do not show what it is. It has {headers}."
    options = [(text, kind) for kind, text in DESCRIPTIONS.items()]
    if kind := stated or kind_of(sheet) or choice(ask, Question("kind", "It is", about), options):
        return kind, sheet
    raise UsageError(
        f"{about} Put its kind before it, as in --from driver={path}. The kinds are "
        f"{join_names(list(Kind))}."
    )


def kind_of(sheet: Sheet) -> Kind | None:
    """Returns what a sheet is, or None if it could be several things."""
    figures, units = sheet.figures, sheet.called(*words.UNIT)
    has_accounts = sheet.called(*words.ACCOUNT_CODE[:2], *words.ACCOUNT_NAME)
    has_sides = sheet.called(f".*{words.DEBIT}.*", f".*{words.CREDIT}.*", among=figures)
    if sheet.called(words.BILL):
        return Kind.BILL
    if pools := sheet.called(*words.POOL):
        lines = units or [c for c in sheet.texts if c not in pools and not c.has_currencies]
        if units or not lines:
            return Kind.MODEL if units else Kind.TOTALS
        return Kind.TOTALS if len(pools[0].values) == len(pools[0].cells) else None
    if has_sides or (has_accounts and sheet.called(words.MONEY, among=figures)):
        return Kind.LEDGER
    has_currencies = any(each.has_currencies for each in sheet.columns)
    if not units and (
        (has_currencies and sheet.called(words.RATE, among=figures))
        or (sheet.dates and currency_headers(sheet))
    ):
        return Kind.RATES
    if has_accounts and figures:
        return Kind.LEDGER
    if sheet.called(words.STAFF, among=figures) or (units and sheet.called(words.PERSON)):
        return Kind.DRIVER
    if units and not sheet.called(words.MONEY.replace("|value", ""), among=figures):
        return Kind.DRIVER
    is_statement = re.search(r"(?i)trial balance|profit|income statement", " ".join(sheet.titles))
    return Kind.LEDGER if is_statement and (figures or month_columns(sheet.columns)) else None


def currency_headers(sheet: Sheet) -> dict[str, list[Column]]:
    """Returns the columns of figures that are named for a currency, by their header with `{}` in
    its place.

    Only the commonest such header is given, as "EUR/{}" is beside "{}/USD".
    """
    found: dict[str, list[Column]] = {}
    for column in sheet.figures:
        text = column.header
        for code in re.finditer(r"(?=([A-Za-z]{3}))", text):
            before, after = text[: code.start()], text[code.end(1) :]
            rest = re.sub(r"\W|_", "", before + after)
            if is_plain_currency(code[1]) and (not rest or is_plain_currency(rest)):
                found.setdefault(f"{before}{{}}{after}", []).append(column)
    return dict(sorted(found.items(), key=lambda each: len(each[1]))[-1:])


def _chosen_sheet(path: Path, stated: Kind | None, ask: Ask) -> Sheet:
    samples, settings = sample(path, ask)
    found = (sheet_of(path, name, rows, settings) for name, rows in samples.items())
    tables = [sheet for sheet in found if sheet and len(sheet.columns) > 1]
    if not tables:
        raise UnreadableFile(f"{path} holds no table of two columns or more. Export it again.")
    if len(samples) == 1:
        return tables[0]
    fitting = [each for each in tables if (kind := kind_of(each)) and stated in (None, kind)]
    likely = fitting or tables
    chosen: Sheet | None = likely[0]
    if len([each for each in tables if each.figures or each in fitting]) > 1 or not fitting:
        question = Question("sheet", "Which sheet is to be read?", f"{path} has several sheets.")
        chosen = choice(ask, question, [(quoted(each.name), each) for each in tables])
    names = " or ".join(as_setting(each.name) for each in tables)
    mark = Mark(f"the sheet to read: {names}", {"sheet": likely[0].name})
    sheet = chosen or likely[0]
    return replace(sheet, settings={"sheet": chosen.name if chosen else mark} | sheet.settings)
