"""Fills the HTML templates. Everything put into them is escaped."""

import re
from functools import cache, partial

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tieout.ledger.details import posting_detail
from tieout.ledger.trial_balance import to_units_and_decimals
from tieout.report import (
    bars,
    bridge,
    cascade_summary,
    corrections,
    earlier_periods,
    extract_bridge,
    file_bridge,
    flow_diagram,
    intercompany,
    methods,
    provenance,
    tie_out,
    unit_keys,
    wording,
)
from tieout.report.contents import Contents
from tieout.report.page_header import PageHeader
from tieout_transforms.journal_schema import RECEIVED_BY
from tieout_transforms.problems import join_names, pluralise

# Control characters are invisible, and those that turn the text's direction can disguise figures.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def report_page(contents: Contents, workbook: str | None, *, superseded: bool = False) -> bytes:
    """Renders a period's page.

    `workbook` is the name of the workbook beside it, if there is one.
    """
    subject = contents.subject
    calendar = contents.page_header.calendar
    drawn = calendar.latest(subject.period, earlier_periods.MONTHS)
    return render(
        "report.html",
        contents.page_header,
        contents=contents,
        subject=subject,
        figures=contents.figures,
        entries=corrections.entries_of(subject),
        proposed=corrections.proposed(subject),
        last_period=calendar.before(subject.period),
        first_period=drawn[0] if len(drawn) == earlier_periods.MONTHS else None,
        noun=wording.noun(subject.period),
        workbook=workbook,
        superseded=superseded,
    )


def render(template: str, page_header: PageHeader, **values: object) -> bytes:
    values |= {"company": page_header.company, "calendar": page_header.calendar}
    values |= {"moment": partial(wording.moment, timezone=page_header.timezone)}
    values |= {"day": partial(wording.day, timezone=page_header.timezone)}
    return _environment().get_template(template).render(values).encode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tieout.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        auto_reload=False,
    )
    words = ("month", "short_month", "amount", "signed", "percent", "limit")
    environment.filters |= {name: getattr(wording, name) for name in words}
    environment.filters |= {"counted": pluralise, "listed": join_names, "css": _in_css}
    environment.globals |= {
        "wording": wording,
        "provenance": provenance,
        "bars": bars,
        "file_bridge": file_bridge,
        "flow": flow_diagram,
        "MOST_OVERRIDES": methods.MOST_OVERRIDES,
        "MOST_POOLS": tie_out.MOST_POOLS,
        "MOST_ACCOUNTS": extract_bridge.MOST_ACCOUNTS,
        "MOST_LEFT_OUT": cascade_summary.MOST_LEFT_OUT,
        "MOST_CROSSING": cascade_summary.MOST_CROSSING,
        "MOST_ENTITY_ROWS": intercompany.MOST_ROWS,
        "RECEIVED_BY": RECEIVED_BY,
        "unit_dimension": unit_keys.unit_dimension,
        "in_units": to_units_and_decimals,
        "cell": _cell,
    }
    environment.globals |= {"posting_detail": posting_detail}
    environment.globals |= {"FINER": bridge.FINER, "MONTHS": earlier_periods.MONTHS}
    return environment


def _cell(units: int, decimals: int, signed: bool = False) -> Markup:
    """Returns a table's cell for an amount.

    It is a function because a Jinja macro is several times slower.
    """
    words = (wording.signed if signed else wording.amount)(units, decimals)
    return Markup(f'<td class="n{"" if units else " zero"}">{words}</td>')


def _in_css(text: str) -> Markup:
    """Escapes text for a quoted string in a style sheet, where HTML's escapes do not apply."""
    return Markup(re.sub(r"[^\w ]", lambda found: f"\\{ord(found[0]):06x} ", str(_visible(text))))


def _visible(value: object) -> object:
    if type(value) is str:
        return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], value)
    return value
