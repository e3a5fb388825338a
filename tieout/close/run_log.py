"""Builds the entries of the log of runs from the outcomes of closes and reversals."""

import json

from tieout.close.request import Request
from tieout.close.result import CloseResult
from tieout.ledger.runs import Run
from tieout.storage.durable import sha256
from tieout_transforms.problems import Refused


def run_of(result: CloseResult) -> Run:
    record, problems = result.close.record, result.problems
    settings = {
        **record.settings,
        **{f"stacks.{n}": s for n, s in record.settings["stacks"].items()},
    }
    del settings["stacks"]
    return Run.model_validate(
        {
            **_asked(result.request),
            "status": result.status,
            "id": result.id,
            "restates": bool(result.changes),
            "terms": result.plan.terms if result.plan else "",
            "outstanding": result.outstanding,
            "checks": result.checks,
            "problems": [each.message for each in problems],
            "pools": sorted({pool for each in problems for pool in each.concerns}),
            "files": {
                path: digest
                for role, files in record.files.items()
                if not role.startswith("past_")
                for path, digest in files.items()
            },
            "settings": {
                name: sha256(json.dumps(table, sort_keys=True).encode())[:12]
                for name, table in settings.items()
            },
        }
    )


def run_without_figures(request: Request, outcome: Refused | str, **about: object) -> Run:
    """Returns the log entry for a reversal, or for a close that was refused before its checks."""
    if isinstance(outcome, Refused):
        about |= {"problems": [each.message for each in outcome.problems]}
    status = "refused" if isinstance(outcome, Refused) else outcome
    return Run.model_validate({**_asked(request), "status": status, **about})


def _asked(request: Request) -> dict[str, object]:
    return {"period": request.period, "reason": request.reason.strip(), "options": request.options}
