"""Each legal entity's totals in its own currency, and what each charged another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tieout.report.by_currency import summed_by
from tieout.report.cascade_summary import final_charges
from tieout.report.subject import Subject
from tieout_transforms import journal_schema
from tieout_transforms.exact import integers, keys
from tieout_transforms.exact.integers import Ints, Mask
from tieout_transforms.exact.records import Row, records

MOST_ROWS = 200
_PAIR = ["provider", "receiver", "currency", "exponent", "local_currency", "local_exponent"]
_CHARGED = ("cost_minor", "markup_minor", "due_from_minor", "due_to_minor")


@dataclass(frozen=True)
class Intercompany:
    entities: list[Row]
    """A row for each `entity` and currency, with the amounts in `columns`.

    Pools that were posted without entities are under None.
    """
    pairs: list[Row]
    """A row for each `provider`, `receiver` and `rate`.

    `due_to_minor` is in the receiver's `local_currency`, and the other amounts are in the
    provider's.
    """

    @property
    def columns(self) -> dict[str, str]:
        """The titles of the entities' amounts.

        Those before the final charges add up to the rest. One that no entity has is left out.
        """
        columns = {"own": "Own costs", "due_to": "Due to", "markup": "Mark-up income"}
        columns |= {"final": "Final charges", "due_from": "Due from"}
        columns["awaited"] = "Net to pools not in this report"
        return {
            f"{name}_minor": title
            for name, title in columns.items()
            if name in ("own", "final") or any(each[f"{name}_minor"] for each in self.entities)
        }


def intercompany(subject: Subject, journal: pd.DataFrame) -> Intercompany | None:
    if not journal_schema.has_local_amounts(journal):
        return None
    return Intercompany(
        _entities(journal_schema.in_local_currency(journal)), _pairs(subject, journal)
    )


def _entities(rows: pd.DataFrame) -> list[Row]:
    posted = rows["posted_minor"].to_numpy()
    received = rows[journal_schema.RECEIVED].to_numpy() if journal_schema.has_cascade(rows) else 0

    def where(chosen: Mask) -> Ints:
        return np.where(chosen, posted, 0)

    amounts = {
        "own_minor": integers.subtract(-where(journal_schema.is_pool_credit(rows)), received),
        "due_to_minor": -where(journal_schema.of_kind(rows, "due_to")),
        "markup_minor": -where(journal_schema.of_kind(rows, "markup")),
        "final_minor": where(final_charges(rows)),
        "due_from_minor": where(journal_schema.of_kind(rows, "due_from")),
        "awaited_minor": integers.subtract(
            where(~journal_schema.RECEIVED_BY.of(rows).isna()), received
        ),
        "difference_minor": -posted,
    }
    about = rows[[journal_schema.ENTITY, "currency", "exponent"]].rename(
        columns={journal_schema.ENTITY: "entity"}
    )
    return records(summed_by(about, amounts))


def _pairs(subject: Subject, journal: pd.DataFrame) -> list[Row]:
    """Returns the charges between each pair of entities, with a row for each rate.

    Each side's amount comes from its own lines.
    """
    rows = journal[~journal_schema.COUNTERPARTY.of(journal).isna()]
    if not len(rows) or subject.terms is None:
        return []
    provides = journal_schema.of_kind(rows, "due_from", "markup")
    lines = ~journal_schema.of_kind(rows, *journal_schema.INTERCOMPANY)
    books, other = (
        keys.text(rows, name) for name in (journal_schema.ENTITY, journal_schema.COUNTERPARTY)
    )
    names = keys.union([books.categories, other.categories])
    books_at, other_at = (keys.codes_in(each, names) for each in (books, other))
    pool = keys.codes_in(keys.text(rows, "pool"), pd.Index(subject.terms["pool"]))
    about = pd.DataFrame(
        {
            "provider": keys.from_codes(np.where(provides, books_at, other_at), names),
            "receiver": keys.from_codes(np.where(provides, other_at, books_at), names),
            "source": subject.terms["source"].to_numpy()[pool],
        }
    )
    local = rows[journal_schema.LOCAL].to_numpy()
    amounts = {"cost_minor": rows["posted_minor"].to_numpy()} | {
        f"{kind}_minor": np.where(journal_schema.of_kind(rows, kind), sign * local, 0)
        for kind, sign in (("markup", -1), ("due_from", 1), ("due_to", -1))
    }
    # Within one posting a pair has one currency on each side, which any of its lines gives.
    sides = about.assign(
        currency=rows["currency"].array,
        exponent=rows["exponent"].to_numpy(),
        local_currency=rows[journal_schema.LOCAL_CURRENCY].array,
        local_exponent=rows[journal_schema.LOCAL_EXPONENT].to_numpy(),
    )[lines].drop_duplicates(list(about.columns))
    currencies = {(p["provider"], p["receiver"], p["source"]): p for p in records(sides)}

    merged: dict[tuple[object, ...], Row] = {}
    for sums in records(summed_by(about, amounts)):
        pair = sums | currencies[sums["provider"], sums["receiver"], sums["source"]]
        rate = subject.rates[pair["source"]].used(pair["currency"], pair["local_currency"])
        key = (*(pair[name] for name in _PAIR), rate and (rate.value, rate.places))
        before = merged.get(key, dict.fromkeys(_CHARGED, 0))
        merged[key] = pair | {"rate": rate} | {name: before[name] + pair[name] for name in _CHARGED}
    return list(merged.values())
