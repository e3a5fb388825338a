"""The runs that were refused, and what had changed by the time that one went through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tieout.ledger.entries import History
from tieout.ledger.runs import Run
from tieout_transforms.problems import join_names


@dataclass(frozen=True)
class Refusal:
    runs: list[Run]
    """Consecutive runs that were refused for the same problems."""
    cured_by: Run | None
    """The next run that went through, and did not leave the refused pools out."""
    cure: list[str]
    """Sentences that say how that run differed."""


def refusals(runs: Sequence[Run], history: History) -> Iterator[Refusal]:
    """Groups one period's runs, oldest first, into refusals and what ended them."""
    alike: list[Run] = []
    for at, run in enumerate(runs):
        if run.status != "refused":
            continue
        alike.append(run)
        later = [each for each in runs[at + 1 :] if each.verb == run.verb]
        if later and later[0].problems == run.problems:
            continue
        through = (each for each in later if each.status != "refused")
        cure = next((each for each in through if not {*each.outstanding} & {*run.pools}), None)
        yield Refusal(alike, cure, _differences(run, cure, history) if cure else [])
        alike = []


def _differences(refused: Run, cure: Run, history: History) -> list[str]:
    found = []
    if refused.settings and cure.settings:
        then, now = refused.files, cure.files
        for words, paths in (
            ("changed", [path for path in now if then.get(path, now[path]) != now[path]]),
            ("arrived", [path for path in now if path not in then]),
        ):
            found += [f"{join_names(paths)} {words}."] if paths else []
        tables = dict.fromkeys([*refused.settings, *cure.settings])
        changed = [name for name in tables if refused.settings.get(name) != cure.settings.get(name)]
        found += [f"The settings changed: {join_names(changed)}."] if changed else []
    if added := [each for each in cure.options if each not in refused.options]:
        found.append(f"It was run with {' '.join(added)}.")
    if dropped := [each for each in refused.options if each not in cure.options]:
        found.append(f"It was run without {' '.join(dropped)}.")
    between = [
        f"{entry.kind} {entry.period}".strip()
        for entry in history.entries
        if refused.at[:19] <= entry.at[:19] <= cure.at[:19]
        and entry.kind in ("unlock", "restate", "reverse", "claim")
        and not (entry.id and entry.id == cure.id)
    ]
    found += [f"In between, the ledger had: {join_names(between)}."] if between else []
    return found or ["No file that it read, setting or option differs."]
