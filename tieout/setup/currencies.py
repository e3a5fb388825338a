"""The currency of the costs, from their file or from the user."""

from tieout.reading.cells.currencies import currencies_named, currencies_of
from tieout.reading.cells.numbers import ParsedNumber, parse_number
from tieout.setup.input_draft import InputDraft
from tieout.setup.marks import Mark
from tieout.setup.questions import Ask, BadAnswer, Question, answer
from tieout_transforms.exact import money


def project_currency(costs: InputDraft | None, ask: Ask) -> str | Mark:
    """Returns the one currency that the file allows, or else the user's answer. "$" allows many."""
    stated = _stated(costs) if costs else []
    possible = sorted(frozenset.intersection(*stated)) if stated else []
    if len(possible) == 1 and money.exponent_of(possible[0], {}) is not None:
        return possible[0]
    code = ask_currency(ask, Question("currency", "The currency of the costs, such as USD"))
    meanwhile = "USD" if "USD" in possible or not possible else possible[0]
    return code or Mark('the currency of the costs, such as "USD"', {"currency": meanwhile})


def ask_currency(ask: Ask, question: Question) -> str | None:
    def code(typed: str) -> str:
        if money.exponent_of(typed.upper(), {}) is None:
            raise BadAnswer("Type its three letters in ISO 4217, such as EUR.")
        return typed.upper()

    return answer(ask, question, code)


def _stated(costs: InputDraft) -> list[frozenset[str]]:
    """Returns the currencies that each cell, header or title which names any could mean."""
    amounts = list(filter(None, map(costs.column, ["total", "debit", "credit"])))
    column = costs.column("currency")
    spellings = (parse_number(cell) for each in amounts for cell in each.values)
    signs = {each.symbol for each in spellings if isinstance(each, ParsedNumber)}
    signs.update(cell.upper() for cell in (column.values if column else ()))
    texts = [*costs.sheet.titles, *(each.header for each in amounts)]
    return list(
        filter(None, [*map(currencies_of, filter(None, signs)), *map(currencies_named, texts)])
    )
