"""moto's S3 server on loopback, which a test can watch and make fail."""

import os
import threading
import uuid
from contextlib import contextmanager

import pytest

KEY, SECRET, REGION = "test-key", "test/Secret+qxzw", "us-east-1"


def is_upload(request):
    """Whether a request puts a file that an importer would take."""
    return request.method == "PUT" and "/." not in request.path and "/ledger/" not in request.path


class S3Server:
    def __init__(self):
        import boto3
        from moto.server import create_backend_app
        from werkzeug.serving import WSGIRequestHandler, make_server

        class Quiet(WSGIRequestHandler):
            def log(self, *_):
                pass

        self._moto, self._lock = create_backend_app("s3"), threading.Lock()
        self.http = make_server("127.0.0.1", 0, self._serve, True, request_handler=Quiet)
        self.endpoint = f"http://127.0.0.1:{self.http.port}"
        self.client = boto3.Session(KEY, SECRET, region_name=REGION).client(
            "s3", endpoint_url=self.endpoint
        )
        self.requests = []
        """Every request of this test, as werkzeug's `Request`."""
        self.importer = self.before = self.after = lambda request: None
        """Called around each request. Either may answer in its place, with a status and an S3
        error code, such as `(403, "AccessDenied")`. By `after` the request has had its effect."""

    def new_bucket(self):
        self.before = self.after = lambda request: None
        name = f"b-{uuid.uuid4().hex[:12]}"
        self.client.create_bucket(Bucket=name)
        self.requests.clear()
        return f"s3://{name}"

    def objects(self, address):
        """What a bucket holds, by key, as a client other than Tieout's sees it."""
        bucket = address.split("/")[2]
        found = self.client.list_objects_v2(Bucket=bucket).get("Contents", [])
        keys = [each["Key"] for each in found if not each["Key"].endswith("/")]
        return {key: self.client.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}

    @contextmanager
    def collecting(self, folder):
        """Gives the names that an importer gets, which takes each file from a folder, such as
        s3://b-0f3a/out, as soon as it is there."""
        from moto.s3.models import s3_backends

        names, store = [], s3_backends["123456789012"]["aws"]

        def collect(request):
            _, bucket, key = request.path.split("/", 2)
            if request.path.startswith(f"{folder[4:]}/") and is_upload(request):
                names.append(key.rpartition("/")[2])
                store.delete_object(bucket, key)

        self.importer = lambda request: request.method == "PUT" and collect(request)
        try:
            yield names
        finally:
            self.importer = lambda request: None

    def _serve(self, environ, start_response):
        from werkzeug import Request, Response

        request = Request(environ)
        self.requests.append(request)
        if fault := self.before(request):
            request.get_data()
        else:
            with self._lock:  # moto's objects are not safe to read from two threads
                response = Response.from_app(self._moto, environ, buffered=True)
                self.importer(request)
            fault = self.after(request)
        if fault:
            body = f"<Error><Code>{fault[1]}</Code><Message>{fault[1]}</Message></Error>"
            response = Response(body, fault[0], content_type="application/xml")
        return response(environ, start_response)


@contextmanager
def running():
    """Starts the server, and points this process and its children at it and at nothing else."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }.items():
            patch.setenv(name, value)
        server = S3Server()
        patch.setenv("AWS_ENDPOINT_URL", server.endpoint)
        threading.Thread(target=server.http.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.http.shutdown()
