"""One request to a collector, and what its failures mean."""

import os
import random
import re
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import requests

from agent.clock import Clock
from agent.upload.trust import TrustAdapter
from surveydb.delivery import TOKEN_VARIABLE, Clocks, Receipt, Upload
from surveydb.errors import UserError
from surveydb.pins import USE_HTTPS

TIMEOUTS_S = 5, 40
"""To connect, and for the answer."""
LONGEST_PAUSE_S = 10.0


class Unreachable(UserError):
    """The same request may well succeed later."""


class TooLarge(UserError):
    """The server, or a proxy before it, wants fewer scans at a time."""


def pauses() -> Iterator[float]:
    """Waits that double. They are uneven, so that a fleet does not come back all at once."""
    pause = 0.25
    while True:
        yield pause * random.uniform(0.5, 1)
        pause = min(2 * pause, LONGEST_PAUSE_S)


def _clocks() -> Clocks:
    if sys.platform != "linux":
        return Clocks(time.time())
    clock = Clock()
    return Clocks(clock.wall(), clock.boot(), clock.now())


def _parse(address: str) -> tuple[str, str | None]:
    """Split an address into its URL and its pin. A sign-in link's secret is left out."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.scheme not in ("", "http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise UserError(
            "that is no collector's address. Write it as https://HOST:8000 or http://HOST:8000."
        ) from None
    if "@" in parts.netloc or parts.query:
        raise UserError(f"an address takes no user, password or `?`. Set {TOKEN_VARIABLE} instead.")
    pin = None
    if parts.fragment and not parts.fragment.startswith("token="):
        if not (match := re.fullmatch("pin=([A-Za-z0-9+/]{43})=?", unquote(parts.fragment))):
            raise UserError("that is not a whole pin. Copy the address again, up to its last `=`.")
        pin = f"{match[1]}="
    local = re.fullmatch(r"localhost|127[.\d]+|::1", parts.hostname)
    scheme = parts.scheme or ("http" if local and not pin else "https")
    if pin and scheme != "https":
        raise UserError("a pin protects only HTTPS. Begin the address with https://.")
    path = re.sub("/(signin|api/scans)?/?$", "", parts.path)
    return f"{scheme}://{parts.netloc}{path}", pin


class Link:
    def __init__(self, url: str, token: str | None = None) -> None:
        self.url, pin = _parse(url)
        self.address = shlex.quote(f"{self.url}#pin={pin}" if pin else self.url)
        """As a command needs it."""
        self._greeted = False
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if not re.fullmatch("[!-~]+", self._token):
            raise UserError(
                f"an upload needs a token in {TOKEN_VARIABLE} (sudo drops it without -E). "
                "Make one on the server: collector token add NAME"
            )
        self._session = requests.Session()
        self._session.mount("https://", TrustAdapter(pin))
        self._session.auth = self._sign  # As a plain header, ~/.netrc would replace it.

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        request.headers["Content-Type"] = "application/json"
        return request

    def close(self) -> None:
        self._session.close()

    def send(self, upload: Upload) -> Receipt:
        if self.url.startswith("http:") and not self._greeted:
            # Ask without the token first. It must not go in the clear to a port that wants HTTPS.
            self._request("GET", "/api/health", auth=lambda unsigned: unsigned)
        upload.clocks = _clocks()
        answer = self._request("POST", "/api/scans", data=msgspec.json.encode(upload))
        if answer.status_code == 200:  # A captive portal says 200 too, so only a receipt counts.
            with suppress(msgspec.DecodeError, UnicodeError):
                return msgspec.json.decode(answer.content, type=Receipt)
        raise self._failure(answer)

    def _request(self, method: str, path: str, **options: Any) -> requests.Response:
        self._greeted = False  # After a failure, the server may come back with HTTPS.
        try:
            answer = self._session.request(
                method, self.url + path, timeout=TIMEOUTS_S, allow_redirects=False, **options
            )
        except requests.RequestException:
            raise Unreachable(f"{self.url} does not answer. Is `collector serve` on?") from None
        if answer.status_code == USE_HTTPS:
            raise self._failure(answer)
        self._greeted = True
        return answer

    def _failure(self, answer: requests.Response) -> UserError:
        status = answer.status_code
        try:
            cause = str(msgspec.json.decode(answer.content, type=dict[str, Any])["error"])[:500]
        except (msgspec.DecodeError, UnicodeError, KeyError):
            cause = f"That is not a collector's answer (status {status}). Check the address."
        if status == 401:
            cause = f"The token in {TOKEN_VARIABLE} is not valid there. See `collector token`."
        passing = status >= 500 or status in (408, 429)
        kind = Unreachable if passing else TooLarge if status == 413 else UserError
        return kind(f"{self.url} took nothing. {cause}")
