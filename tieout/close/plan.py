"""The plan: the one posting that takes the ledger from what stands to what a close gives.

The same plan is what a preview shows and what a close commits.
"""

import hashlib
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from tieout.close.changes import Changes, changes_between
from tieout.close.fingerprints import PARTS
from tieout.close.prepare import Close, same_as
from tieout.close.request import Request
from tieout.close.units import booked_to
from tieout.ledger.details import PostingDetail
from tieout.ledger.entries import Draft, History
from tieout.ledger.standing import Standing
from tieout_expectations.checks import MOST_PROBLEMS
from tieout_transforms.config import calendar
from tieout_transforms.exact import keys
from tieout_transforms.journal.schema import negated
from tieout_transforms.problems import Problem, Refused, listed


@dataclass(frozen=True)
class Plan:
    request: Request
    standing: Standing
    close: Close | None
    """The pools to book. A plan that only takes a period back has none."""
    taken_back: pd.DataFrame
    """The rows of `standing.pools` to reverse."""
    outstanding: list[str]
    left_standing: tuple[str, ...] = ()
    """Posted pools that have gone from the inputs, and that a partial run does not reach."""
    closed: pd.DataFrame | None = None
    """The keys of the units that have closed by the period that it is booked in."""

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to post. Giving up a late pool is worth an entry."""
        gives_up = set(self.standing.outstanding).difference(self.outstanding)
        return not (len(self.taken_back) or len(self.booked) or gives_up)

    @property
    def booked(self) -> pd.Index:
        return self.close.book.names if self.close else pd.Index([], dtype="str")

    @cached_property
    def _new(self) -> list[str]:
        return list(self.booked.difference(pd.Index(self.standing.pools["pool"])))

    @property
    def warnings(self) -> list[Problem]:
        words = "it stands posted, and has gone from the inputs. This run leaves it standing."
        return [Problem(f"Pool {pool}: {words}", pool) for pool in self.left_standing]

    @cached_property
    def _touched(self) -> pd.Index:
        return keys.union([self.booked, pd.Index(self.taken_back["pool"])])

    @cached_property
    def _stood(self) -> pd.DataFrame | None:
        """The journal of the pools that are taken back, as it stands."""
        journal = self.standing.journal(self.taken_back["pool"])
        return None if journal is None else journal.drop(columns="posting")

    @cached_property
    def closed_units(self) -> list[str]:
        """The closed units that it would debit or credit."""
        journals = (self._stood, self.close.journal if self.close else None)
        return [] if self.closed is None else booked_to(self.closed, journals)

    @cached_property
    def changes(self) -> Changes | None:
        if self._stood is None or self.close is None or self.close.journal is None:
            return None
        before, after = self._stood, self.close.journal
        dimensions = self.close.book.dimensions
        return changes_between(self.taken_back, self.close.pools, before, after, dimensions)

    @cached_property
    def id(self) -> str:
        """Names what would be posted, and what that follows for each pool."""
        if self.is_empty:
            return self.standing.postings[-1].id if self.standing.postings else ""
        digest = hashlib.sha256(f"{self.request.period} {self.request.booked_in}".encode())
        touched = self._touched
        columns = [touched, self.standing.latest.reindex(touched, fill_value="")]
        if self.close and self.close.journal is not None:
            columns += [self.booked, *(self.close.pools[part] for part in PARTS)]
            digest.update(self.close.journal["posted_minor"].to_numpy().astype("<i8").tobytes())
        if not len(touched):
            columns.append(pd.Index([self.standing.postings[-1].id]))
        for column in columns:
            digest.update("\0".join(["", *column.tolist(), "\n"]).encode())
        return digest.hexdigest()[:12]

    def obstacles(self, history: History, first_period: str | None) -> list[Problem]:
        """What the ledger's controls have against posting it."""
        request, found = self.request, []
        posted = [entry.id for entry in self.standing.postings] if self.is_empty else []
        if request.approved is not None and request.approved not in [self.id, *posted]:
            found.append(
                f"What would be posted is {self.id}, not the approved {request.approved}: the "
                "inputs, the settings, the options or the ledger have changed since. Preview it "
                "again, and approve the new id."
            )
        if self.is_empty:
            return [Problem(each) for each in found]
        if self.close and request.period < (first_period or ""):
            found.append(
                f"{request.period} is before the project's first_period, {first_period}. It can "
                "be previewed, never posted."
            )
        if history.is_locked(request.booked_in):
            found.append(
                f"The ledger is locked through {history.locked_through}, so nothing more can be "
                f"dated in {request.booked_in}. Book it in an open period with --book-in, or use "
                "`tieout unlock`."
            )
        found += self._misdated(history)
        if self.closed_units and not request.allow_closed:
            found.append(
                f"This would be booked to {listed(self.closed_units)}, closed by "
                f"{request.booked_in} according to the units list. Book it in an earlier open "
                'period, or correct `until`, or add --allow-closed --reason "why".'
            )
        if self.left_standing and self._new:
            found.append(
                f"{listed(self._new)} would be new in {request.period}, beside "
                f"{listed(self.left_standing)}, posted and no longer in the inputs. If a pool was "
                "renamed, its cost would be charged twice. Cover both with --pool, or leave out "
                '--pool and --except, and add --restate --reason "why"; or put the rows back.'
            )
        problems = [Problem(each) for each in found]
        if self.changes and not request.restate:
            pools = list(self.changes.causes)
            problems += [
                Problem(f"Pool {pool} is already posted. {self.changes.sentence(pool)}", pool)
                for pool in pools[:MOST_PROBLEMS]
            ]
            remedy = 'add --restate --reason "why"; to keep what is posted, put the inputs back.'
            problems.append(Problem(f"To reverse and rebook {listed(pools)}, {remedy}"))
        return problems

    def _misdated(self, history: History) -> list[str]:
        booked_in, latest = self.request.booked_in, self.standing.latest
        follows = set(latest[keys.among(latest.index, self._touched)].unique())
        last = max((e.booked_in for e in self.standing.postings if e.id in follows), default="")
        if booked_in < last:
            # The general ledger would hold the pool twice, or not at all, for the months between.
            return [
                f"This follows a posting for {self.request.period} that is dated in {last}, so it "
                f"cannot be dated in {booked_in}. Add --book-in {last}, or a later period."
            ]
        # No later posting could be dated before this one, so a slip of the year must not pass.
        known = [f"{date.today():%Y-%m}", self.request.period, history.locked_through or "", last]
        if booked_in > calendar.shifted(max(known), 12):
            return [f"--book-in {booked_in} is more than a year ahead. Check the year."]
        return []

    def draft(self) -> Draft:
        contents: dict[str, pd.DataFrame | bytes] = {}
        if self._stood is not None:
            contents["reversal.parquet"] = negated(self._stood)
            contents["reversed.parquet"] = self.taken_back[["pool"]]
        if self.close and self.close.journal is not None:
            contents["journal.parquet"] = self.close.journal
            contents["pools.parquet"] = self.close.pools
            contents["record.json"] = self.close.record.to_json()
            for role, table in self.close.book.inputs.tables.items():
                contents[f"input_{role}.parquet"] = table.rows
                if table.source_rows is not None:
                    contents[f"extract_{role}.parquet"] = table.source_rows.astype("category")
        return Draft(
            "reverse" if not self.close else "restate" if len(self.taken_back) else "close",
            self.request.period,
            self.request.booked_in,
            self.id,
            self.request.reason.strip(),
            PostingDetail(
                booked=len(self.booked),
                reversed=len(self.taken_back),
                accepted=list(self.close.record.accepted) if self.close else [],
                outstanding=self.outstanding,
                closed_units=self.closed_units,
            ).plain(),
            contents,
        )


