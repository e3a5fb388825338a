"""Tieout's own Prefect home, and the password of the servers that run from it.

A server migrates the database in its home, which another version of Prefect then cannot open.
Nothing here imports Prefect, which settles on its home when it is imported.
"""

import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

PASSWORD_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"


@dataclass(frozen=True)
class PrefectHome:
    folder: Path

    @property
    def log(self) -> Path:
        return self.folder / "tieout-server.log"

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
        """Creates the folder, makes it private, and returns the server's password."""
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self.folder.chmod(0o700)
        except OSError as error:
            raise OSError(
                f"{self.folder} cannot be made a private folder for Prefect's server "
                f"({error.strerror}). Set PREFECT_HOME to a folder of your own."
            ) from None
        with FileLock(self.folder / "prepare.lock"):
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


@cache
def own_home() -> PrefectHome:
    """Returns Tieout's Prefect home.

    It is cached, since `enter` changes the variable that gives it.
    """
    if given := os.environ.get("PREFECT_HOME"):
        return PrefectHome(Path(given).expanduser().resolve() / "tieout")
    return PrefectHome(Path.home() / ".tieout")
