"""The base class of every site."""

from abc import abstractmethod
from typing import ClassVar, Literal

from tieout_transforms.exact.amounts import Amounts
from tieout_transforms.exact.integers import Ints
from tieout_transforms.options import Options
from tieout_transforms.pool_batch import PoolBatch
from tieout_transforms.problems import Note

Guarantee = Literal["statistical", "algebraic", "procedural", "structural"]


class Site(Options):
    """One step of a stack.

    Subclass it to write a site of your own.

    Its fields are its options in the project file. Set `guarantee`, and implement `apply`.
    """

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
    def apply(self, pools: PoolBatch, amounts: Amounts) -> Amounts:
        """Adjusts the amounts of a batch of pools.

        Args:
            pools: The pools, with their allocation `rows` and their `totals_minor`.
            amounts: Each row's amount after the sites before this one.

        Returns:
            The new amounts, one for each row.

        Raises:
            Refused: From `pools.refuse`, for the pools that the site cannot handle.
        """

    def weights_of(self, pools: PoolBatch, amounts: Amounts) -> tuple[Ints, tuple[Note, ...]]:
        """Returns the weights by which lines follow the total.

        Only sites that loops allow have them.
        """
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
