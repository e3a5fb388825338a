"""The project while it is being worked out, in a scratch folder where the real readers try it."""

import shutil
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

from tieout.open_project import OpenProject
from tieout.project.file import FILE_NAME, ProjectFile
from tieout.project.input_options import DriverOptions, InputOptions
from tieout.project.validation import validated
from tieout.reading.inputs.reader import Reader
from tieout.reading.readers import stored_reader
from tieout.reading.spec import Conventions
from tieout.setup.input_draft import InputDraft
from tieout.setup.kinds import Kind
from tieout.setup.marks import Settings, for_trial
from tieout_transforms.calendar import Calendar


@dataclass(frozen=True)
class Balance:
    """One account of an extract, to choose pools from."""

    account: str
    name: str
    amount: Decimal | None
    """None if a figure of it cannot be read."""
    is_present: bool
    """Whether the month has a row for it. If not, only other months of the files have."""


@dataclass
class Draft:
    """The project that `init --from` is building."""

    root: Path
    top: Settings = field(default_factory=dict)
    """The settings at the top of the project file."""
    input_drafts: list[InputDraft] = field(default_factory=list)
    stated_period: str | None = None
    periods: list[str] = field(default_factory=list)
    """The months that the costs have, and the model too if there are any such."""
    balances: list[Balance] = field(default_factory=list)
    lacking: Settings = field(default_factory=dict)
    """A mark for each entry of `[inputs]` that is needed, and that no file gives."""
    stacks: Settings = field(default_factory=dict)
    accounts: Settings = field(default_factory=dict)
    """The accounts that the journal posts to."""
    has_units: bool = False

    @property
    def period(self) -> str | None:
        """The month to preview, once it is known."""
        return self.stated_period or max(self.periods, default=None)

    def of_kind(self, *kinds: Kind) -> list[InputDraft]:
        return [each for each in self.input_drafts if each.kind in kinds]

    def input(self, key: str) -> InputDraft | None:
        return next((each for each in self.input_drafts if each.key == key), None)

    def copy_in(self, input_draft: InputDraft) -> None:
        for name, source in input_draft.copies.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, self.root / name)

    def reader(self, input_draft: InputDraft) -> Reader:
        """Returns the input's reader, with the settings so far."""
        top = for_trial(self.top)
        conventions = Conventions(
            top.get("dimensions", ["unit"]),
            top["currency"],
            top.get("timezone"),
            top.get("year_starts"),
            calendar=Calendar(year_starts=top.get("year_starts", 1)),
        )
        model = DriverOptions if input_draft.kind is Kind.DRIVER else InputOptions
        options = validated(model, for_trial(input_draft.settings), input_draft.file)
        return stored_reader(input_draft.key, [options], conventions, self.root)

    def settings(self) -> Settings:
        """Returns the whole project file, with its marks."""
        inputs = {
            each.key: each.settings for each in self.input_drafts if each.kind is not Kind.DRIVER
        }
        drivers = {e.key.partition(".")[2]: e.settings for e in self.of_kind(Kind.DRIVER)}
        tables = {"inputs": self.lacking | inputs, "drivers": drivers, "stacks": self.stacks}
        return self.top | tables | {"accounts": self.accounts}

    def project(self) -> OpenProject:
        """Returns the project as it stands, without its units list, which would end every doubt."""
        return OpenProject(self.root, validated(ProjectFile, for_trial(self.settings()), FILE_NAME))