def plan(close: Close, standing: Standing, request: Request, closed: pd.DataFrame | None) -> Plan:
    """Books the pools that are new or changed, and reverses those that changed or vanished."""
    posted = standing.pools
    settled = [] if close.settled is None else close.settled["pool"].tolist()
    if settled and not (len(posted) and same_as(close.settled, posted).all()):
        raise Refused(f"Another run changed {request.period} while this one worked. Run it again.")
    if len(posted):
        # Another run may have posted the same pools in the meantime.
        overtaken = close.book.names[same_as(close.pools, posted)].tolist()
        close, settled = close.without(overtaken), settled + overtaken

    affected = ~keys.among(posted["pool"], settled)
    if request.is_partial:
        affected &= np.array([request.covers(pool) for pool in posted["pool"]], bool)
    waiting = close.book.inputs.left_out.union(standing.outstanding)
    # A late pool stays outstanding until it arrives, or is given up by name and on the record.
    given_up = request.pools if request.restate else ()
    outstanding = sorted(
        pool
        for pool in waiting.difference(posted["pool"].tolist(), close.book.names.tolist())
        if not (keys.matches(pool, given_up) and request.covers(pool))
    )
    untouched = posted["pool"][~affected].tolist()
    gone = () if close.totalled is None else sorted(set(untouched) - close.totalled)
    return Plan(request, standing, close, posted[affected], outstanding, tuple(gone), closed)
