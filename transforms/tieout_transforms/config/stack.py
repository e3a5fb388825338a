"""A stack: which pools it takes, its sites in order, its rounding and its limits."""

from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator, model_validator

from tieout_transforms.config.options import (
    Number,
    Options,
    Percentage,
    Period,
    Positive,
    billionths,
)
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.rounding.plain import Method
from tieout_transforms.sites import site_from
from tieout_transforms.sites.nearest import Projection
from tieout_transforms.sites.plug import Plug
from tieout_transforms.sites.shares import Shares
from tieout_transforms.sites.site import Site

_DEFAULT_TOLERANCE_MINOR = 5


class Stack(Options):
    pools: tuple[str, ...] = ()
    since: Period | None = Field(default=None, alias="from")
    until: Period | None = None
    sites: tuple[Annotated[SerializeAsAny[Site], BeforeValidator(site_from)], ...] = Field(
        default_factory=lambda: (Projection(site="project"),)
    )
    total: Literal["known", "predicted"] = "known"
    rounding: Method = "largest_remainder"
    round_to: Positive | None = None
    tolerance: Number | None = None
    max_adjustment: Percentage = "5%"
    solver_seconds: float = Field(default=60, gt=0)

    @field_validator("tolerance", mode="before")
    @classmethod
    def _unambiguous(cls, given: Any) -> Any:
        if isinstance(given, int) and given != 0:
            raise ValueError(
                f'{given} could be major or minor units; write an amount in quotes, as in "0.05"'
            )
        return given

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        for position, site in enumerate(self.sites):
            if site.guarantee == "structural" and position > 0:
                raise ValueError(f"{site.site} reads the model's own output, so it must come first")
            if site.periods_of_history and self.sites[0].reads != "money":
                raise ValueError(
                    f"past errors compare `amount` with actuals, and under {self.sites[0].site} "
                    'it is not the money predicted; use weights = "proportional" or "variance"'
                )
            if isinstance(site, Plug) and position < len(self.sites) - 1:
                raise ValueError("a plug acts on the rounded lines, so no site can come after it")
            if self.total == "predicted" and site.guarantee in ("structural", "procedural"):
                raise ValueError(
                    f'{site.site} needs a known total; remove it or total = "predicted"'
                )
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"`from` ({self.since}) is after `until` ({self.until}); swap them")
        return self

    @property
    def plug(self) -> Plug | None:
        return next((site for site in self.sites if isinstance(site, Plug)), None)

    def in_force(self, period: str) -> bool:
        return (self.since or period) <= period <= (self.until or period)

    def terms(self, exponent: int) -> dict[str, object]:
        """What the stack promises and allows for a pool, as plain figures for the expectations."""

        def minor(amount: Decimal | None, otherwise: int) -> int:
            return otherwise if amount is None else min(int(amount.scaleb(exponent)), NO_BOUND)

        limit, plug = billionths(self.max_adjustment), self.plug
        step = Fraction(self.round_to) * 10**exponent if self.round_to else Fraction(1)
        return {
            "reads": self.sites[0].reads if self.sites else "money",
            "checks_sum": any(isinstance(site, Shares) and site.sum_to for site in self.sites),
            "predicted": self.total == "predicted",
            "non_negative": any(site.floors_at_zero for site in self.sites),
            # A step that is neither whole minor units nor a whole part of one is marked as zero.
            "step_minor": min(step.numerator, NO_BOUND) if 1 in step.as_integer_ratio() else 0,
            "rounds_alone": self.rounding != "largest_remainder",
            "reconciles": any(site.reads == "money" and site is not plug for site in self.sites),
            "tolerance_minor": minor(self.tolerance, _DEFAULT_TOLERANCE_MINOR),
            "adjustment_limit_ppb": NO_BOUND if limit is None else limit,
            "plug_limit_minor": minor(plug.limit, NO_BOUND) if plug else 0,
            "plug_on_line": plug is not None and plug.to != "account",
        }

    def affecting_amounts(self) -> dict[str, Any]:
        """The settings that decide a pool's amounts, where they differ from the built-in values."""
        chosen = self.model_dump(
            mode="json", include={"total", "rounding", "round_to"}, exclude_defaults=True
        )
        sites = [
            site.model_dump(mode="json", exclude=set(site.limits), exclude_defaults=True)
            for site in self.sites
        ]
        return chosen if sites == [{"site": "project"}] else {**chosen, "sites": sites}

    def cannot_hold_identities(self) -> str | None:
        """Why this stack cannot take a pool with known subtotals or identities, if it cannot."""
        if self.rounding != "largest_remainder":
            return f'rounding = "{self.rounding}" rounds each line alone. Use "largest_remainder".'
        if self.round_to is not None:
            return "`round_to` charges whole steps, which subtotals need not be. Remove it."
        tying = [site for site in self.sites if site.guarantee in ("algebraic", "structural")]
        if tying and not any(site.holds_identities for site in tying):
            return f"{tying[0].site} holds only the pool's total. Add a project site after it."
        return None

    def __str__(self) -> str:
        steps = f" to {self.round_to}" if self.round_to else ""
        return " → ".join([*map(str, self.sites), f"{self.rounding}{steps}"])
