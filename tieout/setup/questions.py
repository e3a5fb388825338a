"""The questions that only the user can answer, and how an answer is checked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    code: str
    """A name for its kind, which stays the same when the wording changes."""
    prompt: str
    about: str = ""
    """What the user needs to know first."""
    table: Sequence[Mapping[str, str]] = ()
    """Rows to show, such as accounts and their balances."""
    choices: Sequence[str] = ()
    """If there are any, they are shown with numbers from 1."""
    fault: str = ""
    """What was wrong with the last answer, if the question is being put again."""


Ask = Callable[[Question], str]
"""Puts a question. An empty answer leaves it for later."""


class BadAnswer(ValueError):
    """An answer cannot be used. The message says what to type."""


def no_answer(question: Question) -> str:
    """Leaves every question for later. It is the `Ask` of a run without a terminal."""
    return ""


def answer(ask: Ask, question: Question, parse: Callable[[str], T]) -> T | None:
    """Asks until `parse` accepts the answer. None if the question is left for later."""
    while typed := ask(question).strip():
        try:
            return parse(typed)
        except BadAnswer as fault:
            question = replace(question, fault=str(fault))
    return None


def choice(ask: Ask, question: Question, options: Sequence[tuple[str, T]]) -> T | None:
    """Returns the value of the option that the user picks. Each has a label and a value."""
    labels = [label for label, _ in options]
    return answer(
        ask, replace(question, choices=labels), lambda typed: options[position(typed, labels)][1]
    )


def position(typed: str, choices: Sequence[object]) -> int:
    """Returns the position of the choice that has this number."""
    if not (typed.isdecimal() and 1 <= int(typed) <= len(choices)):
        raise BadAnswer(f"Type a number from 1 to {len(choices)}.")
    return int(typed) - 1
