"""`[cascade]` and `[pools.NAME]`: which pools receive each other's charges, and how."""

from typing import Literal, Self

from pydantic import Field, StrictBool, model_validator

from tieout_transforms.options import Key, Options, Patterns


class Cascade(Options):
    method: Literal["step_down", "reciprocal", "direct"]
    """Which other pools a pool may charge: none, the later ones, or any."""
    order: Patterns = ()
    """For `step_down`, the pools in order.

    Those that one pattern matches go in the order of their names.
    """

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.method == "step_down" and not self.order:
            raise ValueError('step_down needs the pools\' order, as in order = ["FAC", "IT"]')
        if self.method != "step_down" and self.order:
            raise ValueError(f"`order` is for step_down, and {self.method} has none; take it out")
        return self


class PoolOptions(Options):
    source: dict[str, Key] = Field(default={})
    """The cost centre or entity that the pool's cost is taken from, such as `{ unit = "110" }`."""
    receives: StrictBool = True
    """Whether the pool receives what other pools charge to its source."""
    credit: dict[str, Key] = Field(default={})
    """The clearing centre that takes the credits of `[accounts.natural]`, in place of its
    source."""
