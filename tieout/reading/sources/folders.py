"""Where an input's files are looked for: on disk, or in an object store's bucket."""

import glob
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePath, PurePosixPath

from tieout.storage import (
    FileInfo,
    LocalPath,
    StoragePath,
    StorePath,
    expand_variables,
    storage_path,
)
from tieout.storage.errors import UnlistableFolder


class Folders(ABC):
    """A disk or a bucket, for the length of one search. A store's answers are cached."""

    def __init__(self, template: str) -> None:
        self.template = template
        """The input's path among these folders, with its wildcards and `{period}`."""

    @abstractmethod
    def at(self, name: PurePath | str) -> StoragePath: ...

    @abstractmethod
    def label(self, name: PurePath | str) -> str:
        """Returns a file's name as messages and postings give it."""

    @abstractmethod
    def exists(self, name: PurePath | str) -> bool: ...

    @abstractmethod
    def is_folder(self, name: PurePath | str) -> bool: ...

    @abstractmethod
    def below(self, folder: PurePath) -> list[PurePath]:
        """Returns every file and folder, at any depth, in order."""

    @abstractmethod
    def ancestors(self, name: PurePath) -> list[PurePath]:
        """Returns the folders that a file lies in, nearest first, up to the top of its disk or
        bucket."""

    @abstractmethod
    def names_in(self, folder: PurePath) -> list[str]:
        """Returns what a folder itself holds. Nothing, if it may not be listed."""

    def has_folder(self, folder: PurePath, name: str) -> bool:
        return self.is_folder(folder / name)

    @abstractmethod
    def _glob(self, pattern: str) -> list[str]: ...

    def info(self, name: PurePath | str) -> FileInfo | None:
        return self.at(name).info()

    def may_list(self, folder: PurePath) -> bool:
        """Returns whether a folder may be listed.

        For a store it is always True, since the listing itself would fail.
        """
        return True

    def matches(self, pattern: str) -> list[str]:
        if self.exists(pattern):
            return [pattern]
        if not re.search(r"[*?[]", pattern):
            return []
        # Windows writes .CSV as readily as .csv.
        ending = re.search(r"\.[A-Za-z]+$", pattern) if re.search(r"[*?]", pattern) else None
        stem = pattern[: ending.start()] if ending else pattern
        suffix = "".join(f"[{c.lower()}{c.upper()}]" for c in ending[0]) if ending else ""
        # Brackets are more often part of a folder's name than a set of characters.
        for candidate in (stem.replace("[", "[[]"), stem):
            if names := self._glob(candidate + suffix):
                return sorted(names)
        return []


def is_housekeeping(name: str) -> bool:
    """Returns whether a file is one of Spark's markers or checksums, or an Excel lock file."""
    return name.startswith(("_", ".", "~$")) and "=" not in name


def folders_of(path: str, root: Path) -> Folders:
    where = storage_path(path, root)
    return _Disk(expand_variables(path), root) if isinstance(where, LocalPath) else _Bucket(where)


class _Disk(Folders):
    def __init__(self, template: str, root: Path) -> None:
        super().__init__(template)
        self._root = root

    def at(self, name: PurePath | str) -> StoragePath:
        return LocalPath(self._root / name)

    def label(self, name: PurePath | str) -> str:
        return name if isinstance(name, str) else name.as_posix()

    def exists(self, name: PurePath | str) -> bool:
        return os.path.exists(self._root / name)  # noqa: PTH110 (Path.exists raises on some names)

    def is_folder(self, name: PurePath | str) -> bool:
        return os.path.isdir(self._root / name)  # noqa: PTH112

    def below(self, folder: PurePath) -> list[PurePath]:
        inside = glob.glob("**", root_dir=self._root / folder, recursive=True)  # noqa: PTH207
        return [folder / part for part in sorted(inside)]

    def ancestors(self, name: PurePath) -> list[PurePath]:
        """Returns the folders above a file, both along its path and where any links lead."""
        root, path = self._root.absolute(), (self._root / name).absolute()
        ways = (PurePath(os.path.normpath(path)), PurePath(os.path.realpath(path)))
        found = dict.fromkeys(folder for way in ways for folder in way.parents)
        return [each.relative_to(root) if each.is_relative_to(root) else each for each in found]

    def names_in(self, folder: PurePath) -> list[str]:
        try:
            return [each.name for each in (self._root / folder).iterdir()]
        except (PermissionError, FileNotFoundError):
            return []

    def may_list(self, folder: PurePath) -> bool:
        return os.access(self._root / folder, os.R_OK | os.X_OK)

    def matches(self, pattern: str) -> list[str]:
        return super().matches(os.path.expanduser(pattern))  # noqa: PTH111 (its slashes must stay)

    def _glob(self, pattern: str) -> list[str]:
        # Path.glob takes no absolute pattern.
        return glob.glob(pattern, root_dir=self._root, recursive=True)  # noqa: PTH207


