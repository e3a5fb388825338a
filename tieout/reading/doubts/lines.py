"""Doubts the lines, a driver's rows and the pools that may be totals of other rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from tieout.reading.doubts.evidence import Search, Suspect, labelled_sums, nearly_all
from tieout.reading.doubts.sum_search import SumSearch, is_parent
from tieout.reading.spec import InputSpec
from tieout.reading.tables.skipped_rows import rule_for
from tieout.reading.tables.total_labels import reading_as_everyone, reading_as_total
from tieout.reading.text import as_setting, as_table, quoted
from tieout_expectations.checks import MOST_PROBLEMS
from tieout_transforms.exact import keys, numbers
from tieout_transforms.exact.integers import Index, Mask
from tieout_transforms.inputs.tables import (
    LIKE_A_TOTAL,
    NAMED_TOTAL,
    SUM_OF_ROWS,
    VOUCHED,
    Table,
    row_location,
)
from tieout_transforms.problems import Problem, join_names

_MOST_NAMED = 20


@dataclass(frozen=True)
class LineTable:
    """Describes a table of lines, such as allocations or a driver, for the search for totals."""

    spec: InputSpec
    dimensions: Sequence[str]
    """What names a row within its table."""
    by_pool: bool = False
    """Whether each pool's rows are a table of their own."""
    searched: Callable[[pd.DataFrame], Mask] | None = None
    """Selects the rows among which a total could go unnoticed, whatever its name.

    By default there are none.
    """
    sifted: Callable[[pd.DataFrame, Index], Index] = lambda rows, sums: sums
    """Selects the sums that are worth a doubt, among those that the search finds."""

    def doubted(self, table: Table, earlier: Callable[[], Iterable[Table]]) -> Table:
        """Returns the table with a problem for the rows that stay in doubt, and a warning for the
        others.

        `earlier` gives the rows of the periods before, latest first.
        """
        rows, pool = table.rows, ["pool"] * self.by_pool
        search = Search(self._suspects, [*pool, *self.dimensions], pool, self._figure)
        suspects = self._suspects(rows)
        verdict = search.weigh_evidence(rows, suspects, (each.rows for each in earlier()))
        alike = defaultdict[tuple[str, str | None], list[Suspect]](list)
        for each in verdict.in_doubt:
            alike[each.code, self._pool(rows, each.row)].append(each)
        problems = [self._refusal(rows, each, n) for n, each in enumerate(alike.values())]
        problems += self._changed_sides(table, earlier, {each.row for each in verdict.in_doubt})
        notes = [self._warning(rows, each, why) for each, why in verdict.let_through]
        notes += self._read_as_names(
            rows, {each.row for each in suspects if each.code == SUM_OF_ROWS}
        )
        return replace(table, problems=(*table.problems, *problems), notes=(*table.notes, *notes))

    @property
    def _figure(self) -> str:
        return str(self.spec.schema.figure)

    def _pool(self, rows: pd.DataFrame, row: int) -> str | None:
        pool = keys.text(rows, "pool")[row] if self.by_pool else None
        return pool if isinstance(pool, str) else None

    def _tables(self, rows: pd.DataFrame) -> Index:
        """Returns a number for each row's table."""
        return keys.text(rows, "pool" if self.by_pool else "").codes.astype(np.int64) + 1

    def _suspects(self, rows: pd.DataFrame) -> list[Suspect]:
        suspects = list(labelled_sums(rows))
        searched = self.searched(rows) if self.searched else None
        if searched is None:
            named = NAMED_TOTAL.of(rows)
            amounts = numbers.floats(rows[self._figure])
            return [*suspects, *nearly_all(amounts, self._tables(rows), named)]
        if not searched.any():
            return suspects
        chosen = np.flatnonzero(searched & ~keys.is_subtotal(rows, self.dimensions))
        table = self._tables(rows)
        chosen = chosen[keys.sort_order(table[chosen])]
        sums = self.sifted(rows, self._sums(rows, table, chosen))
        why = "is the sum of other lines"
        suspects += [Suspect(row, SUM_OF_ROWS, why) for row in sums.tolist()]
        suspects += self._everyone(rows, chosen)
        parents = self._parents(rows, table, [each.row for each in suspects])
        return [each._replace(is_parent=each.row in parents) for each in suspects]

    def _sums(self, rows: pd.DataFrame, table: Index, chosen: Index) -> Index:
        """Returns which of the `chosen` rows are sums.

        They are in order of table, and then as written.
        """
        amounts, real = numbers.floats(rows[self._figure]), VOUCHED.of(rows)
        search = SumSearch(amounts[chosen], table[chosen], real[chosen])
        found = [chosen[search.throughout()]]
        for dimension in self.dimensions:
            names = keys.text(rows, dimension)
            if _has_parents(names.categories) and not names.isna().any():
                runs = ((chosen[run.total], chosen[run.covered]) for run in search.runs(2))
                words = names.to_numpy()
                parents = [
                    row for row, under in runs if is_parent(words[row], words[under].tolist())
                ]
                found.append(np.array(parents, np.int64))
            if len(self.dimensions) > 1:
                found.append(self._across(rows, chosen, dimension))
        return np.unique(np.concatenate(found))

    def _others(self, rows: pd.DataFrame, dimension: str) -> Index:
        """Returns a number for the rows of a table that differ only in one dimension."""
        shared = [*["pool"] * self.by_pool, *(d for d in self.dimensions if d != dimension)]
        return keys.row_keys([rows], shared)[0]

    def _across(self, rows: pd.DataFrame, chosen: Index, dimension: str) -> Index:
        """Returns the lines whose key in one dimension means "all": it occurs twice or more, always
        as the sum of the lines that share its other keys."""
        amounts, real = numbers.floats(rows[self._figure]), VOUCHED.of(rows)
        group = self._others(rows, dimension)[chosen]
        order = keys.sort_order(group)
        lines = chosen[order]
        halves = lines[SumSearch(amounts[lines], group[order], real[lines]).halves()]
        if not len(halves):
            return halves
        (key,) = keys.row_keys([rows], [*["pool"] * self.by_pool, dimension])
        sums = pd.Series(key[halves]).value_counts()
        # Where the key is all but alone, it cannot be seen to be a sum.
        crowded = pd.Series(amounts[chosen] != 0).groupby(group).transform("sum").to_numpy() > 2
        occurs = pd.Series(key[chosen[crowded]]).value_counts()[sums.index]
        return halves[np.isin(key[halves], sums.index[(sums == occurs) & (sums > 1)])]

    def _everyone(self, rows: pd.DataFrame, chosen: Index) -> Iterator[Suspect]:
        """Yields the rows with a name such as "Company" whose figure is near the sum of the
        others."""
        for dimension in self.dimensions:
            names = keys.text(rows, dimension)
            named = keys.equals_any(names, *reading_as_everyone(names.categories))
            if NAMED_TOTAL in rows:
                labelled = keys.equals_any(names, *reading_as_total(names.categories))
                named |= labelled & NAMED_TOTAL.of(rows)
            if not (named := (named & ~VOUCHED.of(rows))[chosen]).any():
                continue
            amounts = numbers.floats(rows[self._figure])[chosen]
            for table in (self._tables(rows), self._others(rows, dimension)):
                for each in nearly_all(amounts, table[chosen], named):
                    yield each._replace(row=int(chosen[each.row]))

    def _parents(self, rows: pd.DataFrame, table: Index, suspects: Sequence[int]) -> set[int]:
        """Returns the suspects whose key begins another row's, as "North" begins "North/Leeds"."""
        found = set()
        for names in (keys.text(rows, each) for each in self.dimensions if suspects):
            for code in (
                {names.codes[row] for row in suspects} if _has_parents(names.categories) else ()
            ):
                name = names.categories[code]
                longer = names.categories[names.categories.str.startswith(name)]
                children = keys.equals_any(names, *(n for n in longer if is_parent(name, [n])))
                own = np.isin(table, table[children]) & (names.codes == code)
                found |= {row for row in suspects if own[row]}
        return found

    def _named(self, rows: pd.DataFrame, row: int) -> str:
        return f"{keys.label(rows, row, self.dimensions)} ({row_location(rows, row)})"

    def _about(
        self, rows: pd.DataFrame, row: int, words: str, code: str, count: int = 1
    ) -> Problem:
        pool = self._pool(rows, row)
        return Problem(f"Pool {pool}: {words}" if pool else words, pool, code=code, count=count)

    def _refusal(self, rows: pd.DataFrame, suspects: Sequence[Suspect], number: int) -> Problem:
        """Returns one problem for one table's suspects of one kind.

        Only the first tables get a remedy worked out, since only they are shown.
        """
        found, first = [each.row for each in suspects], suspects[0]
        names = join_names([self._named(rows, row) for row in found[:_MOST_NAMED]])
        why = first.why if len(found) == 1 else "are sums of other lines, or named as totals are"
        why = "are sums of other lines" if len(found) > 1 and first.code == SUM_OF_ROWS else why
        words = f"{names} {why}, and would be charged as well."
        if number < MOST_PROBLEMS:
            words += f" {self._remedy(rows, found)}"
        return self._about(rows, first.row, words, first.code, len(found))

    def _remedy(self, rows: pd.DataFrame, found: list[int]) -> str:
        table = self._tables(rows)
        own = np.flatnonzero((table == table[found[0]]) & ~keys.is_subtotal(rows, self.dimensions))
        cells = {name: keys.text(rows, name) for name in self.dimensions}
        if any(column[found].isna().any() for column in cells.values()):
            return "Delete any total, and give each real line its keys."
        # Of a line's keys, the one that fewest other lines have names it best.
        rarest = [
            min(cells, key=lambda n: np.count_nonzero(cells[n].codes[own] == cells[n].codes[row]))
            for row in found[:_MOST_NAMED]
        ]
        names = dict.fromkeys(
            as_setting(str(cells[n][row])) for n, row in zip(rarest, found, strict=False)
        )
        spared = np.zeros(len(rows), bool)
        spared[np.setdiff1d(own, found)] = True
        rules = [rule_for(cells, row, spared, [n]) for n, row in zip(rarest, found, strict=False)]
        amounts = np.abs(np.nan_to_num(numbers.floats(rows[self._figure])))
        share, it = amounts[found].sum() / amounts[own].sum(), "it" if len(found) == 1 else "they"
        real = f"not_totals = [{', '.join(names)}]"
        keeping = f"and {it} will take {share:.0%} of the whole"
        if not self.spec.conventions.has_settings:
            return f"For a real line, give {real}, {keeping}. Drop a total."
        dropping = "delete the row"
        if all(rules):
            tables = dict.fromkeys(as_table(rule) for rule in rules if rule)
            dropping = f"set ignore_rows = [{', '.join(tables)}]"
        return (
            f"For a real line, set {real} in {self.spec.table}, {keeping}. For a total, "
            f"{dropping}, and {it} will take nothing."
        )

    def _warning(self, rows: pd.DataFrame, suspect: Suspect, evidence: str) -> Problem:
        words = f"{self._named(rows, suspect.row)} {suspect.why}, and is used, since {evidence}."
        return self._about(rows, suspect.row, words, "sum_by_chance")

    def _read_as_names(self, rows: pd.DataFrame, told: set[int]) -> Iterator[Problem]:
        """Warns once of each name with a total word in it."""
        if NAMED_TOTAL not in rows:
            return
        named = NAMED_TOTAL.of(rows).copy()
        named[list(told)] = False
        for dimension in self.dimensions:
            names = keys.text(rows, dimension)
            for name in reading_as_total(keys.used_values(names[named])):
                row = int(np.argmax(named & keys.equals_any(names, name)))
                remedy = self.spec.remedy(
                    f"not_totals = [{as_setting(name)}] if it is real, and otherwise "
                    f"ignore_rows = [{as_table({dimension: name})}]",
                    "give it another name",
                )
                words = f"{dimension} {quoted(name)} is read as a name, not as a total row."
                yield Problem(
                    f"{row_location(rows, row)}: {words} {remedy}", code="name_like_total"
                )

    def _changed_sides(
        self, table: Table, earlier: Callable[[], Iterable[Table]], told: set[int]
    ) -> Iterator[Problem]:
        """Refuses a row that was a line in the period before and is a total now, or the other way
        round."""
        worded = {label: each.file for each in table.records for label in each.worded_totals}
        named = NAMED_TOTAL.of(table.rows) & ~np.isin(np.arange(len(table.rows)), list(told))
        if not (worded or named.any()) or (before := next(iter(earlier()), None)) is None:
            return
        totals = {label for each in before.records for label in each.worded_totals}
        for dimension, label in product(self.dimensions, sorted({*worded, *totals})):
            now = named & keys.has(table.rows, dimension, label)
            if label in worded and keys.has(before.rows, dimension, label).any():
                fault = (
                    f"{worded[label]}: {quoted(label)} is the sum of other rows, and was a line in "
                    "the period before."
                )
            elif label in totals and now.any():
                fault = (
                    f"{row_location(table.rows, int(now.argmax()))}: {quoted(label)} was a total "
                    "in the period before, and does not add up now. Check that no row is missing."
                )
            else:
                continue
            yield Problem(
                f"{fault} For a real line, set not_totals = [{as_setting(label)}] in "
                f"{self.spec.table}, and it will be charged. For a total, set ignore_rows = "
                f"[{as_table({dimension: label})}], and it will take nothing.",
                code=LIKE_A_TOTAL,
            )


def _has_parents(names: pd.Index) -> bool:
    """Returns whether any key is the start of another, as "North" is of "North/Leeds"."""
    # Unicode's classes take longer to compile than a small close takes to run.
    word = "0-9A-Za-z" if names.str.isascii().all() else r"\pL\pN"
    starts = names.str.replace(f"[^{word}]+[{word}]+$", "", regex=True)
    return bool(keys.is_in(starts[starts != names], names).any())
