"""Lets a long loop say how far it is. Nothing is drawn unless a command listens."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")


class Listener(Protocol):
    """Gives the same items in the same order, and shows how many have been taken."""

    def __call__(self, items: Collection[T], label: str) -> Iterable[T]: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def counted_off(items: Collection[T], label: str) -> Iterable[T]:
    """The items, for one loop. `label` says what they are, as in "periods"."""
    listener = _listener.get()
    return listener(items, label) if listener else items


@contextmanager
def heard_by(listener: Listener) -> Iterator[None]:
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)