class _Bucket(Folders):
    def __init__(self, where: StorePath) -> None:
        super().__init__(where.key.removeprefix(where.top.key).lstrip("/"))
        self._top = where.top
        self._known: dict[PurePath, FileInfo | None] = {}
        self._listed: dict[tuple[PurePath, bool], list[PurePath]] = {}
        self._denied = set[PurePath]()

    def at(self, name: PurePath | str) -> StoragePath:
        return self._top / "/".join(PurePath(name).parts)

    def label(self, name: PurePath | str) -> str:
        return str(self.at(name))

    def exists(self, name: PurePath | str) -> bool:
        is_pattern = re.search(r"[*?]", str(name)) and PurePosixPath(name) not in self._known
        return not is_pattern and self.info(name) is not None

    def is_folder(self, name: PurePath | str) -> bool:
        return (found := self.info(name)) is not None and found.is_folder

    def below(self, folder: PurePath) -> list[PurePath]:
        return self._listing(folder, recursive=True)

    def ancestors(self, name: PurePath) -> list[PurePath]:
        return list(PurePosixPath(name).parents)

    def names_in(self, folder: PurePath) -> list[str]:
        try:
            return [] if folder in self._denied else [each.name for each in self._listing(folder)]
        except PermissionError:
            self._denied.add(folder)
            return []

    def has_folder(self, folder: PurePath, name: str) -> bool:
        """Answers from a listing of the parent, which the search has often cached already."""
        with suppress(UnlistableFolder):
            if name not in self.names_in(folder):
                return False
        return self.is_folder(folder / name)

    def _glob(self, pattern: str) -> list[str]:
        return [each.as_posix() for each in self._walk(PurePosixPath(), pattern.split("/"))]

    def _walk(self, folder: PurePath, parts: list[str]) -> Iterator[PurePath]:
        """Lists only the folders that the pattern leads through."""
        first, *rest = parts
        if first == "**":
            found = [folder, *self.below(folder)]
        elif re.search(r"[*?[]", first):
            found = [each for each in self._listing(folder) if fnmatchcase(each.name, first)]
        else:
            found = [folder / first] if rest or self.exists(folder / first) else []
        for each in found:
            known = self._known.get(each)
            if not rest:
                yield each
            elif known is None or known.is_folder:
                yield from self._walk(each, rest)

    def info(self, name: PurePath | str) -> FileInfo | None:
        key = PurePosixPath(name)
        if key not in self._known and (key.parent, False) not in self._listed:
            self._known[key] = self.at(key).info()
        return self._known.get(key)

    def _listing(self, folder: PurePath, *, recursive: bool = False) -> list[PurePath]:
        if (folder, recursive) not in self._listed:
            found = {
                PurePosixPath(str(each.place).removeprefix(f"{self._top}/")): each
                for each in self.at(folder).listing(recursive=recursive)
            }
            self._known |= found.items()
            self._listed[folder, recursive] = list(found)
            for each in found if recursive else ():
                self._listed.setdefault((each.parent, False), []).append(each)
        return list(dict.fromkeys(self._listed[folder, recursive]))
