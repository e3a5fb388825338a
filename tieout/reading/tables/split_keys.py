"""One column of paths, such as "Total/North/Leeds", as the dimensions."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

from tieout.project.input_options import Split
from tieout.reading.cells.columns import BadCell
from tieout.reading.cells.keys import key_of
from tieout.reading.text import cleaned, quoted
from tieout_transforms.exact.keys import ALL
from tieout_transforms.problems import join_names, pluralise

Keys = list[str] | BadCell | None
Levels = tuple[int, ...]
"""The positions of the dimensions that a path's keys belong to."""


def split_keys(cells: Sequence[object], split: Split, dimensions: Sequence[str]) -> list[Keys]:
    """Splits each cell into a key for every dimension. Those that its path leaves out are `*`."""

    def parts(text: str) -> list[str]:
        return list(map(cleaned, text.split(split.separator)))

    paths = [parts(key) if isinstance(key := key_of(cell), str) else key for cell in cells]
    root = parts(split.root) if split.root else []
    rooted = [path for path in paths if isinstance(path, list) and path[: len(root)] == root]
    # Some libraries name the top, and leave it out of every other path.
    top_apart = bool(rooted) and all(path == root for path in rooted)

    def own_keys(path: list[str]) -> Keys:
        under_root = path[: len(root)] == root
        own = path[len(root) :] if under_root else path
        if not under_root and not top_apart:
            fault = f"does not begin with {quoted(split.root)}. Correct it, or the `root` of split."
        elif len(own) > len(dimensions):
            fault = (
                f"has {pluralise(len(own), 'level')}, and the dimensions are only "
                f"{join_names(dimensions, 20)}. Give each level a dimension, name the top as the "
                f"`root` of split, or take {quoted(split.separator)} out of the key."
            )
        elif not all(own):
            fault = "has an empty level. Write its key, or end the path above it."
        else:
            return own
        return BadCell(f"{quoted(split.separator.join(path))} {fault}")

    owns = [own_keys(path) if isinstance(path, list) else path for path in paths]
    crossed = _crossed([own for own in owns if isinstance(own, list)], len(dimensions))

    def placed(own: list[str], levels: Levels) -> list[str]:
        by_level = dict(zip(levels, own, strict=True))
        return [by_level.get(level, ALL) for level in range(len(dimensions))]

    def keys_of(path: list[str], own: list[str]) -> Keys:
        if not (fits := crossed.get(tuple(own))):
            return own + [ALL] * (len(dimensions) - len(own))
        if len(fits) == 1:
            return placed(own, fits[0])
        names = [" and ".join(dimensions[level] for level in levels) for levels in fits]
        top = path[: len(path) - len(own)]
        full = [quoted(split.separator.join([*top, *placed(own, levels)])) for levels in fits]
        return BadCell(
            f"{quoted(split.separator.join(path))} could be a subtotal by {', or by '.join(names)}"
            f". Write it in full, as {' or '.join(full)}."
        )

    return [
        keys_of(path, own) if isinstance(path, list) and isinstance(own, list) else own
        for path, own in zip(paths, owns, strict=True)
    ]


def _crossed(paths: list[list[str]], depth: int) -> dict[tuple[str, ...], list[Levels]]:
    """Returns the short paths that may skip a dimension, as the margins of a grid do, each with all
    the levels at which a full path has its keys.

    A path with a `*` in it says its own levels.
    """
    full = [path for path in paths if len(path) == depth]
    short = {tuple(path) for path in paths if 0 < len(path) < depth and ALL not in path}

    @cache
    def keys_at(levels: Levels) -> set[tuple[str, ...]]:
        return set(zip(*([path[level] for path in full] for level in levels), strict=True))

    found = {
        path: [each for each in combinations(range(depth), len(path)) if path in keys_at(each)]
        for path in short
        if path not in keys_at(tuple(range(len(path))))
    }
    # Beside a margin by unit, a key that is both a division and a unit could be either.
    margins = sorted({fits[0] for fits in found.values() if len(fits) == 1})
    for path in short.difference(found):
        if also := [each for each in margins if path in keys_at(each)]:
            found[path] = [tuple(range(len(path))), *also]
    return found
