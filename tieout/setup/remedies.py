"""Puts the readers' own refusals to the user, with the settings that each of them offers."""

import re
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from zoneinfo import available_timezones

from tieout.setup.draft import Draft
from tieout.setup.input_draft import InputDraft
from tieout.setup.marks import Mark, Settings, add_question, for_trial, merged
from tieout.setup.questions import Ask, BadAnswer, Question, answer, choice
from tieout_transforms.problems import Problem

_OFFER = re.compile(
    r"\b(?:set|or|otherwise|with) (not_totals|ignore_rows|ignore_columns|ignore_titles|fill_down|"
    r"ends_at|date_order|decimal|credits|scale|quoted|figures|aggregate|round_totals|one_table|"
    r"sum_to|constants) = |\badd (\w+) = (?=.+ to columns\b)"
)
_ALTERNATIVE = re.compile(r'(?: if [^,.;]*)?,? or (?="\S+")')
_ONLY_EXAMPLES = frozenset({"column_missing", "encoding", "figures_unstated"})
"""The codes of the problems whose settings show a form, and are not meant to be pasted."""
_MOST_ROUNDS = 50

Faults = Callable[[], Iterable[tuple[InputDraft, Problem]]]
"""Reads the draft as it now stands, and gives each problem with the input that it is about."""


def settle(draft: Draft, faults: Faults, ask: Ask) -> None:
    """Asks about each problem that a setting could answer, until none is left. No setting is taken
    without the user's word. Any other problem is left for the preview to tell."""
    for _ in range(_MOST_ROUNDS):
        if not any(_put(draft, input_draft, problem, ask) for input_draft, problem in faults()):
            return


def offers(problem: Problem) -> dict[str, Settings]:
    """Returns the settings that a problem's remedy offers, by the way in which each is written."""
    return {} if problem.code in _ONLY_EXAMPLES else dict(_offers(problem.message))


def _offers(message: str) -> Iterator[tuple[str, Settings]]:
    position = 0
    while found := _OFFER.search(message, position):
        name, position = found[1] or f"columns.{found[2]}", found.end()
        while value := _value_at(message, position):
            yield f"{name} = {value}", tomllib.loads(f"{name} = {value}")
            position += len(value)
            if not (more := _ALTERNATIVE.match(message, position)):
                break
            position = more.end()


def _value_at(text: str, start: int) -> str | None:
    """Returns the TOML value that begins at a position."""
    if bare := re.match(r"true|false|\d+(\.\d+)?", text[start:]):
        return bare[0]
    for end in re.finditer(r'["\]}]', text[start:]):
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(f"value = {(value := text[start : start + end.end()])}")
            return value
    return None


def _put(draft: Draft, input_draft: InputDraft, problem: Problem, ask: Ask) -> bool:
    """Asks about one problem. Gives whether that changed how its input is read."""
    if problem.code == "timezone_needed":
        return _ask_timezone(draft, problem, ask)
    now = for_trial(input_draft.settings)
    options = {text: each for text, each in offers(problem).items() if merged(now, each) != now}
    if (
        not options
        or problem.message in input_draft.asked
        or _rests_on_a_mark(draft, input_draft, problem)
    ):
        return False
    input_draft.asked.add(problem.message)
    question = Question(problem.code, "Which setting is right?", problem.message)
    if chosen := choice(ask, question, list(options.items())):
        input_draft.add(**chosen)
    else:
        # Leaving a doubted row out meanwhile also keeps it out of the units list.
        meanwhile = max(options.values(), key=lambda each: "ignore_rows" in each)
        add_question(input_draft.settings, f"{problem.message} Then delete this line", meanwhile)
    if for_trial(input_draft.settings).get("figures") == "year_to_date":
        ask_year_start(draft, ask)
    return True


def _rests_on_a_mark(draft: Draft, input_draft: InputDraft, problem: Problem) -> bool:
    """Returns whether a problem may come only of what is assumed in place of an answer."""
    assumed = {
        "title_period": input_draft.settings.get("period"),
        "other_period": input_draft.settings.get("period"),
        "span_stated": input_draft.settings.get("figures"),
        "other_currency": draft.top["currency"],
    }
    return isinstance(assumed.get(problem.code), Mark)


def ask_year_start(draft: Draft, ask: Ask) -> None:
    """Asks for the fiscal year's first month, unless that has been done."""

    def month(typed: str) -> int:
        if not (typed.isdecimal() and 1 <= int(typed) <= 12):
            raise BadAnswer("Type a number from 1 to 12.")
        return int(typed)

    if "year_starts" not in draft.top:
        prompt = "In which month does the fiscal year start? (1 for January)"
        mark = Mark("the number of the fiscal year's first month, such as 1", {"year_starts": 1})
        draft.top["year_starts"] = answer(ask, Question("year_starts", prompt), month) or mark


def _ask_timezone(draft: Draft, problem: Problem, ask: Ask) -> bool:
    def zone(typed: str) -> str:
        if typed not in available_timezones():
            raise BadAnswer("Type a name such as UTC, Europe/Berlin or America/New_York.")
        return typed

    if "timezone" in draft.top:
        return False
    question = Question(problem.code, "The time zone, such as UTC", problem.message)
    mark = Mark('the time zone in which months end, such as "UTC"', {"timezone": "UTC"})
    draft.top["timezone"] = answer(ask, question, zone) or mark
    return True
