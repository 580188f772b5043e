"""One request to a collector, and what its failures mean."""

import os
import random
import re
import sys
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

import msgspec
import requests

from agent.clock import Clock
from surveydb.delivery import TOKEN_VARIABLE, Clocks, Receipt, Upload
from surveydb.errors import UserError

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


class Link:
    def __init__(self, url: str, token: str | None = None) -> None:
        try:
            parts = urlsplit(url if "://" in url else f"http://{url}")
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError
        except ValueError:
            raise UserError(
                "that is no collector's address. Write it as http://HOST:8000."
            ) from None
        # The sign-in link will do as an address. Its secret is not shown, or sent in the path.
        path = re.sub("/(signin|api/scans)?/?$", "", parts.path)
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}"
        self._token = (token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if not re.fullmatch("[!-~]+", self._token):
            raise UserError(
                f"an upload needs a token in {TOKEN_VARIABLE} (sudo drops it without -E). "
                "Make one on the server: collector token add NAME"
            )
        self._session = requests.Session()
        self._session.auth = self._sign  # As a plain header, ~/.netrc would replace it.

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        request.headers["Content-Type"] = "application/json"
        return request

    def close(self) -> None:
        self._session.close()

    def send(self, upload: Upload) -> Receipt:
        upload.clocks = _clocks()
        try:
            answer = self._session.post(
                f"{self.url}/api/scans",
                msgspec.json.encode(upload),
                timeout=TIMEOUTS_S,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise UserError(
                    f"the certificate of {self.url} is not trusted. If it is your own, "
                    "give its file in REQUESTS_CA_BUNDLE."
                ) from None
            raise Unreachable(f"{self.url} does not answer. Is `collector serve` on?") from None
        return self._receipt(answer)

    def _receipt(self, answer: requests.Response) -> Receipt:
        status = answer.status_code
        try:
            if status == 200:  # A captive portal says 200 too, so only a receipt counts.
                return msgspec.json.decode(answer.content, type=Receipt)
            cause = msgspec.json.decode(answer.content, type=dict[str, str])["error"][:500]
        except (msgspec.DecodeError, UnicodeError, KeyError):
            cause = f"That is not a collector's answer (status {status}). Check the address."
        if status == 401:
            cause = f"The token in {TOKEN_VARIABLE} is not valid there. See `collector token`."
        passing = status >= 500 or status in (408, 429)
        kind = Unreachable if passing else TooLarge if status == 413 else UserError
        raise kind(f"{self.url} took nothing. {cause}")
