"""Checks every request before any route sees it. This port is a shell."""

import hmac
from urllib.parse import urlsplit

from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from adapter.api.errors import error_response
from adapter.errors import AdapterError, Forbidden, TooLarge, Unauthorized, UnsupportedMediaType
from adapter.settings import Settings, is_loopback
from memory import LOCAL_OWNER

MAX_BODY_BYTES = 64 * 2**20
_TOO_LARGE = f"The request is over the limit of {MAX_BODY_BYTES // 2**20} MiB."


class Guards:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._hosts = {host.lower() for host in settings.allowed_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        try:
            self._check_site(request)
            if scope["path"] != "/health":
                request.state.owner = self._owner(request)
            self._check_body(request)
        except AdapterError as error:
            return await error_response(request, error)(scope, receive, send)
        return await self._app(scope, _limited(receive), send)

    def _check_site(self, request: Request) -> None:
        """Refuse web pages: one on another site, and one whose name was made to point here."""
        host = request.headers.get("Host", "").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            name = ""
        # Beyond loopback we cannot know the machine's names, and the key stops such a page.
        any_name = not is_loopback(self._settings.host) and not self._hosts
        if not (any_name or is_loopback(name) or name in self._hosts):
            raise Forbidden(
                f"The host name {name[:100]!r} is not this server's. If it is a proxy's, add it "
                "to ADAPTER_ALLOWED_HOSTS.",
                code="foreign_host",
            )
        origin = request.headers.get("Origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Forbidden(
                "Web pages on other sites may not call this server.", code="foreign_origin"
            )

    def _owner(self, request: Request) -> str:
        key = self._settings.api_key
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if key and not (
            scheme.lower() == "bearer"
            and hmac.compare_digest(
                given.strip().encode("latin-1"), key.get_secret_value().encode()
            )
        ):
            raise Unauthorized(
                "Send the server's ADAPTER_API_KEY as `Authorization: Bearer <key>`."
            )
        return LOCAL_OWNER

    def _check_body(self, request: Request) -> None:
        media_type = request.headers.get("Content-Type", "").partition(";")[0].strip().lower()
        if request.method in ("POST", "PUT", "PATCH") and media_type != "application/json":
            raise UnsupportedMediaType("Send `Content-Type: application/json`.")
        if int(request.headers.get("Content-Length", 0)) > MAX_BODY_BYTES:
            raise TooLarge(_TOO_LARGE)


def _limited(receive: Receive) -> Receive:
    """Holds a body of unstated length to the limit too."""
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            # FastAPI would report any other kind of exception as a 400.
            raise HTTPException(413) from TooLarge(_TOO_LARGE)
        return message

    return receive_within_limit
