"""Brings a project file that an earlier release accepted up to today's settings, in memory."""

from typing import Any

from tieout_transforms.problems import UsageError


def migrate_notify(notify: Any) -> Any:
    """Returns a `[notify]` table with `webhook_env = "NAME"` written as `webhook = "${NAME}"`."""
    if not isinstance(notify, dict) or "webhook_env" not in notify or "webhook" in notify:
        return notify
    rest = {key: value for key, value in notify.items() if key != "webhook_env"}
    return rest | {"webhook": f"${{{notify['webhook_env']}}}"}


def migrate(given: dict[str, Any], file: str) -> dict[str, Any]:
    """Returns a project file's contents with today's settings in place of earlier ones.

    `[schedule] timezone` becomes the project's `timezone`. Raises `UsageError` if the two differ.
    """
    given = dict(given)
    if "notify" in given:
        given["notify"] = migrate_notify(given["notify"])
    if isinstance(schedule := given.get("schedule"), dict) and "timezone" in schedule:
        given["schedule"] = schedule = dict(schedule)
        zone = schedule.pop("timezone")
        if given.setdefault("timezone", zone) != zone:
            raise UsageError(
                f"{file}: timezone is {given['timezone']!r}, and {zone!r} under [schedule]. A "
                "project has one time zone: keep the one at the top, and take the other out."
            )
    return given
