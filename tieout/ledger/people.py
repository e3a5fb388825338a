"""Identifies who is running Tieout. The name is recorded, and is not authenticated."""

import getpass
import os
import unicodedata

from pydantic import BaseModel


class Person(BaseModel, frozen=True, defer_build=True):
    who: str
    login: str = ""
    """The operating system's login. It is empty in ledger format 1."""

    def is_called(self, name: str) -> bool:
        return _folded(self.who) == _folded(name)

    def __str__(self) -> str:
        return self.who if self.login in ("", self.who) else f"{self.who} (login {self.login})"


def current_user() -> str:
    return os.environ.get("TIEOUT_USER", "").strip() or system_login()


def system_login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
