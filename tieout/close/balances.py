"""Compares a close's balances with the posted ones, so that no cost is lost or charged twice."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import pandas as pd

from tieout.close.prepare import PreparedClose
from tieout.ledger.standing import Standing
from tieout_expectations.on_ledger import LedgerEvidence, PeriodBalances, Rollforward
from tieout_transforms.calendar import MONTHS, Calendar
from tieout_transforms.exact import keys
from tieout_transforms.inputs.balances import Balances, format_balance, standing_balances
from tieout_transforms.journal.posted_to import JournalAccounts, journal_accounts
from tieout_transforms.problems import Problem, Refused, join_names

_ACCOUNTS_CACHE: dict[tuple[str, int, tuple[str, ...]], JournalAccounts] = {}
"""Each posting's accounts, by its hash, its number of pools in force and the dimensions."""


def ledger_evidence(
    close: PreparedClose, standing: Standing, staying: Collection[str], calendar: Calendar
) -> LedgerEvidence | None:
    """Returns what the ledger checks need, for the period with `close` booked beside the `staying`
    pools.

    It is None if the totals are not from balances, or nothing has been posted.
    """
    inputs, settings = close.data.inputs, close.settings
    pools, booked = inputs.tables.get("pools"), close.data.names.tolist()
    if not (pools and booked) or (pools.accounts is None and not pools.is_year_to_date):
        return None
    if not standing.history.postings():
        return None
    latest = Balances.of(pools, inputs.period, settings.dimensions, settings.entity_dimension)
    exponents = _exponents(standing.pools[keys.is_in(standing.pools["pool"], staying)])
    earlier = _readings(standing) if len(staying) else []
    own = [(reading, set(pools).intersection(staying)) for reading, pools in earlier]
    after = PeriodBalances(
        inputs.period,
        standing_balances(latest, booked, own),
        exponents | _exponents(close.pools),
        inputs.left_out.difference(staying),
    )
    centres = [name for name in settings.centres if f"source_{name}" in latest.sources]
    used = accounts_used_in_year(standing, calendar, centres) if latest.by_account else frozenset()
    if used and close.journal is not None:
        used |= journal_accounts(close.journal, centres)
    link = _rollforward_to(after, booked, standing, calendar) if latest.year_to_date else None
    return LedgerEvidence(
        after,
        booked,
        latest,
        [reading for reading, _ in earlier],
        link,
        used,
        centres,
        inputs.settings.get("pools", [{}])[0],
    )


def warnings_of(charges: LedgerEvidence, standing: Standing, calendar: Calendar) -> list[Problem]:
    """Returns the warnings about how a close affects the periods before and after it."""
    after, link = charges.after, charges.rollforward
    found = (
        list(_remapping_warnings(link)) if link and link.after is after and not link.breaks else []
    )
    following = posted_balances(standing.at(calendar.numbered_after(after.period)))
    if following and _follows(after, following, calendar):
        remedy = (
            f"{restate_advice(following.period, standing)} next: no later period closes until then."
        )
        found += Rollforward(
            after, following, following.exponents, remedy, "next_period_stale"
        ).breaks
    return found


def posted_balances(standing: Standing) -> PeriodBalances | None:
    """Returns the balances that a period is posted from, or None if it was not posted from
    totals."""
    if not (readings := _readings(standing)):
        return None
    as_standing = standing_balances(*readings[-1], readings[:-1])
    exponents, waiting = _exponents(standing.pools), standing.position.outstanding
    by_account = all(posting.is_booked_by_account for posting, _ in standing.sources())
    return PeriodBalances(standing.period, as_standing, exponents, waiting, by_account)


def rollforward_breaks(standing: Standing, calendar: Calendar) -> list[Problem]:
    """Returns a problem for each pool that does not open where the previous period closed."""
    period = standing.period
    if not calendar.has(period) or (before := calendar.numbered_before(period)) is None:
        return []
    remedy = f"{restate_advice(period, standing)}."
    link = _posted_rollforward(
        _or_earlier_month(standing.at(before), calendar), standing, calendar, remedy
    )
    return link.breaks if link else []


def accounts_used_in_year(
    standing: Standing, calendar: Calendar, centres: Sequence[str]
) -> JournalAccounts:
    """Returns the accounts of the journals that are for, or dated in, the fiscal year so far."""
    year, found = set(calendar.year_to(standing.period)), set[tuple[str, ...]]()
    periods = {
        each.period for each in standing.history.postings() if {each.period, each.booked_in} & year
    }
    for period in sorted(periods):
        with suppress(Refused):  # `verify` reports the damage, which is not this period's
            for posting, pools in standing.at(period).sources():
                key = posting.entry.hash, len(pools), tuple(centres)
                if key not in _ACCOUNTS_CACHE:
                    rows = posting.booked_lines()
                    stands = keys.is_in(rows["pool"], pools) & ~rows["reversal"]
                    _ACCOUNTS_CACHE[key] = journal_accounts(rows[stands], centres)
                found |= _ACCOUNTS_CACHE[key]
    # A reversal that is dated in a later period than its original leaves a balance in both.
    for entry in standing.history.postings():
        if entry.booked_in in year and entry.booked_in != entry.period:
            with suppress(Refused):
                if (posting := standing.ledger.posting(entry)).reversed_pools:
                    rows = posting.booked_lines()
                    found |= journal_accounts(rows[rows["reversal"]], centres)
    return frozenset(found)


