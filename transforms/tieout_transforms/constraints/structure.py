"""Turns a pool's `*` rows and identities into sparse rules on its lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy

from tieout_transforms.constraints.rules import Rules
from tieout_transforms.exact import integers, keys, numbers
from tieout_transforms.exact.keys import Sparse
from tieout_transforms.exact.money import NO_BOUND
from tieout_transforms.inputs.book import Book


@dataclass(frozen=True)
class Structure:
    """What ties one pool's rows together. Its rows are its lines, then its predicted subtotals."""

    lines: int
    members: Sparse
    """Which lines each predicted subtotal adds up."""
    definitions: Rules
    """Each predicted subtotal's lines, less the subtotal, are zero."""
    total: Rules
    """The pool's own total, unless it is predicted."""
    subtotals: Rules
    """Known subtotals, and the caps and floors of subtotals."""
    identities: Rules

    @property
    def further(self) -> Rules:
        """What the lines must meet besides the pool's own total."""
        return Rules.stacked([self.subtotals, self.identities])

    @property
    def known(self) -> Rules:
        return Rules.stacked([self.total, self.subtotals, self.identities])


def structure_of(book: Book, pool: int) -> Structure:
    parts = (book.lines, book.predictions, book.subtotals, book.related["identities"])
    lines, predictions, subtotals, identities = (part.of(np.array([pool])) for part in parts)
    dimensions, terms = book.dimensions, book.terms
    members = keys.membership(predictions, lines, dimensions)
    zeros = np.zeros(len(predictions), np.int64)
    definitions = Rules.of(
        scipy.sparse.hstack([members, -scipy.sparse.eye_array(len(predictions))], format="csr"),
        zeros,
        zeros,
        lambda row: f"the model's subtotal {keys.label(predictions, row, dimensions)}",
    )
    totals = np.array([] if terms.predicted[pool] else [terms.total_minor[pool]], np.int64)
    everything = scipy.sparse.csr_array(np.ones((len(totals), len(lines))))
    limited = (predictions["low_minor"] > -NO_BOUND) | (predictions["high_minor"] < NO_BOUND)
    return Structure(
        len(lines),
        members,
        definitions,
        Rules.of(everything, totals, totals, lambda _: "the pool's total"),
        Rules.stacked(
            [_subtotals(rows, lines, dimensions) for rows in (subtotals, predictions[limited])]
        ),
        _identities(identities, lines, dimensions, int(terms.exponent[pool])),
    )


def _subtotals(rows: pd.DataFrame, lines: pd.DataFrame, dimensions: Sequence[str]) -> Rules:
    return Rules.of(
        keys.membership(rows, lines, dimensions),
        rows["low_minor"].to_numpy(),
        rows["high_minor"].to_numpy(),
        lambda row: f"subtotal {keys.label(rows, row, dimensions)}",
    )


def _identities(
    rows: pd.DataFrame, lines: pd.DataFrame, dimensions: Sequence[str], exponent: int
) -> Rules:
    """Rows are sorted by identity. A line that several rows name takes their coefficients' sum."""
    names = keys.text(rows, "identity")
    starts = np.flatnonzero(np.diff(names.codes, prepend=-2))
    offsets = np.append(starts, len(rows))
    coefficients, scales = numbers.read_ratios(rows["coefficient"], offsets)
    terms = keys.membership(rows, lines, dimensions).tocoo()
    width = max(len(lines), 1)
    identity = np.repeat(np.arange(len(starts)), np.diff(offsets))
    cells, cell = np.unique(identity[terms.row] * width + terms.col, return_inverse=True)
    digits = integers.sums_by(coefficients[terms.row], cell, len(cells))
    cells, digits = cells[digits != 0], digits[digits != 0]
    totals = numbers.read_money(rows["total"].iloc[starts], np.full(len(starts), exponent))
    return Rules(
        integers.offsets_of(cells // width, len(starts)),
        cells % width,
        digits,
        scales,
        totals,
        totals,
        lambda rule: f"identity {names[starts[rule]]}",
    )
