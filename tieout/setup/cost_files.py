"""Works out how to read the file that has the costs: a ledger's extract, a cloud bill or the pools'
totals."""

from collections.abc import Sequence

from tieout.reading.cells.currencies import currencies_named
from tieout.reading.cells.dates import days_in, is_day
from tieout.reading.tables.total_labels import reads_as_total
from tieout.reading.text import as_setting
from tieout.setup import header_words as words
from tieout.setup.amounts import choose_amounts
from tieout.setup.input_draft import (
    InputDraft,
    choose_column,
    choose_period_column,
    choose_rows,
    ignore_namesakes,
    require_keys_in_rows,
)
from tieout.setup.marks import Mark, Settings, add_question
from tieout.setup.questions import Ask, Question, choice
from tieout.setup.sheets import ANY_FILE, Column, Sheet, is_figure


def configure_ledger_extract(input_draft: InputDraft, ask: Ask) -> None:
    sheet = input_draft.sheet
    require_keys_in_rows(input_draft, "account", words.ACCOUNT_CODE)
    choose_period_column(input_draft, sheet.dates, ask)
    dates = input_draft.column("period")
    has_entries = dates is not None and _has_several_days_a_month(dates)
    _choose_account(input_draft, ask)
    not_amounts = sheet.called(*words.ACCOUNT_CODE, *words.UNIT[:2])
    candidates = [
        each
        for each in input_draft.unread
        if each in sheet.figures or (each.header and not each.values)
        if each not in not_amounts or each.is_called(words.MONEY)
    ]
    # Among entries, a balance is a running one.
    moved = [each for each in candidates if not each.is_called(".*(balance|saldo|solde).*")]
    choose_amounts(
        input_draft, moved if has_entries and any(c.values for c in moved) else candidates, ask
    )
    _read_further_columns(input_draft, ask)
    input_draft.what = "a list of entries" if has_entries else "a trial balance"
    if "{period}" in str(input_draft.columns):
        input_draft.what = "accounts with amounts for each month"
    input_draft.add(figures="movement" if has_entries else _ask_figures(input_draft, ask))


def configure_bill(input_draft: InputDraft, ask: Ask) -> None:
    sheet = input_draft.sheet
    texts = [each for each in sheet.texts if not each.has_currencies]
    if services := sheet.called(*words.SERVICE)[:1] or texts:
        prompt = f"Which column of {input_draft.file} names the service?"
        choose_column(input_draft, "account", prompt, services, ask)
    else:
        input_draft.add(constants={"account": "All services"})
    costs = [c for c in sheet.figures if c.is_called(words.COST) and not c.is_called(words.PRICE)]
    choose_amounts(input_draft, costs or sheet.figures, ask)
    choose_period_column(input_draft, sheet.dates, ask)
    _read_further_columns(input_draft, ask)
    input_draft.what = "a cloud bill"
    input_draft.add(figures="movement", round_totals=True)


def configure_totals(input_draft: InputDraft, ask: Ask) -> None:
    sheet = input_draft.sheet
    pools = sheet.called(*words.POOL) or sheet.texts
    choose_column(
        input_draft, "pool", f"Which column of {input_draft.file} names the pool?", pools, ask
    )
    read_by_name = sheet.called("min|max|account")
    choose_amounts(
        input_draft,
        [c for c in input_draft.unread if c in sheet.figures and c not in read_by_name],
        ask,
    )
    choose_period_column(input_draft, sheet.dates, ask)
    _read_further_columns(input_draft, ask)
    input_draft.what = "the pools' totals"


def _choose_account(input_draft: InputDraft, ask: Ask) -> None:
    """Reads the accounts by their codes, or by their names if some balance has no code."""
    sheet, dates = input_draft.sheet, input_draft.column("period")
    undated = [each for each in sheet.columns if not each.has_dates]
    codes = sheet.called(*words.ACCOUNT_CODE, among=undated)
    names = sheet.called(*words.ACCOUNT_NAME, among=undated)
    unheaded = [each for each in sheet.texts[:1] if not each.header]
    described = sheet.called(*words.DESCRIPTION, among=sheet.texts)
    # Nobody chooses pools by a system's own ids, so a code comes before them.
    codes.sort(key=lambda each: each.has_uuids)
    if not (codes or names or unheaded) and dates and _has_headings(dates, sheet):
        input_draft.read("account", dates)
        return
    known = [*codes, *names] or unheaded
    # Beside dates, a description is an entry's, unless it is always the same for an account.
    if dates:
        described = [c for c in described if known and _goes_with(c, known[0])]
    spare = described if known else []
    complete = [each for each in [*known, *spare] if not _lacking(each, sheet)]
    others = [each for each in undated if each.values and each not in sheet.figures]
    prompt = f"Which column of {input_draft.file} has the accounts?"
    choose_column(input_draft, "account", prompt, (complete or known)[:1] or others or undated, ask)
    account = input_draft.column("account")
    beside = [c for c in [*codes, *names, *described] if c is not account and not c.has_uuids]
    input_draft.account_names = next((c for c in beside if c.has_text), None)
    if account and dates and (heading := _above_entries(account, dates, sheet)):
        input_draft.add(fill_down=[heading])


def _goes_with(names: Column, codes: Column) -> bool:
    """Returns whether some codes come several times, and each has one name that no other code
    has."""
    pairs = [(code, name) for code, name in zip(codes.cells, names.cells, strict=True) if code]
    sizes = {len(set(pairs)), len(dict(pairs)), len({name for _, name in pairs})}
    return len(sizes) == 1 and len(pairs) > sizes.pop()


