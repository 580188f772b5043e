"""The WebSocket that keeps a page up to date."""

import time
from urllib.parse import unquote

from starlette.websockets import WebSocket

from collector import algorithms
from collector.server.endpoints import OWNER_ONLY, bearer
from collector.server.following import Batch, Follower
from collector.server.replies import json_text, problem, sentence, status_of
from collector.server.service import Service
from collector.server.sockets import admit, push
from surveydb.errors import UserError

PROTOCOL, TOKEN_PREFIX = "wifiloc", "token."
"""A browser cannot give a WebSocket a header, but it can offer the token as a subprotocol."""


def _message(batch: Batch) -> str:
    now = time.time()
    fixes = [
        {
            "device": heard.scan.device,
            "time": heard.seen,
            "age": max(now - heard.seen, 0),
            "fixes": {name: column[at] for name, column in batch.fixes.items()},
        }
        for at, heard in sorted(enumerate(batch.heard), key=lambda pair: pair[1].seen)
    ]
    return json_text({"type": "fixes", "replay": batch.replay, "fixes": fixes})


async def live(service: Service, socket: WebSocket) -> None:
    offered, query = socket.scope.get("subprotocols", []), socket.query_params
    tokens = [unquote(p.removeprefix(TOKEN_PREFIX)) for p in offered if p.startswith(TOKEN_PREFIX)]
    secret = tokens[0] if tokens else bearer(socket)
    try:
        admit(service, secret, OWNER_ONLY)
        wanted = (query.get("algorithms") or algorithms.DEFAULT).split(",")
        names = list({algorithms.find(name).name: None for name in wanted})
    except UserError as error:
        return await socket.send_denial_response(problem(status_of(error), str(error)))
    await socket.accept(PROTOCOL if PROTOCOL in offered else None)
    only = query.get("device")
    track = query.get("track", "").lower() not in ("false", "0")

    async def send_fixes() -> None:
        follower = Follower(names, track, lambda device: only in (None, device))
        try:
            async with service.following(follower) as batches:
                async for batch in batches:
                    await socket.send_text(_message(batch))
        except UserError as error:
            await socket.send_text(json_text({"type": "error", "error": sentence(error)}))

    async def send_notices() -> None:
        with service.notices() as notices:
            while True:
                await socket.send_text(await notices.get())

    return await push(service, socket, secret, send_notices, send_fixes)
