"""A group's own costs in the project's currency. It is shown, and never posted."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from tieout.report.subject import Subject
from tieout_transforms.exact import money
from tieout_transforms.exact.records import Row


@dataclass(frozen=True)
class Translation:
    currency: str
    exponent: int
    amount_minor: int


def translated_total(subject: Subject, totals: Sequence[Row]) -> Translation | None:
    """Adds up each currency's own costs at the period's rates.

    None unless the project has entities, the costs are in another currency, and each has a rate.
    """
    if not (subject.entity_dimension and totals):
        return None
    settings, rates = subject.sources[-1].record.settings, subject.rates[-1]
    own, codes = settings["currency"], {each["currency"] for each in totals}
    exponent = money.exponent_of(own, settings["minor_units"])
    if exponent is None or codes == {own} or not all(rates.has(code, own) for code in codes):
        return None
    whole = Fraction()
    for each in totals:
        rate = rates.used(each["currency"], own)
        whole += Fraction(each["own_minor"], 10 ** each["exponent"]) * (rate.value if rate else 1)
    return Translation(own, exponent, round(whole * 10**exponent))
