"""The steps of `init --from`, from the user's files to a project on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tieout.project.file import FILE_NAME
from tieout.reading.errors import UnreadableFile
from tieout.setup.cost_files import configure_bill, configure_ledger_extract, configure_totals
from tieout.setup.currencies import project_currency
from tieout.setup.draft import Draft
from tieout.setup.grouping import grouped
from tieout.setup.input_draft import InputDraft
from tieout.setup.journal_accounts import choose_journal_accounts
from tieout.setup.kinds import Kind, identified, kind_and_path
from tieout.setup.line_files import configure_driver, configure_model
from tieout.setup.marks import Mark, has_marks
from tieout.setup.placing import place_files
from tieout.setup.pools import UNCHOSEN, balances_of, choose_pools
from tieout.setup.project_text import project_text, summary
from tieout.setup.publishing import publish, require_room
from tieout.setup.questions import Ask, no_answer
from tieout.setup.rate_files import configure_rates
from tieout.setup.remedies import ask_year_start, settle
from tieout.setup.sharing import choose_stacks
from tieout.setup.trials import faults_in_close, faults_in_file, full_periods, rows_of
from tieout.setup.units import write_units
from tieout_transforms.calendar import is_fiscal
from tieout_transforms.exact import keys
from tieout_transforms.problems import Problem, Refused, UsageError

_NO_COSTS = Mark(
    "the path of a file with each pool's total, under the headers period, pool and total"
)


@dataclass(frozen=True)
class NewProject:
    period: str | None
    """The month to preview. None if no file and no answer gave one."""
    inputs: list[str]
    """For each input, what its files were found to be, and where the next one goes."""
    unread: list[Problem]
    """Why no account could be listed, if so. A preview tells that only once there are pools."""


def set_up(
    folder: Path, files: Sequence[str], ask: Ask = no_answer, period: str | None = None
) -> NewProject:
    """Writes a project from some files. `period` is the month to preview, and that of any file that
    names none. Raises `Refused` for a file that cannot be read, and then writes nothing."""
    if period and is_fiscal(period):
        raise UsageError("Give a month, as in 2026-11. A calendar can be added afterwards.")
    require_room(folder, [kind_and_path(each)[1] for each in files])
    with TemporaryDirectory() as scratch:
        draft = Draft(Path(scratch), stated_period=period)
        try:
            draft.input_drafts = grouped([identified(each, ask) for each in files])
            for input_draft in draft.input_drafts:
                _add_input(draft, input_draft, ask)
        except UnreadableFile as fault:
            raise Refused(fault.problems) from None
        _add_pools(draft, ask)
        choose_journal_accounts(draft, ask)
        if draft.period and not has_marks(draft.settings()):
            settle(draft, partial(faults_in_close, draft, draft.period), ask)
        write_units(draft)
        (draft.root / FILE_NAME).write_text(project_text(draft), encoding="utf-8")
        costs = draft.input("pools")
        is_unread = costs and "accounts" in costs.settings and not draft.balances
        unread = list(rows_of(draft, costs).problems) if costs and is_unread else []
        publish(draft.root, folder)
    return NewProject(draft.period, list(map(summary, draft.input_drafts)), unread)


def _add_input(draft: Draft, input_draft: InputDraft, ask: Ask) -> None:
    """Works out one input's settings, copies its files, and has its reader try them."""
    _lay_out(draft, input_draft, ask)
    if "currency" not in draft.top:
        draft.top = {"currency": project_currency(draft.input("pools"), ask)} | draft.top
    if input_draft.settings.get("figures") == "year_to_date":
        ask_year_start(draft, ask)
    place_files(input_draft, draft.period, ask)
    draft.copy_in(input_draft)
    settle(draft, partial(faults_in_file, draft, input_draft), ask)
    if input_draft.key in ("pools", "allocations") and not isinstance(
        input_draft.settings.get("period"), Mark
    ):
        own = full_periods(draft, input_draft)
        draft.periods = [each for each in draft.periods if each in own] or draft.periods or own


def _lay_out(draft: Draft, input_draft: InputDraft, ask: Ask) -> None:
    match input_draft.kind:
        case Kind.LEDGER:
            configure_ledger_extract(input_draft, ask)
            input_draft.add(accounts=UNCHOSEN)
        case Kind.BILL:
            configure_bill(input_draft, ask)
            input_draft.add(accounts=UNCHOSEN)
        case Kind.TOTALS:
            configure_totals(input_draft, ask)
        case Kind.MODEL:
            draft.top["dimensions"] = configure_model(input_draft, ask)
        case Kind.DRIVER:
            configure_driver(input_draft, draft.top.get("dimensions", ["unit"]), ask)
        case Kind.RATES:
            configure_rates(input_draft, ask)


def _add_pools(draft: Draft, ask: Ask) -> None:
    """Settles which pools there are, and how each is shared."""
    costs, model = draft.input("pools"), draft.input("allocations")
    of_model = keys.distinct(rows_of(draft, model).rows, "pool").tolist() if model else []
    pools = []
    if costs is None:
        draft.lacking["pools"] = _NO_COSTS
    elif costs.kind is Kind.TOTALS:
        pools = keys.distinct(rows_of(draft, costs).rows, "pool").tolist()
    else:
        draft.balances = balances_of(draft, costs)
        choose_pools(draft, costs, of_model, ask)
        pools = [] if isinstance(chosen := costs.settings["accounts"], Mark) else list(chosen)
    choose_stacks(draft, pools, of_model, ask)
