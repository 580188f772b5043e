"""Publish each device's position to an MQTT broker, with Home Assistant's discovery."""

import asyncio
import hashlib
import re
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec

from collector import algorithms
from collector.maps.fixes import Fix
from collector.server.following import Follower
from collector.server.replies import json_text
from collector.server.service import Service, log
from surveydb.errors import UserError

try:
    from paho.mqtt.client import Client
    from paho.mqtt.enums import CallbackAPIVersion
except ImportError:
    raise UserError("--mqtt needs paho-mqtt. Install it: pip install '.[mqtt]'") from None

DISCOVERY = "homeassistant"
EXPIRE_S = 120
"""An older position is not published, and Home Assistant forgets one at this age."""
_PORTS = {"mqtt": 1883, "mqtts": 8883}


def slug(name: str) -> str:
    """A name as topics and ids may hold it. Two names never share one."""
    plain = re.sub("[^A-Za-z0-9_-]", "_", name)[:48]
    return name if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class _Publisher:
    def __init__(self, service: Service, url: str) -> None:
        self._service = service
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            self._prefix = unquote(parts.path).strip("/") or "wifiloc"
            self._where = f"{parts.hostname}:{parts.port or _PORTS[parts.scheme]}"
            client.will_set(f"{self._prefix}/status", "offline", 1, retain=True)
            client.connect_async(parts.hostname or "", parts.port or _PORTS[parts.scheme])
            if parts.scheme not in _PORTS or re.search("[#+]", self._prefix):
                raise ValueError
        except (KeyError, ValueError):  # The message leaves the URL out: it may hold a password.
            raise UserError(
                "--mqtt takes mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX]."
            ) from None
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if parts.scheme == "mqtts":
            client.tls_set()
        client.reconnect_delay_set(1, 15)
        client.on_connect, client.on_message = self._connected, self._forget
        client.on_connect_fail = lambda *_: self._complain("it does not answer")
        self._announced: set[tuple[str, bool]] = set()
        self._complaint: str | None = None

    def _complain(self, cause: str) -> None:
        if cause != self._complaint:
            log.error("Cannot use the MQTT broker at %s: %s. Trying on.", self._where, cause)
        self._complaint = cause

    def _connected(self, client: Client, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason.is_failure:
            return self._complain(str(reason).lower())
        self._complaint = None
        client.subscribe(f"{DISCOVERY}/status")
        client.publish(f"{self._prefix}/status", "online", 1, retain=True)
        return self._forget()

    def _forget(self, *_: object) -> None:
        """The broker or Home Assistant has restarted, so announce each device again."""
        self._announced = set()

    def start(self) -> None:
        self._client.loop_start()

    def stop(self) -> None:
        with suppress(RuntimeError, ValueError):
            if self._client.is_connected():
                sent = self._client.publish(f"{self._prefix}/status", "offline", 1, retain=True)
                sent.wait_for_publish(2)
        self._client.disconnect()
        self._client.loop_stop()

    async def run(self) -> None:
        service = self._service
        async with service.following(Follower([algorithms.DEFAULT])) as batches:
            async for batch in batches:
                for heard, fix in batch.latest(algorithms.DEFAULT):
                    if self._client.is_connected() and time.time() - heard.seen < EXPIRE_S:
                        self._publish(str(heard.scan.device), heard.seen, fix)

    def _publish(self, device: str, seen: float, fix: Fix) -> None:
        topic, tie = f"{self._prefix}/{slug(device)}/position", self._service.georeference
        if (device, tie is not None) not in self._announced:
            self._announced.add((device, tie is not None))
            self._announce(device, topic, tie is not None)
        state = {"device": device, "time": seen, "room": fix.zone or fix.point}
        state |= msgspec.structs.asdict(fix)
        if tie and fix.x is not None and fix.y is not None:
            state["latitude"], state["longitude"] = tie.to_geographic(fix.x, fix.y)
            state["gps_accuracy"] = (fix.radius or 0.0) * tie.scale
        self._client.publish(topic, json_text(state))

    def _announce(self, device: str, topic: str, on_earth: bool) -> None:
        """The room is a sensor: Home Assistant has deprecated free text as a tracker's state."""
        node = f"{slug(self._prefix)}_{slug(device)}"
        sensor = {"state_topic": topic, "expire_after": EXPIRE_S}
        attributes = {"json_attributes_topic": topic}
        entities: list[tuple[str, str, Mapping[str, object]]] = [
            ("sensor", "room", sensor | attributes | {"value_template": "{{ value_json.room }}"}),
            ("sensor", "floor", sensor | {"value_template": "{{ value_json.floor }}"}),
            *[("device_tracker", "position", attributes)] * on_earth,
        ]
        for component, key, own in entities:
            config = {
                "name": key.capitalize(),
                "unique_id": f"{node}_{key}",
                "device": {"identifiers": [node], "name": device},
                "availability_topic": f"{self._prefix}/status",
                **own,
            }
            where = f"{DISCOVERY}/{component}/{node}/{key}/config"
            self._client.publish(where, json_text(config), 1, retain=True)


@asynccontextmanager
async def publishing(service: Service, url: str) -> AsyncIterator[None]:
    """A broker that is away is tried again for ever, and holds nothing up."""
    if not service.editable:
        raise UserError("--mqtt follows the devices that upload, so it needs a survey file.")
    publisher = _Publisher(service, url)
    publisher.start()
    task = asyncio.create_task(publisher.run())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.to_thread(publisher.stop)
