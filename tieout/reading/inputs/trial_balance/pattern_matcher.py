"""Matches many patterns against many accounts, in a time that hardly grows with the patterns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tieout.reading.cells.patterns import as_regex, fitting
from tieout_transforms.exact import keys
from tieout_transforms.exact.integers import Index

_THEN_WORDS = r"(?:[\s\xa0].*|[-:·_/]+[^\x00-\x40]{3}.*)?"
"""What may follow a code in an account's name, as `keys.codes_of` has it."""
_OTHER_CODE = r"\)$|^\d{1,3}([,.\s']\d{3})+$|^\d+\.0+$"
"""The names that have a code which is not their beginning."""
_BRANCHES = 4


class Match(NamedTuple):
    """The patterns that match one name, by their positions."""

    exact: tuple[int, ...] = ()
    near: tuple[int, ...] = ()
    """The patterns that do not match, but may miss only by capitals or by words beside a code."""


class PatternMatcher:
    """Matches patterns against names, and caches the results, since one period's extract is much
    like the next."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._exact = list(map(as_regex, patterns))
        self._matches = [Match()]
        self._names, self._numbers = keys.as_arrow([]), np.zeros(0, np.int64)

    def match(self, names: pd.Index) -> tuple[list[Match], Index]:
        """Returns the distinct matches, and for each name the position of its own among them."""
        wanted = keys.as_arrow(names)
        if not len(self._names):
            self._names, self._numbers = wanted, self._numbered(wanted)
        if wanted.equals(self._names):
            return self._matches, self._numbers
        at = pc.index_in(wanted, self._names).fill_null(-1).to_numpy().copy()
        if len(new := np.flatnonzero(at < 0)):
            at[new] = len(self._names) + np.arange(len(new))
            self._numbers = np.append(self._numbers, self._numbered(wanted.take(new)))
            self._names = pa.concat_arrays([self._names, wanted.take(new)])
        return self._matches, self._numbers[at]

    def _numbered(self, names: pa.Array) -> Index:
        odd = np.flatnonzero(np.asarray(pc.match_substring_regex(names, _OTHER_CODE)))
        codes = [keys.codes_of(name)[-1] for name in names.take(odd).to_pylist()]
        probes = pa.concat_arrays([names, keys.as_arrow(codes)])
        numbers, owners = np.zeros(len(names), np.int64), np.append(np.arange(len(names)), odd)
        for pattern, found in self._narrowed(np.arange(len(self._exact)), probes, owners):
            found = np.unique(found) if len(odd) else found
            is_exact = fitting(names.take(found), self._exact[pattern])
            kind, kinds = pd.factorize(numbers[found] * 2 + is_exact)
            numbers[found] = len(self._matches) + kind
            for earlier, matches in (divmod(each, 2) for each in kinds.tolist()):
                exact, near = self._matches[earlier]
                added = (
                    Match((*exact, pattern), near) if matches else Match(exact, (*near, pattern))
                )
                self._matches.append(added)
        return numbers

    def _narrowed(
        self, patterns: Index, probes: pa.Array, owners: Index
    ) -> Iterator[tuple[int, Index]]:
        """Yields each pattern, with the names that it may match or nearly match.

        One regular expression tries a whole group of patterns, and only the names that pass go on
        to its parts.
        """
        for group in np.array_split(patterns, min(_BRANCHES, len(patterns))):
            either = "|".join(self._exact[each] for each in group)
            regex = f"(?i:{either}){_THEN_WORDS}" + (f"|{either}" if "[^" in either else "")
            if not (passes := fitting(probes, regex)).any():
                continue
            if len(group) == 1:
                yield int(group[0]), owners[passes]
            else:
                yield from self._narrowed(group, probes.filter(passes), owners[passes])
