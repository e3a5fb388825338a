"""Works out how to read a table of exchange rates."""

from tieout.reading.cells.currencies import is_plain_currency
from tieout.reading.cells.dates import is_day
from tieout.reading.text import as_table, quoted
from tieout.setup import header_words as words
from tieout.setup.currencies import ask_currency
from tieout.setup.input_draft import (
    InputDraft,
    choose_column,
    choose_period_column,
    choose_rows,
    ignore_namesakes,
)
from tieout.setup.kinds import currency_headers
from tieout.setup.marks import Mark, Settings, add_question
from tieout.setup.questions import Ask, Question, choice
from tieout.setup.sheets import ANY_FILE, Column, distinct_rows
from tieout_transforms.problems import join_names


def configure_rates(input_draft: InputDraft, ask: Ask) -> None:
    sheet = input_draft.sheet
    input_draft.what = "exchange rates"
    choose_period_column(input_draft, sheet.dates, ask)
    codes = [each for each in sheet.columns if each.has_currencies]
    if not codes and (by_currency := currency_headers(sheet)):
        _choose_series(input_draft, codes, ask)
        ((header, columns),) = by_currency.items()
        before, _, after = header.partition("{}")
        code = columns[0].header.removeprefix(before).removesuffix(after).upper()
        other = "".join(filter(str.isalpha, header)).upper()
        ways = [{"rate": header.replace("{}", side)} for side in ("{to}", "{from}")]
        _choose_direction(input_draft, ways, code, columns[0].values[0], other, ask)
    else:
        figures = [each for each in sheet.figures if not each.is_called("per")]
        prompt = f"Which column of {input_draft.file} has the rates?"
        choose_column(
            input_draft, "rate", prompt, sheet.called(words.RATE, among=figures) or figures, ask
        )
        _choose_series(input_draft, codes, ask)
        _read_currencies(input_draft, codes, ask)
    dates = input_draft.column("period")
    if dates and any(is_day(cell, ANY_FILE) for cell in dates.values[:10]):
        _choose_aggregate(input_draft, ask)
    ignore_namesakes(input_draft, ["period"])


def _choose_series(input_draft: InputDraft, codes: list[Column], ask: Ask) -> None:
    """Asks which rows count if a column such as Country or Rate type tells a day's rates apart."""
    key = [*filter(None, [input_draft.column("period")]), *codes]
    for column in (each for each in input_draft.unread if each.has_text and each not in codes):
        if distinct_rows(*key, column) > distinct_rows(*key):
            choose_rows(input_draft, column, ask)


def _read_currencies(input_draft: InputDraft, codes: list[Column], ask: Ask) -> None:
    """Reads `from` and `to` in a table that has a row for each rate."""
    sheet = input_draft.sheet
    (rates,) = filter(None, [input_draft.column("rate")])
    sources, targets = sheet.called(*words.FROM, among=codes), sheet.called(*words.TO, among=codes)
    if len(sources) == len(targets) == 1:
        input_draft.add(columns={"from": sources[0].where, "to": targets[0].where})
    elif len(codes) > 1:
        choose_column(
            input_draft, "from", "A rate is the price of one of which currency?", codes, ask
        )
        others = [each for each in codes if each in input_draft.unread]
        choose_column(
            input_draft, "to", "Which column has the currency of that price?", others, ask
        )
    elif codes:
        row = rates.cells.index(
            next((c for c in rates.values if c.strip("0.,") != "1"), rates.cells[0])
        )
        ways = [{side: codes[0].where} for side in ("to", "from")]
        _choose_direction(input_draft, ways, codes[0].cells[row], rates.cells[row], "", ask)
    else:
        some = join_names([quoted(each) for each in input_draft.values_left(rates)[:3]])
        about = f"{input_draft.file} names no currency. Its rates are in {rates.name}, with {some}."
        source = ask_currency(ask, Question("rate_from", "They are the price of one", about))
        target = ask_currency(ask, Question("rate_to", "The currency of that price"))
        constants = {
            "from": source or Mark("the currency that a rate is the price of", {"from": "EUR"}),
            "to": target or Mark("the currency that the price is in", {"to": "USD"}),
        }
        input_draft.add(constants=constants)


def _choose_direction(
    input_draft: InputDraft, ways: list[Settings], code: str, figure: str, other: str, ask: Ask
) -> None:
    """Asks which way round the rates are, and for their `other` currency unless it is known.
    `ways` are the `columns` that read the file's own currencies as `to`, and as `from`."""
    about = f"{input_draft.file} has {figure} for {code}."
    question = Question("base_currency", "Which currency is that against?", about)
    base = other if is_plain_currency(other) else ask_currency(ask, question)
    settings = [
        {"columns": columns, "constants": {side: base or "EUR"}}
        for columns, side in zip(ways, ("from", "to"), strict=True)
    ]
    labels = [f"1 {base} buys {figure} {code}", f"1 {code} buys {figure} {base}"]
    options = list(zip(labels, settings, strict=True))
    if chosen := base and choice(ask, Question("rate_direction", "Which is right?"), options):
        input_draft.add(**chosen)
        return
    first, second = (
        f"{as_table({k: str(v) for k, v in each['columns'].items()})} in `columns` and constants = "
        f"{as_table(each['constants'])}"
        for each in settings
    )
    wanted = (
        f"{about} If one {base or 'EUR, say,'} buys that, replace this line with {first}. If it is "
        f"the price of one {code}, with {second}"
    )
    add_question(input_draft.settings, wanted, settings[0])


def _choose_aggregate(input_draft: InputDraft, ask: Ask) -> None:
    options = [("the mean of its days", "mean"), ("that of its last day", "last")]
    question = Question(
        "aggregate", "Which is a month's rate?", f"{input_draft.file} has rates by day."
    )
    wanted = '"mean" for the mean of a month\'s days, or "last" for its last day\'s rate'
    input_draft.add(aggregate=choice(ask, question, options) or Mark(wanted, {"aggregate": "mean"}))
