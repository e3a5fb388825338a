"""One column of paths, such as "Total/North/Leeds", as the dimensions."""

from collections.abc import Sequence

from tieout.project.input_table import Split
from tieout.reading.cells import BadCell, quoted
from tieout.reading.text_cells import cleaned, key_of
from tieout_transforms.inputs.roles import ALL
from tieout_transforms.problems import counted, listed

Keys = list[str] | BadCell | None


def split_keys(cells: Sequence[object], split: Split, dimensions: Sequence[str]) -> list[Keys]:
    """For each cell, a key for every dimension. Those beyond the end of its path are `*`."""

    def parts(text: str) -> list[str]:
        return list(map(cleaned, text.split(split.separator)))

    paths = [parts(key) if isinstance(key := key_of(cell), str) else key for cell in cells]
    root = parts(split.root) if split.root else []
    rooted = [path for path in paths if isinstance(path, list) and path[: len(root)] == root]
    # Some libraries name the top, and leave it out of every other path.
    top_apart = bool(rooted) and all(path == root for path in rooted)

    def keys_of(path: list[str]) -> Keys:
        under_root = path[: len(root)] == root
        own = path[len(root) :] if under_root else path
        if not under_root and not top_apart:
            fault = f"does not begin with {quoted(split.root)}. Correct it, or the `root` of split."
        elif len(own) > len(dimensions):
            fault = (
                f"has {counted(len(own), 'level')}, and the dimensions are only "
                f"{listed(dimensions, 20)}. Give each level a dimension, name the top as the "
                f"`root` of split, or take {quoted(split.separator)} out of the key."
            )
        elif not all(own):
            fault = "has an empty level. Write its key, or end the path above it."
        else:
            return own + [ALL] * (len(dimensions) - len(own))
        return BadCell(f"{quoted(split.separator.join(path))} {fault}")

    return [keys_of(path) if isinstance(path, list) else path for path in paths]
