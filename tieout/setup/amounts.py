"""Finds the column of amounts in a file of costs, or its pair of debits and credits."""

import re
from collections.abc import Iterator, Sequence

from tieout.month_names import MONTH_NAMES
from tieout.reading.errors import UnreadableFile
from tieout.reading.tables.total_labels import reads_as_total
from tieout.setup import header_words as words
from tieout.setup.header_words import words_of
from tieout.setup.input_draft import ColumnsOption, InputDraft, choose_columns
from tieout.setup.months import month_columns
from tieout.setup.questions import Ask, Question
from tieout.setup.sheets import Column

_Headed = tuple[str | int, str, str]
"""A column, or one for each month: its entry of `columns`, its header and its label."""


def choose_amounts(input_draft: InputDraft, candidates: Sequence[Column], ask: Ask) -> None:
    """Chooses the column for `total`, or those for `debit` and `credit`.

    It asks if there are several candidates, or if the only one may not be the actual figures.
    """
    options = list(_options(candidates))
    if not options:
        raise UnreadableFile(
            f"{input_draft.sheet.path} has no column of amounts. Check that it is the right file, "
            "and that any formulas in it were calculated before it was saved.",
            "column_missing",
        )
    headers = [words_of(str(each)) for each in options[0][1].values()]
    if len(options) == 1 and not any(re.fullmatch(words.NOT_ACTUAL, each) for each in headers):
        input_draft.add(columns=dict(options[0][1]))
    else:
        prompt = f"Which amounts of {input_draft.file} are the costs to share?"
        choose_columns(input_draft, Question("amounts", prompt), options, ask)
    input_draft.is_pinned |= any(map(names_one_month, input_draft.columns.values()))


def names_one_month(where: str | int) -> bool:
    """Returns whether a header picks one month that the settings cannot follow, as "Nov" and "P11"
    do."""
    text = words_of(str(where))
    numbered = re.search(r"\b(p|per|period|m|month) ?\d\d?\b", text)
    return bool(numbered) or any(word in MONTH_NAMES for word in text.split())


def _options(candidates: Sequence[Column]) -> Iterator[ColumnsOption]:
    by_month = month_columns(candidates)
    monthly = [each for own in by_month.values() for each in own]
    headed: list[_Headed] = [
        (header, header, f"a column for each month, such as {own[0]}")
        for header, own in by_month.items()
    ]
    # Beside columns of months, a total is their sum.
    headed += [
        (each.where, each.header, str(each))
        for each in candidates
        if each not in monthly and not (len(monthly) > 1 and reads_as_total(each.header))
    ]
    empty = {each.where for each in candidates if not each.values}
    empty |= {header for header, own in by_month.items() if not any(c.values for c in own)}
    while headed:
        where, header, label = headed.pop(0)
        if other := next((each for each in headed if _are_a_pair(header, each[1])), None):
            headed.remove(other)
            is_debit = re.search(words.DEBIT, words_of(header))
            debit, credit = (where, other[0]) if is_debit else (other[0], where)
            if not {debit, credit} <= empty:
                yield f"{label}; and {other[1]}", {"debit": debit, "credit": credit}
        elif where not in empty:
            yield label, {"total": where}


def _are_a_pair(one: str, other: str) -> bool:
    """Returns whether two headers differ only in that one says debit and the other credit."""
    for debit, credit in ((one, other), (other, one)):
        first, has_debit = re.subn(words.DEBIT, "", words_of(debit))
        second, has_credit = re.subn(words.CREDIT, "", words_of(credit))
        if has_debit and has_credit and first == second:
            return True
    return False
