"""Finds and finishes the exports that are on record but have no mark of delivery."""

import shlex
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from tieout.export.batching import ExportRequest
from tieout.export.delivery import Delivery, FileState
from tieout.export.destinations import (
    Destination,
    delivery_to,
    is_address,
    recorded_destination,
    recorded_name,
)
from tieout.export.marker import Marker
from tieout.export.register import ExportDetail, ExportedFile, Manifest, exports
from tieout.ledger import delivery_marks as marks
from tieout.ledger.details import DeliveryAnswer, DeliveryDetail
from tieout.ledger.entries import Entry, EntryDraft, History
from tieout.open_project import OpenProject
from tieout_transforms.problems import Problem, Refused, join_names

IN_DOUBT = "export_in_doubt"


@dataclass(frozen=True)
class Delivered:
    """The files of one export that a run delivered."""

    entry: Entry
    folder: Destination
    files: list[ExportedFile]
    answer: DeliveryAnswer | None = None
    """What this run was told to do about the files that were in doubt."""


def unmarked(project: OpenProject, history: History, format: str) -> list[Entry]:
    """Returns the exports to a format that have no mark of delivery."""
    if not (found := exports(history, format)):
        return []
    delivered = marks.delivered_tokens(project.ledger.folder)
    return [each for each in found if ExportDetail.of(each).token not in delivered]


def undelivered(project: OpenProject, history: History, format: str) -> list[Entry]:
    """Returns the exports to a format that were stopped, or are in doubt."""
    return list(filter(marks.leaves_marks, unmarked(project, history, format)))


def is_in_doubt(project: OpenProject, entry: Entry) -> bool:
    """Returns whether an undelivered export has a file that may have arrived. No store is
    contacted but the ledger's."""
    try:
        return "in_doubt" in RecordedExport(project, entry, None).states().values()
    except (OSError, Refused):
        return True


def how_to_settle(project: OpenProject, entry: Entry) -> str:
    """Returns the remedies for an export in doubt."""
    detail = ExportDetail.of(entry)
    out = shlex.quote(str(recorded_destination(project, detail.folder)))
    command = f"tieout export {entry.period} --to {detail.format} --out {out}"
    remedies = (
        f'See whether the general ledger has it. If so, run `{command} --received --reason "why"`. '
        f"If not, run `{command} --again`."
    )
    if is_address(detail.folder):
        return f"{remedies} Add to the address any options that its store needs."
    return remedies


