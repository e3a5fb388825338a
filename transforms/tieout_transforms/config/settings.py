"""The settings that decide a close's journal. File locations are not among them."""

import re
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, field_validator, model_validator

from tieout_transforms.config.cascade import Cascade, PoolOptions
from tieout_transforms.config.custom_suite import Suite
from tieout_transforms.config.entities import Entities
from tieout_transforms.config.stack import Stack
from tieout_transforms.config.warning_options import Warnings
from tieout_transforms.exact import keys, money
from tieout_transforms.journal_schema import INTERCOMPANY
from tieout_transforms.options import Options, unknown_name
from tieout_transforms.problems import UsageError
from tieout_transforms.sites.shares import Shares

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
DEFAULT = "default"

_RESERVED = re.compile(
    "period|pool|amount|variance|min|max|fixed|account|model_version|total|currency|identity|"
    "coefficient|name|from|until|coordinate|value|kind|model|reconciliation|rounding|posted|"
    "exponent|posting|booked_in|reversal|ref|line|debit|credit|(_|source_).*|.*_(minor|micro)|"
)

_RESERVED_BY_ENTITIES = frozenset(
    ["counterparty", "markup", "local", "local_currency", "pool_currency", "pool_amount"]
)

Code = Annotated[str, Field(pattern=r"^[A-Za-z0-9]{1,10}$")]
Account = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


class NaturalAccounts(Options):
    """The templates of the accounts that a journal by natural account posts to.

    They may use `{account}`, `{pool}` and the dimensions.
    """

    debit: Account
    """The account debited with each natural account's part of a final charge."""
    credit: Account
    """The account credited with each natural account of a pool's own cost."""


class Accounts(Options):
    """The templates of the journal's accounts, which may use `{pool}` and the dimensions.

    The three intercompany accounts may use `{pool}`, the entity and `{counterparty}`.
    """

    allocation: Account
    """The account debited with each line, unless the line has an `account` of its own."""
    pool: Account
    """The account credited with each pool's total, unless the pool has an `account` of its own."""
    rounding_differences: Account
    """The account debited with the Rounding differences line."""
    plug: Account | None = None
    """The account debited with a plug. Only a stack with a plug needs it."""
    recovery: Account | None = None
    """The account debited with under-recovery, and credited with over-recovery, under a `price`."""
    natural: NaturalAccounts | None = None
    """Has the journal keep each cost's natural account."""
    due_from: Account | None = None
    """The account debited with what another legal entity owes the pool's."""
    due_to: Account | None = None
    """The account credited with the same debt, in that entity's books."""
    markup: Account | None = None
    """The account credited with the mark-up on a charge to another entity."""


