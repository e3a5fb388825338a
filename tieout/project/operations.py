"""`[schedule]` and `[notify]` in the project file, and the calendar that a schedule follows."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    SecretStr,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from tieout.project.addresses import VARIABLE
from tieout_transforms.calendar import MONTHS, Calendar
from tieout_transforms.options import Options, unknown_name
from tieout_transforms.problems import UsageError

Verdict = Literal[
    "posted",
    "posted_with_warnings",
    "refused",
    "awaiting_approval",
    "inputs_missing",
    "changed",
    "exported",
    "export_failed",
    "step_failed",
    "cancelled",
    "crashed",
]
After = Literal["quality", "statement", "tables", "verify"]

_DURATION = r"([0-9]{1,5}) ?([smhd])"
_TIME_OF_DAY = r"([01]?[0-9]|2[0-3]):([0-5][0-9])(:00)?"
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def _duration(given: Any) -> timedelta:
    found = re.fullmatch(_DURATION, str(given))
    if not found:
        raise ValueError(f'{given!r} is not a length of time; write "90s", "10m", "12h" or "2d"')
    return timedelta(seconds=int(found[1]) * _SECONDS[found[2]])


def _time_of_day(given: Any) -> time:
    found = re.fullmatch(_TIME_OF_DAY, str(given))
    if not found:
        raise ValueError(f'{given!r} is not a time of day; write "06:00" or "18:30"')
    return time(int(found[1]), int(found[2]))


def _written_as(pattern: str) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "pattern": f"^{pattern}$"})


Duration = Annotated[timedelta, BeforeValidator(_duration), _written_as(_DURATION)]
TimeOfDay = Annotated[time, BeforeValidator(_time_of_day), _written_as(_TIME_OF_DAY)]


class ScheduledExport(Options):
    to: str
    """A format, as for `tieout export --to`."""
    out: str = Field(default="exports", min_length=1, repr=False)
    """A folder, relative to the project, or an address in an object store."""


class Schedule(Options):
    cron: str | None = None
    """When to run, such as `"0 6 3 * *"`, in place of `working_day`.

    `W` and random fields are refused.
    """
    working_day: int | None = Field(default=None, ge=1, le=23, strict=True)
    """The working day after a period's end on which to close it, 1 to 23.

    A period with fewer uses its last.
    """
    at: TimeOfDay = time(6)
    """The local time on that day."""
    holidays: str | None = None
    """The country or region whose holidays and weekend apply, such as `"GB-ENG"`.

    The default is Monday to Friday.
    """
    days_off: tuple[date, ...] = ()
    """The company's own days off, such as `[2027-01-04]`."""
    wait: Duration = timedelta(hours=24)
    """How long after its scheduled time a run waits for inputs, in `s`, `m`, `h` or `d`."""
    check_every: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(minutes=10)
    """How often to look at the inputs, during a wait and between runs."""
    export: tuple[ScheduledExport, ...] = ()
    """Where each posting goes once it is made."""
    after: tuple[After, ...] = ()
    """The steps to run once a period is posted with nothing outstanding, and again if it
    changes."""

    @field_validator("after")
    @classmethod
    def _each_step_once(cls, given: tuple[After, ...]) -> tuple[After, ...]:
        return tuple(dict.fromkeys(given))

    @field_validator("export")
    @classmethod
    def _each_format_once(cls, given: tuple[ScheduledExport, ...]) -> tuple[ScheduledExport, ...]:
        formats = [each.to for each in given]
        for to in formats:
            if formats.count(to) > 1:
                raise ValueError(f"a posting goes to {to} only once; keep one `out` for it")
        return given

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if (self.cron is None) == (self.working_day is None):
            raise ValueError('give one of working_day = 3 and cron = "0 6 3 * *"')
        strays = sorted(self.model_fields_set & {"at", "holidays", "days_off"})
        if self.cron is not None and strays:
            raise ValueError(f"{strays[0]} goes with working_day, not with cron; take one out")
        return self

    def working_day_runs(
        self, after: datetime, zone: ZoneInfo, calendar: Calendar = MONTHS
    ) -> Iterator[datetime]:
        """Yields each period's run from `after` on, in UTC, with working days counted from its end.

        If the next period is too short, it runs on that one's last working day.
        """
        is_working, today = self._working_days(), after.astimezone(zone).date()
        current = calendar.of_day(today)
        ahead = (each for each in calendar.periods if calendar.end(each) >= today - timedelta(35))
        period = calendar.before(current) or next(
            (p for p in ahead if not calendar.is_adjustment(p)), None
        )
        while period:
            end, period = calendar.end(period), calendar.after(period)
            length = (calendar.end(period) - end).days if period else 35
            days = [end + timedelta(day + 1) for day in range(length)]
            working = [day for day in days if is_working(day) and day not in self.days_off]
            day = (working[: self.working_day] or days)[-1]
            if (run := datetime.combine(day, self.at, zone).astimezone(UTC)) >= after:
                yield run

    def _working_days(self) -> Callable[[date], bool]:
        if self.holidays is None:
            return lambda day: day.weekday() < 5
        import holidays

        country, _, part = self.holidays.partition("-")
        try:
            return holidays.country_holidays(country, subdiv=part or None).is_working_day
        except NotImplementedError:
            parts = holidays.list_supported_countries(include_aliases=False)
            known = [f"{country}-{each}" for each in parts.get(country, [])] or parts
            raise UsageError(
                f"schedule.holidays: {unknown_name('calendar', self.holidays, known)}"
            ) from None


