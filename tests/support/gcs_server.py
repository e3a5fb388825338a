"""gcp-storage-emulator on loopback, behind a front that speaks Google's XML API.

obstore uses the XML API, and the emulator lists objects only through the JSON API. The front
translates each request, and checks the precondition of a create, which the emulator ignores.
"""

import json
import socket
import threading
import uuid
from base64 import b64encode
from contextlib import contextmanager
from urllib.parse import quote
from xml.sax.saxutils import escape

import httpx
from gcp_storage_emulator.server import create_server
from werkzeug import Request, Response
from werkzeug.http import http_date
from werkzeug.serving import WSGIRequestHandler, make_server


class GcsServer:
    def __init__(self, emulator_port):
        class Quiet(WSGIRequestHandler):
            def log(self, *_):
                pass

        self._api = httpx.Client(base_url=f"http://127.0.0.1:{emulator_port}", trust_env=False)
        self.http = make_server("127.0.0.1", 0, self._serve, True, request_handler=Quiet)
        self._lock = threading.Lock()

    def new_bucket(self):
        self._api.post("/storage/v1/b", json={"name": (name := f"b-{uuid.uuid4().hex[:12]}")})
        return name

    def address(self, bucket, key):
        options = f"scheme=http&endpoint_override=127.0.0.1:{self.http.port}"
        return f"gs://anonymous@{bucket}/{key}?{options}"

    def put(self, bucket, key, content, kind="application/octet-stream"):
        """Writes an object, and no marker for its folders, as Google's own clients do."""
        # The emulator takes an empty object, or one of JSON, only in a multipart upload.
        parts = [
            f"application/json\r\n\r\n{json.dumps({'name': key})}",
            f"{kind}\r\nContent-Transfer-Encoding: base64\r\n\r\n{b64encode(content).decode()}",
        ]
        self._api.post(
            f"/upload/storage/v1/b/{bucket}/o?uploadType=multipart",
            content="".join(f"--end\r\nContent-Type: {each}\r\n" for each in parts) + "--end--",
            headers={"Content-Type": "multipart/related; boundary=end"},
        ).raise_for_status()

    def described(self, bucket, key):
        found = self._api.get(f"/storage/v1/b/{bucket}/o/{quote(key, safe='')}")
        return found.json() if found.is_success else None

    def _serve(self, environ, start_response):
        request = Request(environ)
        bucket, _, key = request.path[1:].partition("/")
        with self._lock:
            response = self._object(request, bucket, key) if key else self._list(request, bucket)
        return response(environ, start_response)

    def _object(self, request, bucket, key):
        found = self.described(bucket, key)
        if request.method == "PUT":
            content = request.get_data()
            if found and request.headers.get("x-goog-if-generation-match") == "0":
                return Response(status=412)
            self.put(bucket, key, content, request.content_type)
            return Response(headers=_headers(self.described(bucket, key)))
        if not found:
            return Response(status=404)
        content = self._api.get(f"/download/storage/v1/b/{bucket}/o/{quote(key, safe='')}").content
        whole = Response(content, headers=_headers(found))
        return whole.make_conditional(request, accept_ranges=True, complete_length=len(content))

    def _list(self, request, bucket):
        asked = {
            name: request.args[name] for name in ("prefix", "delimiter") if name in request.args
        }
        found = self._api.get(f"/storage/v1/b/{bucket}/o", params=asked).json()
        objects = (
            f"<Contents><Key>{escape(each['name'])}</Key><Size>{each['size']}</Size>"
            f"<LastModified>{each['updated']}</LastModified>"
            f'<ETag>"{each["md5Hash"]}"</ETag></Contents>'
            for each in found["items"]
            if each["name"] > request.args.get("start-after", "")
        )
        folders = (
            f"<CommonPrefixes><Prefix>{escape(each)}</Prefix></CommonPrefixes>"
            for each in found["prefixes"]
        )
        return Response(f"<ListBucketResult>{''.join([*objects, *folders])}</ListBucketResult>")


def _headers(found):
    return {"ETag": f'"{found["md5Hash"]}"', "Last-Modified": http_date(0)}


@contextmanager
def running():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with create_server("127.0.0.1", port, in_memory=True):
        server = GcsServer(port)
        threading.Thread(target=server.http.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.http.shutdown()