def restate_advice(period: str, standing: Standing) -> str:
    """Returns the start of a sentence that gives the command to restate a period."""
    book_in = " --book-in PERIOD" if standing.history.is_locked(period) else ""
    return f'Run `tieout close {period} --restate{book_in} --reason "why"`'


def _readings(standing: Standing) -> list[tuple[Balances, Collection[str]]]:
    """Returns the balances that each posting in force read, with the pools that it is in force
    for."""
    found: list[tuple[Balances, Collection[str]]] = []
    for posting, names in standing.sources():
        if table := posting.inputs("pools").tables.get("pools"):
            record = posting.record
            reading = Balances.of(
                table, standing.period, record.dimensions, record.entity_dimension
            )
            found.append((reading, names.tolist()))
    return found


def _exponents(pools: pd.DataFrame) -> dict[str, int]:
    return dict(zip(pools["pool"], pools["exponent"], strict=True)) if len(pools) else {}


def _or_earlier_month(own: Standing, calendar: Calendar) -> Standing:
    """Returns a fiscal period's postings, or those of the month ending with it if it has none.

    That covers a project that changed from months to a fiscal calendar.
    """
    if not own.position.pools and calendar.is_fiscal and not calendar.is_adjustment(own.period):
        month = own.at(MONTHS.of_day(end := calendar.end(own.period)))
        return month if MONTHS.end(month.period) == end and month.position.pools else own
    return own


def _follows(before: PeriodBalances, after: PeriodBalances, calendar: Calendar) -> bool:
    is_first = calendar.year_to(after.period) == [after.period]
    return not is_first and all(each.year_to_date for each in (*before.readings, *after.readings))


def _posted_rollforward(
    before: Standing, after: Standing, calendar: Calendar, remedy: str
) -> Rollforward | None:
    then, now = posted_balances(before), posted_balances(after)
    return (
        Rollforward(then, now, now.exponents, remedy)
        if then and now and _follows(then, now, calendar)
        else None
    )


def _rollforward_to(
    after: PeriodBalances, booked: Collection[str], standing: Standing, calendar: Calendar
) -> Rollforward | None:
    """Returns the first broken rollforward since the previous fiscal year began, or else the one to
    `after`."""
    year = calendar.year_to(after.period)
    last = calendar.numbered_before(year[0])
    periods = [*(calendar.year_to(last) if last else []), *year[:-1]]
    chain = [_or_earlier_month(standing.at(each), calendar) for each in periods]
    for one, other in pairwise(chain):
        # A period was judged when it was posted, so only a later posting before it can break it.
        may_be_broken = (
            one.postings
            and other.postings
            and one.postings[-1].sequence > other.postings[0].sequence
        )
        if may_be_broken and calendar.has(other.period):
            remedy = f"{restate_advice(other.period, standing)} before any later period."
            link = _posted_rollforward(one, other, calendar, _remedy(one, calendar, remedy))
            if link and link.breaks:
                return link
    if not (chain and (before := posted_balances(chain[-1])) and _follows(before, after, calendar)):
        return None
    remedy = (
        f"{restate_advice(before.period, standing)} first, or put back the file that it was posted "
        "from."
    )
    return Rollforward(before, after, booked, _remedy(chain[-1], calendar, remedy))


def _remedy(before: Standing, calendar: Calendar, usual: str) -> str:
    if calendar.has(before.period):
        return usual
    return f"Reverse {before.period} and close its fiscal period, or put back its file."


def _remapping_warnings(link: Rollforward) -> Iterator[Problem]:
    """Yields a warning for each pool whose accounts have changed, or that an account has joined."""
    before, after, rows = link.before, link.after, link.balances
    words = (
        f"They apply from {after.period} on; restate the earlier periods if they should apply "
        "there too."
    )
    joining = rows[(rows["pool_then"] == "") & (rows["amount_now"] != 0)]
    for pool, own in joining.groupby("pool"):
        exponent = after.exponents[str(pool)]
        pairs = zip(own["account"], own["amount_now"], strict=True)
        accounts = join_names(
            [f"{name} ({format_balance(amount, exponent)})" for name, amount in pairs]
        )
        yield Problem(
            f"Pool {pool!s}: it now takes in {accounts}, which {before.period} had in no pool, "
            f"and is not charged with that opening balance. The settings have changed. {words}",
            str(pool),
            code="account_joins_pool",
        )
    for pool in (
        set(link.moved).intersection(link.pools, before.exponents).difference(joining["pool"])
    ):
        opening, closing = after.total(pool)[0], before.total(pool)[1]
        yield Problem(
            f"Pool {pool}: {after.period} opens on a year-to-date balance of "
            f"{format_balance(opening, after.exponents[pool])}, and {before.period} closes on "
            f"{format_balance(closing, after.exponents[pool])}, since the settings give it other "
            f"accounts. {words}",
            pool,
            code="accounts_moved",
        )
