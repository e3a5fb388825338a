"""A stack: which pools it takes, its sites in order, its rounding and its limits."""

from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator, model_validator

from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.options import (
    Number,
    Options,
    Patterns,
    Percentage,
    Period,
    Positive,
    parts_per_billion,
)
from tieout_transforms.rounding.one_total import Method
from tieout_transforms.sites import site_from
from tieout_transforms.sites.plug import Plug
from tieout_transforms.sites.projection import Projection
from tieout_transforms.sites.shares import Shares
from tieout_transforms.sites.site import Site

_DEFAULT_TOLERANCE_MINOR = 5


class Stack(Options):
    pools: tuple[str, ...] = ()
    """The pools that use this stack.

    `*` and `?` are wildcards. A pool may have only one stack in a period.
    """
    since: Period | None = Field(default=None, alias="from")
    """The first period in which the stack applies."""
    until: Period | None = None
    """The last period in which the stack applies."""
    driver: str | Annotated[dict[str, Positive], Field(min_length=1)] | None = None
    """The driver that gives its pools their lines, in place of the allocations.

    A table of relative weights, such as `{ headcount = 1, revenue = 1 }`, blends several.
    """
    price: Number | None = None
    """What one of the driver's units costs, such as `"60.00"`. The rest of the pool is recovery."""
    true_up: Literal["period", "quarter", "year"] | None = None
    """How often the year's cost so far is shared out again, by the year's driver values."""
    only: dict[str, Patterns] = Field(default={})
    """Patterns by dimension. A row of the driver is taken only if it matches in every one."""
    exclude: dict[str, Patterns] = Field(default={})
    """Patterns by dimension. A row of the driver is left out if it matches in any."""
    sites: tuple[Annotated[SerializeAsAny[Site], BeforeValidator(site_from)], ...] = Field(
        default_factory=lambda: (Projection(site="project"),)
    )
    """The steps, in order. The default is `project`, or `shares` if there is a driver."""
    total: Literal["known", "predicted"] = "known"
    """Whether the pools input gives the total, or the model predicts it too."""
    rounding: Method = "largest_remainder"
    """How lines are rounded. `half_up` and `half_even` round each line by itself."""
    round_to: Positive | None = None
    """The step that lines are rounded to, such as `"1.00"`. The default is one minor unit."""
    tolerance: Number | None = None
    """The largest gap that counts as rounding, such as `"0.10"`. The default is 5 minor units."""
    max_adjustment: Percentage = "5%"
    """How much of a pool its sites may move before it is refused, or `"off"`."""
    markup: Percentage = "off"
    """A percentage, such as `"5%"`, added to the lines that go to another legal entity."""
    solver_seconds: float = Field(default=60, gt=0)
    """The time limit of each attempt to round a grid."""

    @model_validator(mode="before")
    @classmethod
    def _default_to_shares_with_driver(cls, given: Any) -> Any:
        driven = isinstance(given, dict) and given.get("driver")
        return {"sites": [{"site": "shares"}], **given} if driven else given

    @field_validator("tolerance", mode="before")
    @classmethod
    def _refuse_bare_integer(cls, given: Any) -> Any:
        if isinstance(given, int) and given != 0:
            raise ValueError(
                f'{given} could be major or minor units; write an amount in quotes, as in "0.05"'
            )
        return given

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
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
        if (self.only or self.exclude) and not self.driver:
            raise ValueError("`only` and `exclude` choose rows of a driver; name its `driver`")
        if self.driver and self.total == "predicted":
            raise ValueError('a driver divides a known total; remove total = "predicted"')
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"`from` ({self.since}) is after `until` ({self.until}); swap them")
        return self

    @model_validator(mode="after")
    def _check_driver(self) -> Self:
        if self.blend and (self.reads != "shares" or self.checks_sum):
            raise ValueError(
                "a blend gives shares, so the first site must be `shares`, without `sum_to`"
            )
        if not self.is_priced_or_trued_up:
            return self
        setting = "`true_up`" if self.price is None else "`price`"
        if not isinstance(self.driver, str):
            raise ValueError(
                f"{setting} counts each unit's use, which a blend or a model does not give; name "
                "one `driver`"
            )
        if [site.site for site in self.sites] != ["shares"]:
            raise ValueError(
                f"{setting} decides every line, so no other site or plug may move one; take "
                "`sites` out"
            )
        if self.rounding != "largest_remainder" or self.round_to:
            raise ValueError(f"{setting} has its own rounding; take `rounding` and `round_to` out")
        return self

    @property
    def blend(self) -> dict[str, Decimal]:
        """The weight of each driver that it blends. It is empty if it blends none."""
        return self.driver if isinstance(self.driver, dict) else {}

    @property
    def drivers(self) -> list[str]:
        """The names of the drivers that it reads."""
        return [self.driver] if isinstance(self.driver, str) else sorted(self.blend)

    def driver_name(self, name: str) -> str:
        """Returns the name of the table that its lines come from, given the stack's own name."""
        return f"blend of {name}" if self.blend else str(self.driver)

    @property
    def is_priced_or_trued_up(self) -> bool:
        return self.price is not None or self.true_up is not None

    @property
    def plug(self) -> Plug | None:
        return next((site for site in self.sites if isinstance(site, Plug)), None)

    def same_lines_as(self, other: Self) -> bool:
        return (self.driver, self.only, self.exclude) == (other.driver, other.only, other.exclude)

    def in_force(self, period: str) -> bool:
        return (self.since or period) <= period <= (self.until or period)

    @property
    def reads(self) -> str:
        """What the `amount` column means."""
        return self.sites[0].reads if self.sites else "money"

    @property
    def checks_sum(self) -> bool:
        return any(isinstance(site, Shares) and site.required_sum for site in self.sites)

    @property
    def states_sum(self) -> bool:
        """Whether `sum_to` is set, either to a figure or to "off"."""
        return any(isinstance(site, Shares) and site.sum_to for site in self.sites)

    @property
    def keeps_zeros(self) -> bool:
        """Whether a line whose amount is zero is charged nothing, if its bounds allow."""
        return all(
            site.site == "shares"
            or (isinstance(site, Projection) and site.weights == "proportional")
            or (isinstance(site, Plug) and site.to == "account")
            for site in self.sites
        )

    @property
    def periods_of_history(self) -> int:
        return max((site.periods_of_history for site in self.sites), default=0)

    @property
    def adjustment_limit_ppb(self) -> int:
        limit = parts_per_billion(self.max_adjustment)
        return NO_BOUND if limit is None else limit

    @property
    def markup_ppb(self) -> int:
        return parts_per_billion(self.markup) or 0

    def step_minor(self, exponent: int) -> int:
        """Returns `round_to` in minor units, or zero if it does not fit the currency's minor
        unit."""
        step = Fraction(self.round_to) * 10**exponent if self.round_to else Fraction(1)
        return min(step.numerator, NO_BOUND) if 1 in step.as_integer_ratio() else 0

    def tolerance_minor(self, exponent: int) -> int:
        return _minor(self.tolerance, exponent, _DEFAULT_TOLERANCE_MINOR)

    def plug_limit_minor(self, exponent: int) -> int:
        return _minor(self.plug.limit, exponent, NO_BOUND) if self.plug else 0

    def affecting_amounts(self) -> dict[str, Any]:
        """Returns the settings that decide a pool's amounts and differ from their defaults."""
        chosen = self.model_dump(
            mode="json",
            include={"total", "rounding", "round_to", "price", "true_up"},
            exclude_defaults=True,
        )
        sites = [
            site.model_dump(mode="json", exclude=set(site.limits), exclude_defaults=True)
            for site in self.sites
        ]
        return chosen if sites == [{"site": "project"}] else {**chosen, "sites": sites}

    def cannot_hold_identities(self) -> str | None:
        """Returns why this stack cannot take a pool with subtotals or identities, or None if it
        can."""
        if self.is_priced_or_trued_up:
            return "`price` and `true_up` decide every line. Remove them, or the subtotals."
        if self.rounding != "largest_remainder":
            return f'rounding = "{self.rounding}" rounds each line alone. Use "largest_remainder".'
        if self.round_to is not None:
            return "`round_to` charges whole steps, which subtotals need not be. Remove it."
        tying = [site for site in self.sites if site.guarantee in ("algebraic", "structural")]
        if tying and not any(site.holds_identities for site in tying):
            return f"{tying[0].site} holds only the pool's total. Add a project site after it."
        return None

    def cannot_override(self, *, has_structure: bool) -> str | None:
        """Returns why a pool of this stack cannot have an override, or None if it can.

        `has_structure` says whether the pool has subtotals, identities or a basis.
        """
        if self.is_priced_or_trued_up:
            return "its stack has `price` or `true_up`, which decide every line"
        if self.total == "predicted":
            return "its total is predicted, so there is no known rest for the others to share"
        if has_structure:
            return "subtotals, identities or a basis, which sharing out the rest would break"
        if not any(site.guarantee in ("algebraic", "structural") for site in self.sites):
            return "no site of its stack shares the pool out, so none can share the rest"
        return None

    def cannot_loop(self) -> str | None:
        """Returns why this stack cannot take a pool that is in a loop, or None if it can."""
        for site in self.sites:
            if site.site not in ("shares", "softmax", "project") or site.needs_structure:
                return f"its stack has the site {site}"
            if site.floors_at_zero:
                return "its stack has non_negative = true"
        if self.is_priced_or_trued_up:
            return "its stack has `price` or `true_up`"
        if self.round_to is not None:
            return "its stack has `round_to`"
        if self.rounding != "largest_remainder":
            return f'its stack has rounding = "{self.rounding}"'
        return None if self.sites else "its stack has no site that ties"

    def __str__(self) -> str:
        steps = f" to {self.round_to}" if self.round_to else ""
        sites = list(map(str, self.sites)) if self.price is None else [f"price {self.price:f}"]
        if self.true_up:
            sites.append(f"true-up each {self.true_up}")
        elif self.price is not None:
            return f"{sites[0]} → half_up → recovery"
        return " → ".join([*sites, f"{self.rounding}{steps}"])


def _minor(amount: Decimal | None, exponent: int, otherwise: int) -> int:
    return otherwise if amount is None else min(int(amount.scaleb(exponent)), NO_BOUND)