def _lacking(column: Column, sheet: Sheet) -> int:
    """Returns how many rows have a figure and some words, are no total, and are empty in this
    column."""
    texts, figures = sheet.texts, [each for each in sheet.figures if each is not column]
    return sum(
        any(is_figure(each.cells[row]) for each in figures)
        and any(each.cells[row] for each in [*texts, *sheet.dates])
        and not any(reads_as_total(each.cells[row]) for each in texts)
        for row, cell in enumerate(column.cells)
        if not cell
    )


def _above_entries(accounts: Column, dates: Column, sheet: Sheet) -> str | None:
    """Returns `account` or `period` if a report prints it once, on a row above its entries."""
    days = {cell for cell in dates.values if days_in(cell, ANY_FILE)}
    rows = list(zip(accounts.cells, dates.cells, strict=True))
    if not days or any(account and day in days for account, day in rows):
        return None
    amounts = [each for each in sheet.figures if each is not accounts and each.header]
    dated = (row for row, (_, day) in enumerate(rows) if day in days)
    has_amounts = any(is_figure(each.cells[row]) for row in dated for each in amounts)
    return "account" if has_amounts else "period"


def _has_headings(column: Column, sheet: Sheet) -> bool:
    """Returns whether a column has words that stand alone on their row, as an account over its
    entries."""
    others = [each for each in sheet.columns if each is not column]
    return any(
        cell and not days_in(cell, ANY_FILE) and not any(each.cells[row] for each in others)
        for row, cell in enumerate(column.cells[:-1])
    )


def _has_several_days_a_month(dates: Column) -> bool:
    days = [days_in(cell, ANY_FILE) for cell in dates.values[:400] if is_day(cell, ANY_FILE)]
    # Under any order that fits them all, since 01/10 and 01/11 may be two months.
    orders = set.intersection(*map(set, days)) if days else set()
    return bool(orders) and all(
        len({each[order] for each in days}) > len({each[order].replace(day=1) for each in days})
        for order in orders
    )


def _read_further_columns(input_draft: InputDraft, ask: Ask) -> None:
    """Reads the side and the currency, and asks about rows that may not belong together."""
    sides = [each for each in input_draft.unread if each.has_sides]
    if "total" in input_draft.columns and len(sides) == 1 and sides[0].is_called(words.SIDE):
        input_draft.read("side", sides[0])
    _read_currency(input_draft, [each for each in input_draft.unread if each.has_currencies], ask)
    is_dated = "period" in input_draft.columns or "{period}" in str(input_draft.columns)
    dividing = [words.VERSION, words.COMPANY, *([] if is_dated else [words.TIME])]
    for column in input_draft.sheet.called(*dividing, among=input_draft.unread):
        if column not in input_draft.sheet.figures:
            choose_rows(input_draft, column, ask)
    ignore_namesakes(input_draft, ["period", "currency"])
    input_draft.ignore(
        input_draft.sheet.called(*words.PERIOD, among=input_draft.unread) if is_dated else ()
    )


def _read_currency(input_draft: InputDraft, columns: Sequence[Column], ask: Ask) -> None:
    amounts = input_draft.column("total") or input_draft.column("debit")
    named = currencies_named(amounts.header) if amounts else frozenset()
    if amounts and named and any({v.upper() for v in c.values} - named for c in columns):
        _choose_header_or_column(input_draft, amounts, columns, ask)
    elif columns:
        alike = len(columns) == 1 or len({cell for each in columns for cell in each.values}) == 1
        prompt = f"Which column of {input_draft.file} gives the currency of those amounts?"
        fullest = max(columns, key=lambda each: sum(map(bool, each.cells)))
        choose_column(input_draft, "currency", prompt, [fullest] if alike else columns, ask)
        input_draft.ignore(each for each in input_draft.unread if each in columns and not alike)


def _choose_header_or_column(
    input_draft: InputDraft, amounts: Column, columns: Sequence[Column], ask: Ask
) -> None:
    """Asks for the currency of amounts whose header names one, while a column has another."""
    options: list[tuple[str, Settings]] = [
        (f"the one in their header, {amounts.name}", {"ignore_columns": [c.name for c in columns]})
    ]
    options += [(f"the one in {c}", {"columns": {"currency": c.where}}) for c in columns]
    question = Question(
        "currency_column", f"Which currency are those amounts of {input_draft.file} in?"
    )
    if chosen := choice(ask, question, options):
        input_draft.add(**chosen)
    else:
        names = ", ".join(as_setting(each.name) for each in columns)
        wanted = (
            f"{question.prompt} If it is the one in their header, replace this line with "
            f"ignore_columns = [{names}]. Otherwise name the `currency` in `columns`"
        )
        add_question(input_draft.settings, wanted, options[0][1])


def _ask_figures(input_draft: InputDraft, ask: Ask) -> str | Mark:
    options = [
        ("the month's own amounts", "movement"),
        ("balances for the year to date", "year_to_date"),
    ]
    chosen = choice(
        ask, Question("figures", f"What are the amounts in {input_draft.file}?"), options
    )
    wanted = (
        '"movement" if the amounts are the month\'s own, or "year_to_date" if they are balances '
        "since the year began. Those also need year_starts at the top of this file"
    )
    return chosen or Mark(wanted, {"figures": "movement"})
