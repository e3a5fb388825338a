"""What every site is: typed options, the guarantee it claims, and its arithmetic."""

from abc import abstractmethod
from typing import ClassVar, Literal

from tieout_transforms.config.options import Options
from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.problems import Note
from tieout_transforms.sites.pools import Pools

Guarantee = Literal["statistical", "algebraic", "procedural", "structural"]


class Site(Options):
    """One step of a stack. Its fields are its options in the project file."""

    site: str

    guarantee: ClassVar[Guarantee] = "statistical"
    """`statistical` promises no tie. `algebraic` and `structural` tie over the reals, and
    `structural` must come first. `procedural` is the plug's, and ties in cents."""
    holds_identities: ClassVar[bool] = False
    """Whether the guarantee covers subtotals and identities, and not only the pool's total."""
    reads: ClassVar[Literal["money", "shares", "logits", "particular"]] = "money"
    """What the `amount` column means when this site comes first."""
    limits: ClassVar[frozenset[str]] = frozenset()
    """Options that can refuse a pool but never change its amounts."""

    @abstractmethod
    def apply(self, pools: Pools, amounts: Amounts) -> Amounts:
        """The rows' new amounts. `pools.refuse` turns down pools that cannot be done."""

    def weights_of(self, pools: Pools, amounts: Amounts) -> tuple[Ints, tuple[Note, ...]]:
        """For a built-in site that a loop may use: the weights by which lines follow the total."""
        raise NotImplementedError(f"{self.site} cannot be used in a loop")

    @property
    def periods_of_history(self) -> int:
        """How many earlier periods the site reads."""
        return 0

    @property
    def needs_structure(self) -> bool:
        """Whether each pool must come alone, and with a `structure` even if it has one total."""
        return False

    @property
    def floors_at_zero(self) -> bool:
        """Whether the site promises that no line is negative."""
        return False

    def __str__(self) -> str:
        options = self.model_dump(mode="json", exclude_defaults=True, exclude={"site"})
        shown = ", ".join(f"{name} = {value}" for name, value in options.items())
        return f"{self.site} ({shown})" if shown else self.site
