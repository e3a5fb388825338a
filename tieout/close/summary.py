"""A short summary of a close, which a flow returns and a backfill lists."""

from dataclasses import dataclass, field
from typing import Literal, Self

from tieout.close.result import CloseResult, Status
from tieout_transforms.problems import Refused, pluralise

_MOST_POOLS = 3


@dataclass(frozen=True)
class CloseSummary:
    """The outcome of a close in a few plain fields.

    Attributes:
        period: The period.
        status: As in `CloseResult`, or "skipped" for a reversed period that a backfill left alone.
        id: The posting's id, or None if the run was refused.
        booked: How many pools were posted, or in a preview would be.
        reversed: How many pools were reversed.
        warnings: How many warnings there were.
        note: A sentence on what was refused or changed.
        problems: The messages of the problems.
        changed: What has changed in each posted pool.
        report: The path of the report's HTML file.
    """

    period: str
    status: Status | Literal["skipped"]
    id: str | None = None
    booked: int = 0
    reversed: int = 0
    warnings: int = 0
    note: str = ""
    problems: list[str] = field(default_factory=list)
    changed: dict[str, list[str]] = field(default_factory=dict)
    report: str | None = None

    @classmethod
    def of(cls, result: CloseResult) -> Self:
        period, plan, changes = result.request.period, result.plan, result.changes
        changed = changes.causes if changes else {}
        problems = [each.message for each in result.problems or result.obstacles]
        report = str(result.report) if result.report else None
        if result.status == "refused" or plan is None:
            note = _brief(problems)
            return cls(period, "refused", None, 0, 0, 0, note, problems, changed, report)
        notes = [plan.awaits] if result.status == "awaiting_approval" else []
        if problems:
            notes.append(f"A close would be refused: {problems[-1]}")
        if changes:
            verb, first = "moved" if result.entry else "would move", [*changed][:_MOST_POOLS]
            notes += [f"{pool}: {changes.sentence(pool, 3, verb)}" for pool in first]
        if len(changed) > _MOST_POOLS:
            notes.append(f"And {pluralise(len(changed) - _MOST_POOLS, 'more pool')}.")
        return cls(
            period,
            "unchanged" if plan.is_empty else result.status,
            result.id,
            len(plan.booked),
            len(plan.reversed_pools),
            len(result.warnings),
            " ".join(notes),
            problems,
            changed,
            report,
        )

    @classmethod
    def refused(cls, period: str, refusal: Refused) -> Self:
        problems = [each.message for each in refusal.problems]
        return cls(period, "refused", note=_brief(problems), problems=problems)

    @classmethod
    def left_reversed(cls, period: str) -> Self:
        note = f"It was reversed. To post it again, use `tieout close {period}` or --restate."
        return cls(period, "skipped", note=note)


def _brief(problems: list[str]) -> str:
    """Returns the first problem and the last, which is where a control gives its remedy."""
    if len(problems) <= 2:
        return " ".join(problems)
    return f"{problems[0]} ({len(problems) - 2:,} more are in --format json.) {problems[-1]}"
