"""What every live stream does: admit by a secret, push messages, and end when either side does."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from typing import Any

from starlette.types import Receive
from starlette.websockets import WebSocket, WebSocketDisconnect

from collector.server.credentials import Credential
from collector.server.endpoints import authorise
from collector.server.replies import Refusal
from collector.server.service import Service

Sender = Callable[[], Coroutine[Any, Any, None]]

POLICY_VIOLATION = 1008


def admit(service: Service, secret: str, kinds: Collection[str]) -> Credential:
    credential = authorise(service, secret, kinds)
    if service.full:
        raise Refusal(503, "too many live connections are open. Close some.")
    return credential


async def push(service: Service, receive: Receive, secret: str, *senders: Sender) -> None:
    """Run the senders until one ends, the client leaves or is revoked, or the server stops."""

    async def listen() -> None:
        while not (await receive())["type"].endswith(".disconnect"):
            pass

    async def guard() -> None:
        while service.identify(secret) and not service.stopping:
            await asyncio.sleep(0.5)

    tasks = [asyncio.create_task(job()) for job in (listen, guard, *senders)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        with suppress(WebSocketDisconnect, RuntimeError, Refusal):  # It closed under a sender.
            for task in done:
                task.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def push_to_socket(
    service: Service, socket: WebSocket, secret: str, *senders: Sender
) -> None:
    await push(service, socket.receive, secret, *senders)
    with suppress(WebSocketDisconnect, RuntimeError, Refusal):
        if not service.identify(secret):
            await socket.close(POLICY_VIOLATION, "The token was revoked.")
