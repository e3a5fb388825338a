"""Turns an object store's errors into the standard library's, without any credential."""

import errno
import os
import re

from tieout.storage.credentials import without_credentials

_STATUS = re.compile(r"non-2xx status code: (\d{3})")
_NO_BUCKET = re.compile(r"NoSuchBucket|ContainerNotFound")
_EXPIRED = re.compile(r"ExpiredToken|InvalidToken|TokenRefreshRequired")
_REPLY = re.compile(r"<Code>(\w+)</Code>(?:\s*<Message>([^<\n]*))?")


class MissingBucket(OSError):
    """The bucket or container does not exist."""


class NeverConnected(ConnectionError):
    """No connection was made, so the request cannot have had any effect."""


class UnsupportedRequest(OSError):
    """The store does not implement something that the request asked for."""


class UnlistableFolder(OSError):
    """A folder holds a key that cannot be a path, such as one with two slashes together."""


class ObjectChanged(OSError):
    """The object is no longer the version that was opened."""


WITHOUT_EFFECT = (MissingBucket, NeverConnected, PermissionError, UnsupportedRequest)
"""After one of these, a request that was made only once has certainly changed nothing."""


def translate_error(error: Exception, address: str) -> OSError:
    """Returns the error to raise for one of obstore's at `address`."""
    from obstore import exceptions

    text = str(error)
    status = int(found[1]) if (found := _STATUS.search(text)) else None
    cause = _cause(text, status)
    if _NO_BUCKET.search(text):
        return MissingBucket(
            f"The bucket of {address} does not exist. Correct the address and the store's "
            "endpoint, or make the bucket."
        )
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), address)
    if isinstance(error, exceptions.AlreadyExistsError):
        return FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), address)
    if isinstance(error, exceptions.InvalidPathError):
        return UnlistableFolder(f"{address} cannot be listed: {cause}. Rename that object.")
    if status in (412, 416):
        return ObjectChanged(f"{address} changed while it was being read.")
    if status in (401, 403) or _EXPIRED.search(text):
        return access_denied(address, cause)
    if status == 501:
        return UnsupportedRequest(f"The store of {address} does not support the request: {cause}.")
    if (status or 0) >= 500 or status in (408, 429) or "HttpError {" in text:
        kind = NeverConnected if "kind: Connect," in text else ConnectionError
        return kind(f"The store of {address} is unavailable: {cause}.")
    return OSError(f"{address}: {cause}.")


def access_denied(address: str, cause: str) -> PermissionError:
    """Returns the error for a credential that is refused, or that cannot be had."""
    where = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, " * address.startswith("s3:")
    return PermissionError(
        f"The store refused access to {address}: {cause}. Check the credentials, {where}"
        "and what they are allowed to do there."
    )


def _cause(text: str, status: int | None) -> str:
    """Keeps the store's own words. The rest of its reply may quote a key or a signature."""
    if status:
        words = (
            dict.fromkeys(filter(None, found.groups())) if (found := _REPLY.search(text)) else {}
        )
        return without_credentials(", ".join([f"HTTP status {status}", *words])).rstrip(". ")
    summary, _, detail = text.partition("\n\nDebug source:")
    reasons = re.findall(r'(?:message|error): "([^"\n]+)"', detail)
    summary = re.sub(r"(?s)^.*Error performing \w+ \S+ in .*? - ", "", summary)
    return without_credentials(": ".join([summary, *reasons[-1:]])).rstrip(". ")
