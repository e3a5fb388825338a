"""Project files that an earlier release accepted still load, as today's settings."""

import pytest

import tieout

SCHEDULE = '[schedule]\nworking_day = 3\ntimezone = "America/Lima"'


@pytest.mark.parametrize("top", ["", 'timezone = "America/Lima"'])
def test_the_schedules_time_zone_becomes_the_projects(books, top):
    assert books.configure(SCHEDULE, top).project.file.stated_timezone == "America/Lima"


def test_two_time_zones_are_refused(books):
    with pytest.raises(tieout.UsageError, match="one time zone"):
        tieout.open(books.configure(SCHEDULE, 'timezone = "UTC"').root)


def test_a_webhooks_variable_becomes_its_address(books):
    earlier = books.configure('[notify]\nwebhook_env = "HOOK"').project.file.notify
    assert earlier == books.configure('[notify]\nwebhook = "${HOOK}"').project.file.notify
