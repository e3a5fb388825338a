"""Makes obstore's client for a bucket, from its address and the environment."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlencode

from tieout.storage.credentials import without_credentials
from tieout.storage.errors import NeverConnected, access_denied
from tieout_transforms.problems import UsageError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_RETRY_SECONDS = 6
_TIMEOUTS = {"connect_timeout": "10s", "read_timeout": "120s", "timeout": "30m"}
_CREDENTIAL_LIFE = timedelta(minutes=10)
"""botocore renews a temporary credential that has less than this left."""
_WITHOUT_EFFECT = ("allow_bucket_creation", "allow_bucket_deletion", "location", "project_id")
"""Options of Arrow's addresses that concern the making of buckets, which Tieout never does."""
_AZURE_OPTIONS = ("tenant_id", "client_id", "client_secret")

Options = dict[str, str]
MakeClient = Callable[..., "ObjectStore"]


@dataclass(frozen=True)
class Bucket:
    """A bucket or container, and what its address says of how to reach it."""

    scheme: str
    host: str
    """What stands between the login and the key."""
    container: str = ""
    """The container, for an Azure address that has it as the first part of the key."""
    login: str = field(default="", repr=False)
    options: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}/{self.container}".rstrip("/")

    def client(self, *, retries: bool = True) -> "ObjectStore":
        """Returns a client for the bucket.

        Clients are cached for their connections, apart for each process and credential.
        """
        prefixes = "AWS_", "AZURE_", "GOOGLE_"
        variables = (each for each in os.environ.items() if each[0].startswith(prefixes))
        return _client(self, retries, (os.getpid(), *variables))


def has_container_in_key(scheme: str, host: str) -> bool:
    """Returns whether an address names its container after the host, as some of Azure's do."""
    account, _, server = host.rpartition("@")
    is_server = "." in server or ":" in server or server == "localhost"
    return scheme.startswith("abfs") and is_server and not (account and _is_azure(server))


@lru_cache(maxsize=32)
def _client(bucket: Bucket, retries: bool, environment: tuple[object, ...]) -> "ObjectStore":
    from obstore.exceptions import BaseError

    try:
        make, seconds = _maker(bucket, environment)
        backoff = {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=2)}
        limits = {"max_retries": 10 if retries else 0, "retry_timeout": timedelta(seconds=seconds)}
        return make(retry_config={"backoff": backoff, **limits})
    except (BaseError, ValueError, TypeError) as error:
        cause = without_credentials(str(error).partition("\n\nDebug source:")[0]).rstrip(".")
        raise UsageError(f"{bucket} cannot be used: {cause}. Correct its address.") from None


@lru_cache(maxsize=16)
def _maker(bucket: Bucket, environment: tuple[object, ...]) -> tuple[MakeClient, float]:
    """Returns what makes the bucket's clients, and for how many seconds they try again."""
    # A plus sign in a signature is not a space.
    given = dict(parse_qsl(bucket.options.lstrip("?").replace("+", "%2B"), keep_blank_values=True))
    options = {name: value for name, value in given.items() if name not in _WITHOUT_EFFECT}
    seconds = float(options.pop("retry_limit_seconds", _RETRY_SECONDS))
    connection: dict[str, Any] = {"allow_http": True, **_TIMEOUTS}
    if file := options.pop("tls_ca_file_path", None):
        connection["root_certificate"] = Path(file).read_bytes()
    if _is_off(options.pop("tls_verify_certificates", "true")):
        connection["allow_invalid_certificates"] = True
    settings = {"s3": _s3, "gs": _gcs, "gcs": _gcs}.get(bucket.scheme, _azure)
    kind, arguments = settings(bucket, options)
    if options:
        raise ValueError(f"it has no option {next(iter(options))!r}")
    return lambda **more: kind(client_options=connection, **arguments, **more), seconds


