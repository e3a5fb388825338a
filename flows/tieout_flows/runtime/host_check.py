"""Keeps web pages from other sites away from a server of Tieout's own."""

from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


class OwnOriginOnly:
    """ASGI middleware that refuses requests to other host names, or from other sites' pages.

    That stops DNS rebinding and cross-site requests.
    """

    def __init__(self, app: ASGIApp, hosts: Sequence[str]) -> None:
        self._app, self._hosts = app, hosts
        self._origins = {f"http://{host}" for host in hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] != "lifespan" and not self._is_own(Headers(scope=scope)):
            words = f"This server answers only at http://{self._hosts[0]}, and to its own pages."
            answer = PlainTextResponse(words, 403) if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send)

    def _is_own(self, headers: Headers) -> bool:
        addressed = headers.get("host", "").lower() in self._hosts
        return addressed and self._origins.issuperset(headers.getlist("origin"))