def period_closed(scheduled: datetime, zone: ZoneInfo, calendar: Calendar = MONTHS) -> str:
    """Returns the period that a run closes: the last before its scheduled time, where the business
    is."""
    return calendar.last_ended(scheduled.astimezone(zone).date())


class Notify(Options):
    """Where notices go.

    An address or a block's name may hold a secret, so no message repeats one.
    """

    webhook: SecretStr | None = None
    """The address to POST each notice to as JSON. Write `"${NAME}"` to take it from an environment
    variable."""
    block: SecretStr | None = None
    """A Prefect notification block on the server in use, such as `"slack-webhook/controller"`."""
    on: tuple[Verdict, ...] = get_args(Verdict)
    """The outcomes to give notice of. The default is all."""

    @field_validator("webhook")
    @classmethod
    def _web_address(cls, address: SecretStr) -> SecretStr:
        written = address.get_secret_value()
        if not (VARIABLE.match(written) or is_web_address(written)):
            raise ValueError('write an address that begins with https:// or http://, or "${NAME}"')
        return address

    @field_validator("block")
    @classmethod
    def _typed_name(cls, name: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", name.get_secret_value()):
            raise ValueError('write the block\'s type and name, as in "slack-webhook/controller"')
        return name

    @model_validator(mode="after")
    def _addressed(self) -> Self:
        if not (self.webhook or self.block):
            raise ValueError("give webhook or block, or take the table out")
        return self


class PrefectOptions(Options):
    """`[prefect]`: which Prefect server the project's runs go to, and how a work pool runs them."""

    api_url: str | None = None
    """The server's address.

    `PREFECT_API_URL` overrides it. Without either, Tieout starts a server of its own.
    """
    job_variables: dict[str, JsonValue] = Field(default={}, repr=False)
    """The work pool's settings for each run, such as its `image`.

    They are stored on the server as written, so keep secrets out.
    """

    @field_validator("job_variables")
    @classmethod
    def _env_of_texts(cls, given: dict[str, JsonValue]) -> dict[str, JsonValue]:
        env = given.get("env", {})
        if not (isinstance(env, dict) and all(isinstance(each, str) for each in env.values())):
            raise ValueError('write env as a table of texts, as in env = { TIEOUT_USER = "close" }')
        return given

    @field_validator("api_url")
    @classmethod
    def _bare_address(cls, url: str) -> str:
        if not is_web_address(url):
            raise ValueError('write the server\'s address, as in "https://prefect.example.com/api"')
        if "@" in urlsplit(url).netloc:
            raise ValueError("take the password out, and put it in PREFECT_API_AUTH_STRING")
        return url


def is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname)


def _reports_address(url: str) -> str:
    if not is_web_address(url) or re.search(r"\s", url):
        raise ValueError('write a web address, as in "https://reports.example.com/books"')
    if "@" in urlsplit(url).netloc:
        raise ValueError("take the login out, since everyone who gets a notice would see it")
    if re.search(r"[?#]", url):
        raise ValueError("take out all from the ? or # on, since a report's path is added to it")
    return url


ReportsAddress = Annotated[str, AfterValidator(_reports_address)]


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
