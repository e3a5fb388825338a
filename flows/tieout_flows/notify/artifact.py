"""Publishes a close's summary as an artifact in Prefect's UI."""

import re

from prefect.artifacts import create_markdown_artifact

from tieout.close.result import CloseResult
from tieout_flows import pool_table
from tieout_flows.runtime.naming import ProjectName


def publish_summary(project: ProjectName, result: CloseResult) -> None:
    parts = [f"## {_escape_markdown(result.verdict)}"]
    if pools := pool_table.of_result(result):
        table = [list(pools[0]), *(row.values() for row in pools)]
        lines = [f"| {' | '.join(map(_escape_markdown, cells))} |" for cells in table]
        parts.append("\n".join([lines[0], "|---" * len(pools[0]) + "|", *lines[1:]]))
    for title, problems in (("Problems", result.problems), ("Warnings", result.warnings)):
        if problems:
            parts += [
                f"### {title}",
                "\n".join(f"- {_escape_markdown(each.message)}" for each in problems[:50]),
            ]
    create_markdown_artifact(
        "\n\n".join(parts),
        key=re.sub(r"[^a-z0-9]+", "-", f"{project.unique}-{result.period}".lower()).strip("-"),
        description=_escape_markdown(f"{project} {result.period}: tie-out by pool"),
    )


def _escape_markdown(words: str) -> str:
    """Escapes whatever Markdown or HTML could take for markup or for a link."""
    plain = " ".join(words.split())
    return re.sub(
        r"[\\`*_{}\[\]<>&|~#!@$]|:(?=/)|(?<=www)\.", lambda mark: f"&#{ord(mark[0])};", plain
    )
