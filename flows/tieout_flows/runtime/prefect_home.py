"""Tieout's own Prefect home, and the password of the servers that run from it.

A server migrates the database in its home, which another version of Prefect then cannot open.
Nothing here imports Prefect, which settles on its home when it is imported.
"""

import os
import secrets
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

_LOG, _DATABASE = "tieout-server.log", "prefect.db"
PASSWORD_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"


@dataclass(frozen=True)
class PrefectHome:
    folder: Path
    users: Path
    """The user's own Prefect home, which is only ever read."""

    @property
    def log(self) -> Path:
        return self.folder / _LOG

    @property
    def password_file(self) -> Path:
        return self.folder / "password"

    def enter(self) -> None:
        """Keeps Prefect, once it is imported, away from the user's home and profiles."""
        with suppress(OSError):  # only a server of Tieout's own needs the folder
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        os.environ.pop("PREFECT_PROFILE", None)
        os.environ["PREFECT_HOME"] = str(self.folder)
        os.environ["PREFECT_PROFILES_PATH"] = str(self.folder / "profiles.toml")

    def prepare(self) -> str:
        """Makes the folder private and fit for a server, and gives that server's password."""
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self.folder.chmod(0o700)
        except OSError as error:
            raise OSError(
                f"{self.folder} cannot be made a private folder for Prefect's server "
                f"({error.strerror}). Set PREFECT_HOME to a folder of your own."
            ) from None
        with FileLock(self.folder / "prepare.lock"):
            if not self.log.exists():
                self._copy_earlier_database()
                self.log.touch()
            return os.environ.get(PASSWORD_VARIABLE) or self._password()

    def _password(self) -> str:
        path = self.password_file
        with suppress(FileNotFoundError):
            exposed = os.name == "posix" and path.stat().st_mode & 0o077
            if not exposed and (kept := path.read_text(encoding="utf-8-sig").strip()):
                return kept
            path.unlink()
        password = f"tieout:{secrets.token_urlsafe(24)}"
        path.touch(0o600, exist_ok=False)
        path.write_text(password + "\n", encoding="utf-8")
        return password

    def _copy_earlier_database(self) -> None:
        """Tieout 0.1.0 kept its runs, blocks and pauses in the user's home, beside its log."""
        source, target = self.users / _DATABASE, self.folder / _DATABASE
        if not (self.users / _LOG).exists() or not source.exists() or target.exists():
            return
        draft = target.with_suffix(".part")
        try:
            with (
                closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as earlier,
                closing(sqlite3.connect(draft)) as copy,
            ):
                earlier.backup(copy)
        except sqlite3.Error as error:
            raise OSError(
                f"The run history and blocks in {source} cannot be copied ({error}). To start "
                f"without them, delete {self.users / _LOG}."
            ) from None
        draft.replace(target)


@cache
def own_home() -> PrefectHome:
    """Decided once, since `PrefectHome.enter` changes the variable that it is decided by."""
    if given := os.environ.get("PREFECT_HOME"):
        users = Path(given).expanduser().resolve()
        return PrefectHome(users / "tieout", users)
    return PrefectHome(Path.home() / ".tieout", Path.home() / ".prefect")