class Settings(Options):
    currency: str
    """The ISO 4217 code of the pools that name no currency of their own."""
    dimensions: tuple[str, ...] = Field(default=("unit",), min_length=1)
    """The columns that say who a line is charged to, such as `["division", "unit"]`."""
    minor_units: dict[Code, Annotated[int, Field(ge=0, le=4)]] = Field(default={})
    """The number of decimals, 0 to 4, of each currency that ISO 4217 lacks."""
    accounts: Accounts
    """The accounts that each pool's journal debits and credits."""
    stacks: dict[str, Stack] = Field(default={}, validate_default=True)
    """The methods that make pools add up, by name.

    `default` takes the pools that no other names.
    """
    pools: dict[str, PoolOptions] = Field(default={})
    """Where each pool's cost sits, by the pool's name."""
    cascade: Cascade | None = None
    """How pools charge each other."""
    entities: Entities | None = None
    """The legal entities, and the currency of each."""
    warnings: Warnings = Field(default_factory=Warnings)
    """When a close warns, which warnings block it, and which are acknowledged."""
    expectations: tuple[Suite, ...] = ()
    """Great Expectations suites of your own, which every close is checked against."""

    @field_validator("currency")
    @classmethod
    def _capitals(cls, code: str) -> str:
        return code.strip().upper()

    @field_validator("minor_units")
    @classmethod
    def _codes_in_capitals(cls, given: dict[str, int]) -> dict[str, int]:
        return {code.upper(): exponent for code, exponent in given.items()}

    @field_validator("dimensions")
    @classmethod
    def _refuse_reserved_names(cls, dimensions: tuple[str, ...]) -> tuple[str, ...]:
        for name in dimensions:
            if _RESERVED.fullmatch(name.lower()) or dimensions.count(name) > 1:
                raise ValueError(
                    f"{name!r} already names another column; call the dimension something else, "
                    "and point it at your column with `columns` under [inputs]"
                )
        return dimensions

    @field_validator("stacks")
    @classmethod
    def _with_default(cls, stacks: dict[str, Stack]) -> dict[str, Stack]:
        default = stacks.get(DEFAULT, Stack())
        if default.pools or default.since or default.until:
            raise ValueError(
                "the default stack takes every pool that no other names, so it has no `pools`, "
                "`from` or `until`; move them to a stack with another name"
            )
        return {DEFAULT: default, **stacks}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if money.exponent_of(self.currency, self.minor_units) is None:
            raise ValueError(
                f"currency {self.currency!r} is not in ISO 4217; correct it, or give its number "
                "of decimals under [minor_units]"
            )
        self._check_entities()
        self._check_natural_accounts()
        between = ["pool", "counterparty", *([self.entities.dimension] if self.entities else [])]
        templates = self.accounts.model_dump(exclude_none=True)
        templates |= {
            f"natural.{side}": each for side, each in templates.pop("natural", {}).items()
        }
        for kind, template in templates.items():
            known = between if kind in INTERCOMPANY else ["pool", *self.dimensions]
            known = [*known, "account"] if kind.startswith("natural.") else known
            for field in PLACEHOLDER.findall(template):
                if field not in known:
                    raise ValueError(
                        f"accounts.{kind}: {unknown_name('placeholder', field, known)}"
                    )
        for name, stack in self.stacks.items():
            to = stack.plug.to if stack.plug else None
            if to == "account" and self.accounts.plug is None:
                raise ValueError(f"stacks.{name} has a plug, so [accounts] needs a `plug` account")
            if stack.price is not None and self.accounts.recovery is None:
                raise ValueError(
                    f"stacks.{name} has a price, so [accounts] needs a `recovery` account"
                )
            if isinstance(to, dict) and set(to) != set(self.dimensions):
                raise ValueError(
                    f"stacks.{name}: a plug's `to` must give exactly the dimensions "
                    f"{', '.join(self.dimensions)}"
                )
        named = {f"pools.{name}.source": set(each.source) for name, each in self.pools.items()}
        named |= {f"pools.{name}.credit": set(each.credit) for name, each in self.pools.items()}
        named |= {f"stacks.{name}": {*s.only, *s.exclude} for name, s in self.stacks.items()}
        for place, dimensions in named.items():
            for name in sorted(dimensions.difference(self.dimensions)):
                raise ValueError(f"{place}: {unknown_name('dimension', name, self.dimensions)}")
        if self.cascade and "received_by" in self.dimensions:
            raise ValueError("a cascade's lines have `received_by`; rename that dimension")
        return self

    def _check_natural_accounts(self) -> None:
        natural = self.accounts.natural
        for name in (name for name, each in self.pools.items() if each.credit):
            if natural is None:
                raise ValueError(f"pools.{name}: `credit` is for [accounts.natural]; add that")
            if self.entities and self.entities.dimension in self.pools[name].credit:
                raise ValueError(
                    f"pools.{name}.credit: a pool is credited in its own entity; take "
                    f"`{self.entities.dimension}` out"
                )
        for name, stack in self.stacks.items():
            if natural and stack.is_priced_or_trued_up:
                raise ValueError(
                    f"stacks.{name}: a charge under `price` or `true_up` is not made of this "
                    "period's accounts, so it cannot be split by them; take those or "
                    "[accounts.natural] out"
                )

    def _check_entities(self) -> None:
        marked_up = [name for name, stack in self.stacks.items() if stack.markup_ppb]
        if (entities := self.entities) is None:
            for name in marked_up:
                raise ValueError(f"stacks.{name}: `markup` is for other entities; add [entities]")
            return
        if entities.dimension not in self.dimensions:
            raise ValueError(
                f"entities: {unknown_name('dimension', entities.dimension, self.dimensions)}"
            )
        for entity, code in entities.currencies.items():
            if money.exponent_of(code, self.minor_units) is None:
                raise ValueError(
                    f"entities.currencies.{entity}: {code!r} is not in ISO 4217; correct it, or "
                    "give its number of decimals under [minor_units]"
                )
        for kind in INTERCOMPANY if marked_up else INTERCOMPANY[:2]:
            if getattr(self.accounts, kind) is None:
                raise ValueError(f"charges between entities need `{kind}` under [accounts]")
        for name in sorted(_RESERVED_BY_ENTITIES.intersection(self.dimensions)):
            raise ValueError(f"lines between entities have `{name}`; rename that dimension")

    @property
    def entity_dimension(self) -> str | None:
        """The dimension that holds the legal entity, or None if there are no entities."""
        return self.entities.dimension if self.entities else None

    @property
    def centres(self) -> list[str]:
        """The dimensions in which some pool names its cost centre.

        The entity is not one of them.
        """
        stated = {name for each in self.pools.values() for name in each.source}
        stated -= {self.entities.dimension} if self.entities else set()
        return [name for name in self.dimensions if name in stated]

    def by_shares(self) -> Self:
        """Returns a copy in which every stack without a driver reads its amounts as shares."""
        as_shares = {"sites": (Shares(site="shares"),), "total": "known"}
        stacks = {
            n: s if s.driver else s.model_copy(update=as_shares) for n, s in self.stacks.items()
        }
        return self.model_copy(update={"stacks": stacks})

    def assign(self, pools: pd.Index, period: str) -> pd.Categorical:
        """Returns the name of each pool's stack, as a categorical over all the stacks in order."""
        names = list(self.stacks)
        chosen = np.zeros(len(pools), np.int64)
        for position, stack in enumerate(self.stacks.values()):
            if not (stack.pools and stack.in_force(period)):
                continue
            matched = np.array([keys.matches(pool, stack.pools) for pool in pools.tolist()], bool)
            if (twice := np.flatnonzero(matched & (chosen > 0))).size:
                raise UsageError(
                    f"The stacks {names[chosen[twice[0]]]} and {names[position]} both name the "
                    f"pool {pools[twice[0]]} in {period}. Narrow `pools`, `from` or `until` in one."
                )
            chosen[matched] = position
        return keys.from_codes(chosen, names)
