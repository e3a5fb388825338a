"""A general ledger's extract, of which only the rows that carry a line's reference count."""

import numpy as np

from tieout.reading.cells import UnreadableFile
from tieout.reading.file_rows import FileRows
from tieout.reading.shape import InputShape
from tieout.reading.sides import apply_signs
from tieout_transforms.exact import keys

REFERENCE = r"(?i)(?:^|[^0-9a-f])(?P<posting>[0-9a-f]{12})-(?P<line>[0-9]{1,15})(?:[^0-9]|$)"
"""`Entry.reference`, anywhere in a cell. Some ledgers put text into capitals."""


def of_tieout_alone(draft: FileRows, layout: InputShape) -> FileRows:
    """Captions, totals and other people's journals are passed over, with any faults in them."""
    if "amount" not in draft.rows and not {"debit", "credit"} <= {*draft.rows.columns}:
        remedy = layout.remedy('columns = { amount = "its header" }', "rename the column")
        raise UnreadableFile(
            f"{draft.label} has neither `amount`, nor `debit` and `credit`. {remedy}"
        )
    cells = keys.text(draft.rows, "ref")
    has_one = np.append(cells.categories.str.count(REFERENCE) > 0, False)
    draft.skipped |= ~has_one[cells.codes]
    apply_signs(draft, layout)
    draft.marks = []
    return draft
