"""What each kind of entry says in its `detail`."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from tieout.ledger.entries import Entry


class Detail(BaseModel):
    """A field that a later format added has a default, so that earlier entries still read."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls.model_validate(entry.detail)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class PostingDetail(Detail):
    booked: int
    reversed: int
    """Like `booked`, a number of pools."""
    accepted: list[str]
    """Pools that were let past `max_adjustment`."""
    outstanding: list[str]
    """Pools that the period has and that were left for later."""
