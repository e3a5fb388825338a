"""The options of one run."""

import shlex
from dataclasses import dataclass

from tieout_transforms import calendar
from tieout_transforms.exact import keys
from tieout_transforms.problems import UsageError


@dataclass(frozen=True)
class Request:
    """The period and the options of a close, a preview or a reversal."""

    period: str
    restate: bool = False
    reason: str = ""
    pools: tuple[str, ...] = ()
    """Close only these. As in `excepted`, `*` and `?` are wildcards."""
    excepted: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    """Pools to let past `max_adjustment`, each by its exact name."""
    book_in: str | None = None
    approved: str | None = None
    """The id that a preview gave."""
    allow_closed: bool = False
    """Whether to post to units that have closed by `book_in`."""

    def __post_init__(self) -> None:
        calendar.checked_period(self.period)
        calendar.checked_period(self.booked_in)
        if self.booked_in < self.period:
            raise UsageError(
                f"--book-in {self.book_in} is before {self.period}. Name a later period."
            )

    @property
    def booked_in(self) -> str:
        return self.book_in or self.period

    @property
    def is_partial(self) -> bool:
        return bool(self.pools or self.excepted)

    @property
    def options(self) -> list[str]:
        """The options as they would be written on the command line, without the reason."""
        named = {"pool": self.pools, "except": self.excepted, "accept": self.accept}
        named |= {"book-in": (self.book_in,) if self.book_in else ()}
        named |= {"approved": (self.approved,) if self.approved else ()}
        flags = {"--restate": self.restate, "--allow-closed": self.allow_closed}
        return [
            *(
                f"--{option} {shlex.quote(value)}"
                for option, values in named.items()
                for value in values
            ),
            *(flag for flag, given in flags.items() if given),
        ]

    def covers(self, pool: str) -> bool:
        chosen = not self.pools or keys.matches(pool, self.pools)
        return chosen and not keys.matches(pool, self.excepted)

    def require_reason(self) -> None:
        options = {
            "--restate": self.restate,
            "--accept": self.accept,
            "--allow-closed": self.allow_closed,
        }
        for option, given in options.items():
            if given and not self.reason.strip():
                raise UsageError(f'{option} goes on the record, and needs --reason "why".')
