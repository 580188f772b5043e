"""Decide whether an HTTPS server is the collector, before anything is sent to it."""

import ssl
from functools import partial
from typing import Any

from cryptography.x509 import load_der_x509_certificate
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPSConnection

from surveydb.errors import UserError
from surveydb.pins import pin_of

_ADVICE = "Use the address that `collector serve` prints, with its #pin=."


class TrustAdapter(HTTPAdapter):
    """Trusts the key with this pin alone. With no pin, it trusts the usual authorities."""

    def __init__(self, pin: str | None) -> None:
        super().__init__()
        self._pin = pin

    def cert_verify(self, conn: Any, url: str, verify: Any, cert: Any) -> None:
        try:
            super().cert_verify(conn, url, False if self._pin else verify, cert)  # type: ignore[no-untyped-call]
        except OSError:
            raise UserError(f"there is no file {verify}. Correct REQUESTS_CA_BUNDLE.") from None
        conn.ConnectionCls = partial(_Connection, pin=self._pin)


class _Connection(HTTPSConnection):
    def __init__(self, *, pin: str | None, **options: Any) -> None:
        super().__init__(**options)
        self._pin = pin

    def connect(self) -> None:
        try:
            super().connect()
        except ssl.SSLCertVerificationError as error:
            raise UserError(
                f"the server's certificate is not trusted ({error.verify_message}), so nothing was "
                f"sent. {_ADVICE} For a certificate of your own, set REQUESTS_CA_BUNDLE."
            ) from None
        except ssl.SSLError as error:
            if error.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                raise UserError(f"that port does not speak HTTPS. {_ADVICE}") from None
            raise
        if self._pin:
            self.is_verified = self._shown_pin() == self._pin
            if not self.is_verified:
                self.close()
                raise UserError(
                    "the server's key does not match the pin, so nothing was sent. "
                    f"It is another server, or its key was replaced. {_ADVICE}"
                )

    def _shown_pin(self) -> str | None:
        wire: Any = self.sock
        try:
            return pin_of(load_der_x509_certificate(wire.getpeercert(binary_form=True)))
        except Exception:  # Whatever is wrong with this certificate, it is not the pinned one.
            return None
