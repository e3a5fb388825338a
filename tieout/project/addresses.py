"""The paths and addresses of the project file, in which `${NAME}` is an environment variable."""

import os
import re
from urllib.parse import quote, unquote

from tieout.storage import expand_variables, without_credentials
from tieout_transforms.problems import UsageError

VARIABLE = re.compile(r"\$\{(\w+)\}")
# A password may hold an @, or a slash. A port that options follow is no password.
_PASSWORD = re.compile(
    r"([\w+]+://[^/:]*:)((?!\d+(?:[/,][^@?]*)?\?\w+=)[^@]*(?:@[^@/?]*)*)@(.*)", re.DOTALL
)
_AS_PASSWORD = re.compile(r"(?<=:)\$\{\w+\}(?=@)|(?<=password=)\$\{\w+\}")


def display_address(text: str) -> str:
    """Returns a path or address for messages and postings, with its variables expanded and without
    any credential."""
    # A login goes first, while it is still plain where each of its variables ends.
    text = _without_login(text)
    text = _without_login(VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[0], text))
    return re.sub(r"(?s)\?\w+=.*", "", text) if "://" in text else text


def _without_login(text: str) -> str:
    if found := _PASSWORD.fullmatch(text):
        text = f"{text.partition('://')[0]}://{found[3]}"
    return without_credentials(text) if "://" in text else text


def database_url(text: str, setting: str) -> str:
    """Returns a database's address with its variables expanded, and its password escaped so that no
    part of it passes for the host."""
    text = _AS_PASSWORD.sub(lambda found: quote(expand_variables(found[0]), safe=""), text)
    if not (found := _PASSWORD.fullmatch(text := expand_variables(text))):
        return text
    if "@" in found[3]:
        raise UsageError(f"{setting} can be read two ways. Write each @ but the host's as %40.")
    return f"{found[1]}{quote(unquote(found[2]), safe='')}@{found[3]}"
