"""All that a backfill keeps of each period: one row of its table."""

from dataclasses import dataclass, field
from typing import Literal, Self

from tieout.close.run import Outcome, Status
from tieout_transforms.problems import Refused, counted

_MOST_POOLS = 3


@dataclass(frozen=True)
class Row:
    period: str
    status: Status | Literal["skipped"]
    id: str | None = None
    booked: int = 0
    """The pools that were posted, or in a preview would be."""
    reversed: int = 0
    warnings: int = 0
    note: str = ""
    problems: list[str] = field(default_factory=list)
    changed: dict[str, list[str]] = field(default_factory=dict)
    """By posted pool, what has changed since."""

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        period, plan, changes = outcome.request.period, outcome.plan, outcome.changes
        changed = changes.causes if changes else {}
        problems = [each.message for each in outcome.problems or outcome.obstacles]
        if outcome.status == "refused" or plan is None:
            return cls(period, "refused", note=_brief(problems), problems=problems, changed=changed)
        notes = []
        if problems:
            notes.append(f"A close would be refused: {problems[-1]}")
        if changes:
            verb, first = "moved" if outcome.entry else "would move", [*changed][:_MOST_POOLS]
            notes += [f"{pool}: {changes.sentence(pool, 3, verb)}" for pool in first]
        if len(changed) > _MOST_POOLS:
            notes.append(f"And {counted(len(changed) - _MOST_POOLS, 'more pool')}.")
        return cls(
            period,
            "unchanged" if plan.is_empty else outcome.status,
            outcome.id,
            len(plan.booked),
            len(plan.taken_back),
            len(outcome.warnings),
            " ".join(notes),
            problems,
            changed,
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
    """The first problem and the last, which is where a control gives its remedy."""
    if len(problems) <= 2:
        return " ".join(problems)
    return f"{problems[0]} ({len(problems) - 2:,} more are in --format json.) {problems[-1]}"
