"""Limits on connections that uvicorn does not set: their number, slowness and headers."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 4096
MAX_HEADER_BYTES = 2**16
HEADER_TIMEOUT_S, BODY_TIMEOUT_S = 15.0, 120.0
_CHECK_EVERY_S = 5.0


class LimitedProtocol(HttpToolsProtocol):
    _due: float | None = None
    """When the request that is being read must be whole."""
    _header_bytes: int | None = 0
    """None while a body is being read."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > MAX_CONNECTIONS:
            transport.abort()
        self._due = self.loop.time() + HEADER_TIMEOUT_S
        self._check()

    def _check(self) -> None:
        if self._due is not None and self.loop.time() > self._due:
            self.transport.abort()
        elif self in self.connections:
            self.loop.call_later(_CHECK_EVERY_S, self._check)

    def data_received(self, data: bytes) -> None:
        if self._header_bytes is not None:
            self._header_bytes += len(data)
            self._due = self._due or self.loop.time() + HEADER_TIMEOUT_S
        super().data_received(data)
        if (self._header_bytes or 0) > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The headers are over the limit of {MAX_HEADER_BYTES} bytes.")

    def on_headers_complete(self) -> None:
        if len(self.url) + sum(len(n) + len(v) for n, v in self.headers) > MAX_HEADER_BYTES:
            raise ValueError("the headers are too long")  # The parser turns this into a 400.
        self._header_bytes, self._due = None, self.loop.time() + BODY_TIMEOUT_S
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._header_bytes, self._due = 0, None
        super().on_message_complete()
