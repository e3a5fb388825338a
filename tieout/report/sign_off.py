"""Who stands behind each posting, and what the general ledger has made of it."""

from dataclasses import dataclass

from tieout.export.register import ExportDetail, exports
from tieout.ledger.details import ApprovalDetail, PostingDetail
from tieout.ledger.entries import Entry, History
from tieout.ledger.people import Person


@dataclass(frozen=True)
class SignOff:
    posting: Entry
    approval: Entry | None

    @classmethod
    def of(cls, posting: Entry, history: History) -> "SignOff":
        return cls(posting, history.approval_of(posting))

    @property
    def preparers(self) -> list[Person]:
        if self.approval is None:
            return [self.posting.person]
        return ApprovalDetail.of(self.approval).prepared_by

    @property
    def prepared_at(self) -> str:
        return ApprovalDetail.of(self.approval).prepared_at if self.approval else self.posting.at

    @property
    def caveat(self) -> str:
        """What a reader should know before relying on the approval, if anything."""
        if self.approval is None:
            previewed = PostingDetail.of(self.posting).as_previewed
            return "It was held to a preview's id, with --approved." if previewed else ""
        approver = self.approval.person
        for other in (*self.preparers, self.posting.person):
            if other.login == approver.login:
                return f"{other.who} and {approver.who} shared the login {approver.login}."
        return ""


def formats_exported(history: History, period: str) -> dict[str, Entry]:
    """Returns the latest export of what is booked in a period, by format."""
    return {ExportDetail.of(e).format: e for e in exports(history) if e.period == period}
