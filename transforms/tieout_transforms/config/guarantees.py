"""Explains which site of a stack makes its pools tie, for reports and `tieout stack`."""

from dataclasses import dataclass

from tieout_transforms.config.stack import Stack
from tieout_transforms.sites.penalty import Penalty

_KINDS = {
    "algebraic": "It adjusts the model's figures until they add up, whatever "
    "the model did. It is a separate step, which holds only if it is run.",
    "structural": "The lines are built from the total, so they cannot miss it. For the same "
    "reason this stack cannot notice a wrong total: check the total where it comes from.",
    "procedural": "The lines stay as the model gave them, and what they miss is posted as a line "
    "labelled Plug. That amount is a remainder, not an allocation.",
}
_PRICED = (
    "Each line is the price times its driver, rounded alone. What the lines leave of the pool is "
    "posted as under-recovery, and what they charge beyond it as over-recovery."
)
_TRUE_UP = "At the end of each {}, the year's cost so far is shared by the year's driver values."
_NOTHING = (
    "Nothing holds the tie-out. The pool ties only if the model's figures happen to come within "
    "the stack's tolerance; otherwise the close is refused."
)


@dataclass(frozen=True)
class StackGuarantee:
    """Which site of a stack makes its pools tie, and how strong that guarantee is."""

    steps: str
    """The whole stack on one line."""
    sites: tuple[str, ...]
    site: str | None
    """The site that holds the tie-out, if any does."""
    guarantee: str
    arithmetic: str
    """Where the guarantee holds: "in cents", "over the reals" or "nowhere"."""
    explanation: str


def guarantee_of(stack: Stack) -> StackGuarantee:
    true_up = f" {_TRUE_UP.format(stack.true_up)}" if stack.true_up else ""
    if stack.price is not None:
        words = _PRICED + true_up
        return StackGuarantee(str(stack), ("price",), "recovery", "procedural", "in cents", words)
    holder = None
    for site in stack.sites:
        if site.guarantee == "statistical":
            # A penalty leaves amounts that already tie alone. Nothing says that of other sites.
            holder = holder if isinstance(site, Penalty) else None
        elif site.guarantee != "procedural" or holder is None:
            holder = site
    nothing = _NOTHING if stack.total == "known" else "Nothing ties the lines to the model's total."
    sentences = [_KINDS[holder.guarantee] if holder else nothing]
    if holder is None and any(isinstance(site, Penalty) for site in stack.sites):
        sentences.append("A penalty makes the miss smaller, and never makes it zero.")
    if holder and holder is not stack.sites[0] and stack.sites[0].guarantee == "structural":
        sentences.append(
            f"The {stack.sites[0].site} site first builds the lines from the total, so this stack "
            "cannot notice a wrong total."
        )
    if holder and stack.plug and holder is not stack.plug:
        sentences.append("The plug after it is a backstop, and should stay at zero.")
    if stack.total == "predicted":
        sentences.append(
            "The total is the model's own, so nothing outside the model confirms it: the pool is "
            "credited with whatever is posted."
        )
    elif holder:
        sentences.append(_rounding_sentence(stack))
    if holder is None:
        guarantee, arithmetic = "statistical" if stack.sites else "none", "nowhere"
    else:
        guarantee = holder.guarantee
        arithmetic = "in cents" if guarantee == "procedural" else "over the reals"
    return StackGuarantee(
        str(stack),
        tuple(map(str, stack.sites)),
        holder.site if holder else None,
        guarantee,
        arithmetic,
        " ".join(sentences) + true_up,
    )


def _rounding_sentence(stack: Stack) -> str:
    if stack.round_to:
        return (
            f"Lines are charged in steps of {stack.round_to}; Rounding differences takes the rest."
        )
    if stack.rounding == "largest_remainder":
        return "Largest-remainder rounding then keeps the sum exact in cents."
    return "Each line is then rounded alone, and Rounding differences takes the odd cents."
