"""Environment variables in addresses, and credentials that must never be shown."""

import os
import re

from tieout_transforms.problems import UsageError

_LOGIN = re.compile(r"(://)[^/:\s]*:(?:\S*|(?!\d+[/\s])[^\n]*?)@|(https?://)[^/:\s]+@")
_SECRET_OPTION = re.compile(
    r"(?i)((?:[?&;]|%3B|\s)[\w.-]*"
    r"(?:password|passwd|pwd|secret|token|credential|signature|sig|key|odbc_connect)(?:_?id|s)?=)"
    r"(?:\{[^}]*\}|'[^']*'|[^&\s'\"]+)"
)


def expand_variables(text: str) -> str:
    """Returns the text with each `${NAME}` replaced by that environment variable."""

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise UsageError(
                f"{without_credentials(text)} needs the environment variable {found[1]}, which is "
                "not set or is empty. Set it, and run again."
            )
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)


def without_credentials(text: str) -> str:
    """Returns an address, or any text with addresses in it, less logins and secret options'
    values."""
    return _SECRET_OPTION.sub(r"\1***", _LOGIN.sub(r"\1\2", text))
