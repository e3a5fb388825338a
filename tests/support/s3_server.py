"""moto's S3 server on loopback, which a test can watch and make fail."""

import os
import threading
import uuid
from contextlib import contextmanager

import pytest

KEY, SECRET, REGION = "test-key", "test/Secret+qxzw", "us-east-1"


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
        self.before = self.after = lambda request: None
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

    def _serve(self, environ, start_response):
        from werkzeug import Request, Response

        request = Request(environ)
        self.requests.append(request)
        if fault := self.before(request):
            request.get_data()
        else:
            with self._lock:  # moto's objects are not safe to read from two threads
                response = Response.from_app(self._moto, environ, buffered=True)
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
