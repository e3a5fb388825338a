"""The `tieout schema` command."""

import json
import sys

from tieout_flows.cli.app import (
    command,
)


@command
def schema() -> None:
    """Print the JSON Schema of the project file, for an editor."""
    from tieout.project.json_schema import project_schema

    sys.stdout.write(json.dumps(project_schema(), indent=2) + "\n")
