"""Environment variables that hold while a command runs, for it and the processes it starts."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.request import getproxies


@contextmanager
def temporary_variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def no_proxy_for_loopback() -> dict[str, str]:
    """Returns the variables that exempt calls to this machine from any proxy."""
    proxies = getproxies()
    exempt = proxies.pop("no", "")
    if not proxies or exempt == "*":
        return {}
    # Windows' and macOS's own settings count only while no variable is set, so they are repeated.
    proxies["no"] = ",".join(filter(None, [exempt, "127.0.0.1", "localhost"]))
    return {f"{scheme}_proxy": value for scheme, value in proxies.items()}
