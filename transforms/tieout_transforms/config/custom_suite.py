"""The `[[expectations]]` table.

It is apart from `settings` so that the gate need not import sites.
"""

from typing import Any, Literal

from pydantic import JsonValue, StrictBool

from tieout_transforms.options import Options


class Suite(Options):
    """A user's own Great Expectations suite."""

    suite: str
    """The path of the suite's JSON, as `ExpectationSuite.to_json_dict()` gives it."""
    on: Literal["allocations", "pools", "journal"]
    """The table that the suite checks."""
    blocking: StrictBool = True
    """Whether a failure refuses the close. Otherwise it warns."""
    parameters: dict[str, JsonValue] | None = None
    """Values for `$PARAMETER`, beside or in place of the suite's own `suite_parameters`."""
    content: dict[str, Any]
    """The suite's JSON, read from the file that `suite` names."""