def _s3(bucket: Bucket, options: Options) -> tuple[MakeClient, dict[str, Any]]:
    """Finds credentials as AWS's own tools do: in variables, a profile or a role."""
    import boto3
    from botocore.exceptions import BotoCoreError, ClientError
    from obstore.auth.boto3 import Boto3CredentialProvider
    from obstore.store import S3Store

    region, endpoint = options.pop("region", None), _endpoint(options)
    endpoint = endpoint or os.getenv("AWS_ENDPOINT_URL_S3") or os.getenv("AWS_ENDPOINT_URL")
    arguments: dict[str, Any] = {"bucket": bucket.host, "disable_bulk_delete": True}
    try:
        session = boto3.Session(*_login(bucket))
        if credentials := session.get_credentials():
            credentials.get_frozen_credentials()  # so that an expired sign-in is told here
            arguments["credential_provider"] = Boto3CredentialProvider(
                session, ttl=_CREDENTIAL_LIFE
            )
        else:
            arguments["skip_signature"] = True
    except (BotoCoreError, ClientError) as error:
        raise access_denied(str(bucket), without_credentials(str(error)).rstrip(".")) from None
    if endpoint:
        arguments["aws_endpoint_url_s3"] = endpoint
    elif not region:
        region = region_of(bucket, session)
    usual = os.getenv("AWS_REGION") or session.region_name or "us-east-1"
    return S3Store, arguments | {"region": region or usual}


def region_of(bucket: Bucket, session: Any) -> str | None:
    """Asks S3 for a bucket's region, which it tells even those who may not list the bucket."""
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    config = Config(signature_version=UNSIGNED, connect_timeout=10, retries={"max_attempts": 2})
    try:
        reply = session.client("s3", config=config).head_bucket(Bucket=bucket.host)
    except ClientError as error:
        reply = error.response
    except BotoCoreError as error:
        raise NeverConnected(f"The store of {bucket} is unavailable: {error}.") from None
    return reply["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region") or None


def _gcs(bucket: Bucket, options: Options) -> tuple[MakeClient, dict[str, Any]]:
    from obstore.store import GCSStore

    user, _, name = bucket.host.rpartition("@")
    arguments: dict[str, Any] = {"bucket": name}
    if user == "anonymous":
        # obstore signs any write, and would ask the machine's metadata server for a token.
        arguments["credential_provider"] = lambda: {"token": "", "expires_at": None}
        arguments["skip_signature"] = True
    if endpoint := _endpoint(options):
        arguments["base_url"] = endpoint
    return GCSStore, arguments


def _azure(bucket: Bucket, options: Options) -> tuple[MakeClient, dict[str, Any]]:
    from obstore.store import AzureStore

    before, _, server = bucket.host.rpartition("@")
    user, key = _login(bucket) or ("", "")
    user, protocol = user or before, "http" if _is_off(options.pop("enable_tls", "")) else "https"
    arguments: dict[str, Any]
    if _is_azure(server):
        arguments = {"account_name": server.partition(".")[0]}
        arguments["container_name"] = bucket.container or user
        arguments["endpoint"] = f"{protocol}://{server.replace('.dfs.', '.blob.')}"
    elif bucket.container:
        arguments = {"account_name": user, "container_name": bucket.container}
        arguments["endpoint"] = f"{protocol}://{server}/{user}"
    else:
        arguments = {"account_name": user, "container_name": server}
    arguments |= {name: options.pop(name) for name in _AZURE_OPTIONS if name in options}
    kind = options.pop("credential_kind", "")
    arguments |= {"use_azure_cli": kind == "cli", "skip_signature": kind == "anonymous"}
    if "sig" in options:  # the rest is a shared access signature
        arguments["sas_key"] = urlencode(options)
        options.clear()
    arguments["account_key"] = key
    return AzureStore, {name: value for name, value in arguments.items() if value}


def _is_azure(server: str) -> bool:
    return ".dfs." in server or ".blob." in server


def _login(bucket: Bucket) -> list[str]:
    return list(map(unquote, bucket.login.split(":"))) if bucket.login else []


def _endpoint(options: Options) -> str | None:
    protocol, server = options.pop("scheme", "https"), options.pop("endpoint_override", None)
    return server if not server or "://" in server else f"{protocol}://{server}"


def _is_off(value: str) -> bool:
    return value.lower() in ("false", "0")
