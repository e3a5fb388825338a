"""A cascade's tie-outs are recomputed from the journal, and so catch one that is corrupted."""

import pytest

import tieout.close.prepare
from tests.support.networks import TEXTBOOK, write
from tests.support.projects import outcomes
from tieout_expectations.on_cascade import ON_FLOWS, ON_ROUTES
from tieout_transforms.journal_schema import RECEIVED, RECEIVED_BY

# DP's rows come first: Assembly, HR, Machining, RM, its rounding differences and its credit.
TO_ASSEMBLY, TO_HR, CREDIT = 0, 1, 5


def cent_from_hr_to_assembly(journal):
    journal.loc[[TO_ASSEMBLY, TO_HR], "posted_minor"] += [1, -1]


def more_received(journal):
    journal.loc[CREDIT, RECEIVED] += 1


def wrong_receiver(journal):
    journal.loc[TO_HR, RECEIVED_BY] = "RM"


def test_a_sound_cascade_passes_them_all_through_great_expectations(books):
    found = outcomes(tieout.open(write(books, TEXTBOOK).root).close("2026-11").checks)
    names = {each.name for each in [*ON_ROUTES, *ON_FLOWS]} - {"senders_closed"}
    assert {found[name] for name in names} == {"passed"}


@pytest.mark.parametrize(
    ("spoil", "failing"),
    [
        (cent_from_hr_to_assembly, {"pool_clears", "receipts_match_charges", "final_charges_tie"}),
        (more_received, {"receipts_match_charges"}),
        (wrong_receiver, {"receipts_match_charges"}),
    ],
)
def test_a_corrupted_cascade_is_refused(books, monkeypatch, spoil, failing):
    sound = tieout.close.prepare.build_journal

    def corrupted(*given):
        spoil(journal := sound(*given).copy())
        return journal

    monkeypatch.setattr(tieout.close.prepare, "build_journal", corrupted)
    result = write(books, TEXTBOOK).close()
    assert {
        each.name for each in ON_FLOWS if outcomes(result.checks)[each.name] == "failed"
    } == failing
    assert "could not be carried out" not in str(result.problems)
    assert not books.entries
