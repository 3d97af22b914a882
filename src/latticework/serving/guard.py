"""What is checked before a request's body is parsed: its key, its host, its size and the room in the queue."""

import asyncio
import base64
import hmac
import re
from collections.abc import Collection
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from latticework.serving.config import Limits

READING_SECONDS = 60  # after which a client that has stopped sending loses its place in the queue


class Guard:
    """ASGI middleware. With `hosts`, only those names reach the server: a web page could point its own at loopback."""

    def __init__(self, app: ASGIApp, limits: Limits, api_key: str | None, hosts: Collection[str]) -> None:
        self.app, self.limits, self.api_key, self.hosts = app, limits, api_key, hosts
        self.admitted = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/health":
            return await self.app(scope, receive, send)
        try:
            self._admit(scope["method"], Headers(scope=scope))
            self.admitted += 1
            try:
                await self.app(scope, self._bounded(receive), send)
            finally:
                self.admitted -= 1
        except HTTPException as refusal:
            await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(scope, receive, send)

    def _admit(self, method: str, headers: Headers) -> None:
        if self.api_key is not None and not hmac.compare_digest(_key_of(headers), self.api_key.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="latticework"'}  # so a browser asks for it
            raise HTTPException(401, "Send the server's API key as Authorization: Bearer KEY.", challenge)
        if self.hosts and re.sub(r":\d+$", "", headers.get("host", "")) not in self.hosts:
            raise HTTPException(403, "Without an API key, this server answers only to the names of loopback.")
        if method == "POST" and not headers.get("content-type", "").lower().startswith("application/json"):
            raise HTTPException(415, "Send the request as Content-Type: application/json.")
        self._check_size(int(headers.get("content-length", 0)))
        if self.admitted >= self.limits.max_queue:
            raise HTTPException(429, f"The queue is full: max_queue is {self.admitted}.", {"Retry-After": "1"})

    def _bounded(self, receive: Receive) -> Receive:
        """Count the body as it comes, as one that is sent in chunks states no length."""
        size, deadline = 0, asyncio.get_running_loop().time() + READING_SECONDS

        async def bounded() -> Message:
            nonlocal size
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError as error:
                raise HTTPException(408, f"The body did not arrive within {READING_SECONDS} seconds.") from error
            size += len(message.get("body", b""))
            self._check_size(size)
            return message

        return bounded

    def _check_size(self, size: int) -> None:
        if size > self.limits.max_body_mb * 1e6:
            raise HTTPException(413, f"The body is beyond this server's max_body_mb of {self.limits.max_body_mb:g}.")


def _key_of(headers: Headers) -> bytes:
    """Return a bearer token, or the password of basic authentication."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.encode("latin-1") if scheme.lower() == "bearer" else b""
