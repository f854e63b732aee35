"""What a request must pass before any route sees it: key, host, origin and size."""

import secrets
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import problems
from w2vcore.errors import Forbidden, TooLarge, Unauthorized, W2VError
from worker.settings import Settings

_HEALTH = {"/healthz", "/readyz"}
_MANUAL = {"/", "/docs", "/openapi.json"}  # no one's data, and a browser cannot send a key to them
_UPLOADS = {"/train", "/corpora", "/models/import"}


def is_local(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._hosts = {host.strip().lower() for host in settings.allowed_hosts.split(",")} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _HEALTH:
            return await self._app(scope, receive, send)
        headers = MutableHeaders(scope=scope)
        # `curl -d` labels whatever it sends as a form.
        if media_type(headers) in ("", "application/x-www-form-urlencoded"):
            headers["content-type"] = "application/json"
        limit, too_large = self._limit(scope["path"], headers)
        try:
            self._admit(scope, headers)
            if int(headers.get("content-length", 0)) > limit:
                raise too_large
        except W2VError as error:
            challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else None
            return await problems.respond(scope, error.problem(), challenge)(scope, receive, send)

        async def counted() -> Message:
            nonlocal limit
            message = await receive()
            limit -= len(message.get("body", b""))
            if limit < 0:  # FastAPI would turn any other exception here into a 400
                raise HTTPException(too_large.status, too_large.detail)
            return message

        return await self._app(scope, counted, send)

    def _admit(self, scope: Scope, headers: Headers) -> None:
        if key := self._settings.api_key:
            scheme, _, token = headers.get("authorization", "").partition(" ")
            given = token.strip() if scheme.lower() == "bearer" else headers.get("x-api-key", "")
            right = secrets.compare_digest(given.encode("latin-1"), key.get_secret_value().encode())
            if not right and scope["path"] not in _MANUAL:
                raise Unauthorized("send the API key as the header 'Authorization: Bearer KEY'")
            return
        # With no key, any web page that the user visits could otherwise reach this server.
        host, name = headers.get("host", "").lower(), ""
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
        if not (is_local(name) or name in self._hosts):
            raise Forbidden(
                f"the host {host[:100]!r} is not local; add its name to W2V_ALLOWED_HOSTS, or set"
                " W2V_API_KEY"
            )
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower().partition("://")[2] != host
        if foreign and scope["method"] not in ("GET", "HEAD", "OPTIONS"):
            raise Forbidden("a page from another origin may not write here without an API key")

    def _limit(self, path: str, headers: Headers) -> tuple[int, TooLarge]:
        if path in _UPLOADS and media_type(headers) != "application/json":
            limit, advice = self._settings.max_upload_bytes, "W2V_MAX_UPLOAD_BYTES raises that"
        elif path.startswith("/models/") and path.endswith("/metadata"):
            limit, advice = min(self._settings.max_upload_bytes, 1 << 30), "leave out some columns"
        else:
            limit, advice = self._settings.max_json_bytes, "upload a large corpus as a file"
        return limit, TooLarge(f"the body is over the limit of {limit:,} bytes; {advice}")
