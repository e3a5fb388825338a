from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import tieout
from tests.support.saved_files import LINES, NOVEMBER, cells, clean, refusal
from tieout.project.input_options import InputOptions
from tieout.reading.readers import frame_reader
from tieout.reading.spec import Conventions
from tieout_transforms.inputs.tables import row_location

FOR_FRAMES = Conventions(["unit"], "USD", has_settings=False)
FRAME = pd.DataFrame({"pool": "IT", "unit": [" A", "B"], "amount": [1.5, 2.5]}, index=[9, 4])


def lines(frame, **settings):
    options = InputOptions(path="-", **settings)
    return frame_reader("allocations", options, FOR_FRAMES, frame, NOVEMBER).read([NOVEMBER])


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.astype(object),
        FRAME.astype("category"),
        FRAME.convert_dtypes(),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.astype({"amount": pd.SparseDtype(float)}),
        FRAME.set_index(["pool", "unit"]),
        FRAME.rename(columns=str.upper),
        pd.concat([FRAME[:1], FRAME[1:]]),
    ],
)
def test_any_dtype_or_index_gives_the_same_table_and_is_left_alone(frame):
    before = frame.copy(deep=True)
    table = lines(frame)
    assert clean(table, *LINES) == [(NOVEMBER, "IT", "A", 1.5), (NOVEMBER, "IT", "B", 2.5)]
    assert row_location(table.rows, 1) == "allocations, row 2"
    assert table.rows.index.equals(pd.RangeIndex(2))
    table.rows.loc[0, "amount"] = 0
    pd.testing.assert_frame_equal(frame, before)


def test_only_the_period_asked_for_is_read_and_only_its_faults_count():
    dated = FRAME.assign(period=[date(2026, 12, 31), "Nov-26"], amount=["n/a", 2.5])
    assert clean(lines(dated), "period", "amount") == [(NOVEMBER, 2.5)]
    dated = FRAME.assign(period=pd.to_datetime(["2026-10-31", None]))
    assert "row 2: period is empty" in refusal(lines(dated))


def test_objects_of_mixed_types_keep_their_values():
    amounts = [Decimal("1234567890123456.78"), 2**53 + 1, 0.5, "(2)", pd.NA, np.float32(0.1)]
    frame = pd.DataFrame({"pool": "IT", "unit": [70, 71.0, "072", True, "y", b"x"]})
    table = lines(frame.assign(amount=amounts))
    assert clean(table, "amount") == [amounts[0], 2**53 + 1, 0.5, -2, None, 0.1]
    assert cells(table, "unit") == ["70", "71", "072", "TRUE", "y", "x"]


def test_an_empty_frame_and_a_missing_column():
    assert clean(lines(FRAME[:0]), *LINES) == []
    table = lines(FRAME.drop(columns="amount"))
    assert 'it has "pool" and "unit". Add the column.' in refusal(table)
    assert list(table.rows) == [*LINES, "_source", "_row"]


def test_a_total_row_is_skipped_here_too():
    frame = pd.concat([FRAME, pd.DataFrame({"pool": ["IT"], "unit": "Total", "amount": 4.0})])
    assert clean(lines(frame), "unit") == ["A", "B"]
    assert clean(lines(frame, not_totals=["Total"]), "unit") == ["A", "B", "Total"]


def test_reconcile_is_not_stopped_by_a_later_period():
    model = FRAME.assign(period=[NOVEMBER, "2026-12"], amount=[4, "tbd"])
    pools = pd.DataFrame({"pool": ["IT"], "total": 4})
    assert tieout.reconcile(model, pools, currency="USD", period=NOVEMBER)["posted_minor"][0] == 400
