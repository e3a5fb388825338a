"""Books with nothing wrong are never misread, and seldom refused."""

import pytest

from tests.support.correct_books import CorrectBooks
from tests.support.projects import ScratchProject


def runs_of(seeds, folder, answering=False):
    projects = ((CorrectBooks(n), ScratchProject(folder / str(n))) for n in seeds)
    return [run for books, project in projects for run in books.runs(project, answering)]


def test_no_figure_is_wrong(tmp_path):
    runs = runs_of(range(20), tmp_path)
    assert [run for run in runs if run.is_wrong] == []
    assert sum(not run.refusals for run in runs) >= 57


@pytest.mark.slow
def test_few_runs_are_refused_and_hardly_any_after_a_close(tmp_path):
    runs = runs_of(range(1000, 1400), tmp_path, answering=True)
    following = [run for run in runs if run.after_a_close]
    refused, stopped = (sum(bool(run.refusals) for run in some) for some in (runs, following))
    print(f"Refused: {refused} of {len(runs)}, and {stopped} of {len(following)} after a close")
    assert [run for run in runs if run.is_wrong] == []
    assert refused <= 0.02 * len(runs)
    assert stopped <= 0.005 * len(following)
