"""One version of a Delta table, read through deltalake, and what its errors mean."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa

from tieout.project.addresses import display_address
from tieout.reading.errors import UnreadableFile
from tieout.reading.spec import InputSpec
from tieout.storage import LocalPath, expand_variables, storage_path, without_credentials
from tieout_transforms.problems import UsageError

# An endpoint is plain HTTP only if the environment says so. The flows retry for longer than this.
_STORE_OPTIONS = {"allow_http": "true", "max_retries": "4", "retry_timeout": "30s"}
_DENIED = re.compile(
    r"status code: 40[13]|ExpiredToken|InvalidToken|lacked (the necessary|valid auth)"
    r"|Permission ?denied",
    re.IGNORECASE,
)
_PASSING = re.compile(
    r"status code: (5\d\d|408|429)|RequestTimeout|error sending request|timed out"
    r"|(request or response|decoding response) body|connection (closed|reset)",
    re.IGNORECASE,
)
_SECRET_VARIABLE = re.compile(r"(AWS|AZURE|GOOGLE)_\w*(KEY|KEY_ID|SECRET|TOKEN)")


class NoTable(UnreadableFile):
    """The table has not been written yet."""


class DeltaSnapshot:
    """The table's latest version at the moment of opening, whatever is committed afterwards."""

    def __init__(self, spec: InputSpec, root: Path) -> None:
        try:
            from deltalake import DeltaTable
        except ImportError:
            raise UsageError(
                f"`delta` in {spec.table} needs deltalake. Install Tieout's `delta` extra."
            ) from None
        self._spec, address = spec, spec.options.delta or ""
        self._place = storage_path(os.path.expanduser(address), root)  # noqa: PTH111 (its slashes must stay)
        if isinstance(self._place, LocalPath):
            uri, options = self._place.path.resolve().as_uri(), None
        elif display_address(address) == expand_variables(address):
            uri = quote(re.sub(r"^gcs:", "gs:", str(self._place)), safe=":/@")
            options = _STORE_OPTIONS
        else:
            raise UsageError(
                f"`delta` in {spec.table} has a login or options in its address. Take them out, "
                "and give them in the store's environment variables, such as AWS_ENDPOINT_URL."
            )
        with self._explained():
            self._table = DeltaTable(uri, storage_options=options)
            self.schema = pa.schema(self._table.schema().to_arrow())
            # A table that is dropped and made again starts from version 0, with another id.
            self.version = f"version {self._table.version()} (of table {self._table.metadata().id})"

    def batches(self, columns: list[str], predicate: str | None = None) -> Iterator[pa.Table]:
        """Yields the rows that meet an SQL predicate, less the deleted ones, in no particular
        order."""
        # The scan gives text as views, which few of Arrow's functions take.
        fields = [self.schema.field(name) for name in columns]
        plain = [f.with_type(pa.large_string()) if f.type == pa.string() else f for f in fields]
        with self._explained():
            for batch in pa.RecordBatchReader.from_stream(self._table.scan(columns, predicate)):
                yield pa.table(batch).cast(pa.schema(plain))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from deltalake.exceptions import DeltaError, TableNotFoundError

        label, table = self._spec.where, self._spec.table
        try:
            yield
        except (DeltaError, pa.ArrowException, OSError, ValueError) as error:
            cause = _cause(error)
            if _DENIED.search(cause):
                raise PermissionError(
                    f"Access to the Delta table {label} was refused: {cause}. Check the "
                    "credentials, and that they may list and read it."
                ) from None
            if _PASSING.search(cause):
                raise ConnectionError(f"The store of {label} is unavailable: {cause}.") from None
            if isinstance(error, TableNotFoundError):
                raise NoTable(
                    f"{label} does not exist, or is not a Delta table. Write the table there, or "
                    f"correct `delta` in {table}.",
                    "file_missing",
                ) from None
            if not self._place.is_local and re.search(r"not found: \S*_delta_log/$", cause):
                # Only a bucket that does not exist answers a listing so.
                raise OSError(
                    f"The bucket of {label} does not exist. Correct the address and the store's "
                    "endpoint, or make the bucket."
                ) from None
            raise UnreadableFile(
                f"{label} cannot be read as a Delta table: {cause}. Repair the table, or export "
                "its rows as plain parquet."
            ) from None


def _cause(error: Exception) -> str:
    """Returns the error on one line, without any credential.

    A store's reply may quote the request.
    """
    words = re.sub(r"\s*\n\s*(\x1b\[\d+m)?↳(\x1b\[\d+m)?", ":", str(error))
    words = re.sub(r"(?s)<(\?xml|Error>).*?<Code>(\w*)</Code>.*", r"\2", words)
    for name, secret in os.environ.items():
        if secret and _SECRET_VARIABLE.fullmatch(name):
            words = words.replace(secret, "***")
    return " ".join(without_credentials(words).split()).rstrip(".")
