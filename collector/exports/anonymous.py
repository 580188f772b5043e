"""Pseudonyms for a survey that is to be published."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from collector.scans.table import Scans


class Pseudonyms:
    """The same name always gets the same pseudonym under one key.

    There are few enough addresses to try them all, so a hash without a secret would hide nothing.
    """

    def __init__(self, key: str | None = None) -> None:
        self._key = (key or own_key()).encode(errors="surrogateescape")

    def _digest(self, kind: str, name: str) -> bytes:
        return hmac.digest(self._key, f"{kind} {name}".encode(), "sha256")

    def bssid(self, ap: str) -> str:
        """A locally administered address, so that it is no real maker's."""
        first, *rest = self._digest("bssid", ap.lower())[:6]
        return bytes([first & 0xFC | 0x02, *rest]).hex(":")

    def _name(self, kind: str, name: str | None) -> str | None:
        return name and f"{kind}-{self._digest(kind, name)[:6].hex()}"

    def _id(self, id_: str | None) -> str | None:
        return id_ and self._digest("id", id_)[:16].hex()

    def scans(self, chunk: Scans) -> Scans:
        """Ids go too: they are made from addresses and machines."""
        devices = {d: self._name("device", d) for d in {head.device for head in chunk.heads}}
        ids = {id_: self._id(id_) for id_ in {i for h in chunk.heads for i in (h.visit, h.boot)}}
        for head in chunk.heads:
            head.id, head.device = self._id(head.id), devices[head.device]
            head.visit, head.boot = ids[head.visit], ids[head.boot]
        ssids = [self._name("network", ssid) for ssid in chunk.ssids]
        return replace(chunk, aps=list(map(self.bssid, chunk.aps)), ssids=ssids)


def own_key() -> str:
    """Made on first use and kept, so that a training and a test set still match."""
    path = Path(click.get_app_dir("wifiloc"), "anonymize.key")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as file:  # Only we can read it.
            file.write(secrets.token_hex(32))
            file.flush()
            with suppress(FileExistsError):  # Another export was quicker.
                os.link(file.name, path)
    return path.read_text().strip() or secrets.token_hex(32)