class RecordedExport:
    """An export that the ledger has recorded, on its way to its destination."""

    def __init__(self, project: OpenProject, entry: Entry, out: Destination | None) -> None:
        """Opens a recorded export. A store is reached only with the options of this run's `out`."""
        self._project, self._ledger, self._entry = project, project.ledger, entry
        self._detail = ExportDetail.of(entry)
        self._to = recorded_destination(project, self._detail.folder)
        self._delivery: Delivery = delivery_to(project, self._to, self._detail.token, out)
        self._files = {each.name: each for each in Manifest.of(self._ledger, entry).files}

    def states(self) -> dict[str, FileState]:
        """Returns the state of each file that is not known to be delivered."""
        states = self._delivery.unfinished(self._files)
        if not marks.leaves_marks(self._entry):
            return {name: state for name, state in states.items() if state == "waiting"}
        if states and marks.was_copied(self._ledger.folder, self._detail.token):
            return dict.fromkeys(states, "in_doubt")
        return states

    def deliver(self, request: ExportRequest | None = None) -> Delivered:
        """Hands over the files that wait, and marks the export as delivered. Raises `Refused` for
        a file in doubt, unless the `request` of this run says what to do about it."""
        delivery, states = self._delivery, self.states()
        doubted = [
            name
            for name, state in states.items()
            if state == "in_doubt" and not delivery.has_arrived(name, self._files[name].sha256)
        ]
        going = [name for name, state in states.items() if state == "waiting"]
        answer = None
        if doubted and not marks.is_delivered(self._ledger.folder, self._detail.token):
            if (repeat := self._repeated_in()) is not None:
                going = [] if repeat.folder == self._detail.folder else going
            elif doubted := self._not_received(doubted):
                answer = self._answer(request, doubted)
                going = [*doubted, *going] if answer == "resent" else going
        if going:
            delivery.require_reachable()
            Marker.of(self._project, delivery.target).advance(self._ledger, self._entry)
        for count, name in enumerate(going):
            if not delivery.hand_over(name, self._files[name].sha256):
                return self._delivered(going[:count], answer)  # another run finishes it
        # A folder that is missing now, such as a drive that is not mounted, is looked at next time.
        if (
            marks.leaves_marks(self._entry)
            or is_address(self._detail.folder)
            or delivery.target.exists()
        ):
            with suppress(OSError):  # the files are delivered, and the run must not say otherwise
                marks.mark_delivered(self._ledger.folder, self._detail.token)
                delivery.discard()
        return self._delivered(going, answer)

    def _delivered(self, names: list[str], answer: DeliveryAnswer | None) -> Delivered:
        return Delivered(self._entry, self._to, [self._files[name] for name in names], answer)

    def _repeated_in(self) -> ExportDetail | None:
        """Returns the last later export that wrote all of this one's lines again."""
        later = exports(self._ledger.history(), self._detail.format)
        details = (ExportDetail.of(e) for e in later[::-1] if e.sequence > self._entry.sequence)
        return next((each for each in details if each.covers(self._detail)), None)

    def _not_received(self, names: list[str]) -> list[str]:
        said = (
            DeliveryDetail.of(e) for e in self._ledger.history().entries if e.kind == "delivery"
        )
        own = (e for e in said if (e.export, e.answer) == (self._entry.sequence, "received"))
        received = {name for each in own for name in each.files}
        return [name for name in names if name not in received]

    def _answer(self, request: ExportRequest | None, doubted: list[str]) -> DeliveryAnswer:
        """Records what a person has said of the files in doubt, or refuses for lack of that."""
        entry = self._entry
        answer: DeliveryAnswer | None = None
        if request and request.period == entry.period:
            answer = "received" if request.received else self._resent(request, doubted)
        if not (request and answer):
            several = len(doubted) > 1
            raise Refused(
                f"The export of {entry.period} to {self._detail.format} at {entry.at} is in doubt: "
                f"{join_names(doubted)} {'are' if several else 'is'} not in {self._to}, and never "
                "arrived there or was collected, unless another run is sending it now. "
                f"{how_to_settle(self._project, entry)}",
                code=IN_DOUBT,
            )
        detail = DeliveryDetail(export=entry.sequence, files=doubted, answer=answer).plain()
        draft = EntryDraft(
            "delivery", entry.period, entry.period, reason=request.reason, detail=detail
        )
        self._ledger.append(lambda _: draft)
        return answer

    def _resent(self, request: ExportRequest, names: Collection[str]) -> DeliveryAnswer | None:
        """Returns "resent" if the run asks for a repeat that can send just the files in doubt.

        The other files have arrived, and an importer would take them twice.
        """
        is_same_place = recorded_name(self._project, request.out) == self._detail.folder
        is_asked = request.again and not request.replace and is_same_place
        are_kept = (self._delivery.can_send(name, self._files[name].sha256) for name in names)
        return "resent" if is_asked and all(are_kept) else None


@dataclass
class EarlierExports:
    """What became of the earlier exports that a run tried to finish."""

    resumed: list[Delivered] = field(default_factory=list)
    stopped: list[Entry] = field(default_factory=list)
    """The exports whose files may still not have been delivered."""
    held: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def finish_earlier(project: OpenProject, request: ExportRequest) -> EarlierExports:
    """Finishes what it can of the format's unmarked exports, of any period."""
    found = EarlierExports()
    for entry in unmarked(project, project.ledger.history(), request.format):
        try:
            done = RecordedExport(project, entry, request.out).deliver(request)
            found.resumed += [done] if done.files or done.answer else []
            continue
        except Refused as refusal:
            if entry.period != request.period and refusal.problems[0].code == IN_DOUBT:
                found.warnings.append(str(refusal))
            else:
                found.held += refusal.problems
        except ConnectionError:
            raise  # it is this run's own store, and trying again may succeed
        except OSError as error:
            if is_address(ExportDetail.of(entry).folder):
                found.held.append(Problem(str(error), code="export_unfinished"))
            else:
                found.warnings.append(
                    f"Whether {entry} delivered all its files cannot be seen from here: {error}. "
                    "If it was stopped, an export by someone who can use that folder finishes it."
                )
                if not marks.leaves_marks(entry):
                    continue
        found.stopped.append(entry)
    return found
