"""One step on a line's way to its amount."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    name: str
    effect_micro: int | None
    """None for a figure that the next steps start from: the model's, or one just converted."""
    amount_micro: int
    local: tuple[str, int] | None = None
    """The currency and its exponent, once the amounts are no longer in the pool's."""
