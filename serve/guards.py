"""What a request must pass before its body is parsed."""

import hashlib
import hmac

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES = 64 << 20
OPEN_PATHS = ("/healthz",)


def token_hash(token: str) -> bytes:
    """Only the hash travels to the replicas, so the token is in none of Ray's records."""
    return hashlib.sha256(token.encode()).digest()


class Guard:
    def __init__(self, app: ASGIApp, wanted: bytes | None) -> None:
        self.app, self.wanted = app, wanted

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        too_large = HTTPException(413, f"The upload is larger than {MAX_UPLOAD_BYTES >> 20} MiB. Send a smaller file.")
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_UPLOAD_BYTES:  # a chunked body declares no length
                raise too_large
            return message

        if scope["path"] not in OPEN_PATHS and not self._authorised(headers):
            detail = "The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
            await JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
        elif int(headers.get("content-length") or 0) > MAX_UPLOAD_BYTES:
            await JSONResponse({"detail": too_large.detail}, 413)(scope, receive, send)
        else:
            await self.app(scope, counted, send)

    def _authorised(self, headers: Headers) -> bool:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        return not self.wanted or (scheme.lower() == "bearer" and hmac.compare_digest(token_hash(token), self.wanted))
