"""The headings that the rows of a report stand under."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from tieout.reading.cells.columns import recoded, rows_with
from tieout.reading.spec import InputSpec
from tieout.reading.tables.file_rows import Fate, FileRows
from tieout.reading.tables.grouped_reports import is_page_mark
from tieout.reading.tables.total_labels import name_key, name_keys, other_words
from tieout_transforms.exact import keys


def headings_above(file: FileRows, spec: InputSpec, key: str) -> pd.Categorical:
    """Returns each row's headings, from the outermost, joined by colons.

    A total ends the section of the row that it names, as "Total for Rent" does that of "Rent". Any
    other heading holds until the next.
    """
    no_entry = np.flatnonzero(file.fates == Fate.NO_ENTRY)
    titles = {cell for row in file.header.titles for cell in row}
    headings = {
        at: words[0]
        for at, words in zip(no_entry.tolist(), file.words_of(no_entry), strict=True)
        if words and words[0] not in titles and not is_page_mark(words[0])
    }
    closed = named_sections(file, key, headings, file.total_labels)
    # An account without a balance is no heading, unless a total says so.
    loose = sorted(at for at in headings if at not in closed and not headings[at][0].isdigit())
    ends = {at: end for at, (end, _) in closed.items()}
    end = len(file.rows)
    for at, below in zip(loose[::-1], [end, *loose[::-1]], strict=False):
        ends[at] = end = end if below == at + 1 else below
    names = {at: headings[at] for at in loose} | {at: name for at, (_, name) in closed.items()}

    edges = sorted({0, *ends, *ends.values()})
    paths, open_at = [], list[int]()
    for edge in edges:
        open_at = [at for at in open_at if ends[at] > edge] + [edge] * (edge in ends)
        paths.append(":".join(names[at] for at in open_at) or None)
    return recoded(np.searchsorted(edges, np.arange(len(file.rows)), "right") - 1, paths)


def named_sections(
    file: FileRows, key: str, headings: Mapping[int, str], labels: Mapping[int, str]
) -> dict[int, tuple[int, str]]:
    """Pairs each total with the heading or key that its label names: the nearest one above it that
    no other total has closed.

    It returns the total's position and the name, by the heading's position.
    """
    wanted = {at: words for at, text in labels.items() if (words := other_words(text))}
    if not wanted:
        return {}
    column = keys.text(file.rows, key)
    named = np.flatnonzero(name_keys(column.categories).isin(set(wanted.values()))).tolist()
    names = {at: str(column[at]) for at in rows_with(column.codes, named)} | dict(headings)
    sections, waiting = {}, defaultdict[str, list[int]](list)
    for at in sorted({*names, *wanted}):
        if at not in wanted:
            waiting[name_key(names[at])].append(at)
        elif above := waiting[wanted[at]]:
            start = above.pop()
            sections[start] = at, names[start]
    return sections
