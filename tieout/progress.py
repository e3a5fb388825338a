"""Lets a long loop report its progress. Nothing is drawn unless a command is listening."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol, TypeVar

T = TypeVar("T")


class Listener(Protocol):
    """Yields the same items in the same order, and shows how many have been taken."""

    def __call__(self, items: Collection[T], label: str) -> Iterable[T]: ...


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def track(items: Collection[T], label: str) -> Iterable[T]:
    """Wraps items to report a loop's progress. `label` says what they are, as in "periods"."""
    listener = _listener.get()
    return listener(items, label) if listener else items


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)
