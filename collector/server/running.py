"""Start and stop a server, from a command or from a program."""

import asyncio
import gc
import ipaddress
import signal
import socket
import ssl
import sys
import threading
from concurrent.futures import Future
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import quote

import click
import segno
import uvicorn

from collector.outputs import check_output
from collector.server.app import make_app
from collector.server.connections import MAX_CONNECTIONS, LimitedProtocol
from collector.server.credentials import INVITATION_S, OWNER, Credentials
from collector.server.service import Service
from surveydb.delivery import Upload
from surveydb.errors import UserError
from surveydb.records import Scan
from surveydb.text import printable

if sys.platform == "win32":
    from asyncio import run
else:
    import resource

    from uvloop import run
if sys.platform == "linux":
    from pyroute2 import IPRoute

KEEP_ALIVE_S = 60
SHORT_TOKEN = 16


@dataclass
class Settings:
    survey: Path | None = None
    map: Path | None = None
    """By default, the survey's name with .map."""
    host: str = "127.0.0.1"
    port: int = 8000
    token: str | None = None
    tokens: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    mqtt: str | None = None
    keep_s: float | None = None
    """Unlabelled scans are removed at this age."""

    def map_path(self) -> Path:
        if not (path := self.map or (self.survey and self.survey.with_suffix(".map"))):
            raise UserError("there is nothing to serve. Give a survey file, --map, or both.")
        if self.survey:
            if path.resolve() == self.survey.resolve():
                raise UserError(f"{path} cannot be the survey. To serve a map alone, use --map.")
            check_output(path, self.survey, kind="map")
        return path


class Server:
    """Runs in a thread of its own, inside ``with``."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.credentials = Credentials(settings.tokens, settings.token)
        self._started: Future[None] = Future()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="server", daemon=True)

    def __enter__(self) -> Self:
        settings = self.settings
        self._map = settings.map_path()
        self.token = self.credentials.token()
        _check_certificate(settings)
        _allow_many_files()
        self._socket = _listen(settings.host, settings.port)
        self._thread.start()
        self._started.result()
        return self

    def __exit__(self, *_: object) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()

    def _run(self) -> None:
        try:
            with self._socket:
                run(self._serve())
        except Exception as error:
            if self._started.done():
                raise
            self._started.set_exception(error)
        finally:
            self._stopped.set()

    async def _serve(self) -> None:
        settings = self.settings
        self._loop = asyncio.get_running_loop()
        async with AsyncExitStack() as stack:
            self.service = Service(settings.survey, self._map, self.credentials, settings.keep_s)
            await stack.enter_async_context(self.service.running())
            if settings.mqtt:
                from collector.server.mqtt import publishing  # Its library is optional.

                await stack.enter_async_context(publishing(self.service, settings.mqtt))
            config = uvicorn.Config(
                make_app(self.service),
                http=LimitedProtocol,
                ws="websockets-sansio",
                ws_max_size=2**12,
                lifespan="off",
                interface="asgi3",
                log_config=None,
                log_level="error",  # Below this it logs addresses, and those may hold a secret.
                access_log=False,
                proxy_headers=False,
                server_header=False,
                backlog=MAX_CONNECTIONS,
                timeout_keep_alive=KEEP_ALIVE_S,
                timeout_graceful_shutdown=5,
                ssl_certfile=settings.certificate,
                ssl_keyfile=settings.key,
            )
            self._uvicorn = uvicorn.Server(config)
            self._started.set_result(None)
            await self._uvicorn.serve([self._socket.dup()])

    @property
    def loopback(self) -> bool:
        return ipaddress.ip_address(self._socket.getsockname()[0]).is_loopback

    @cached_property
    def url(self) -> str:
        address, port = self._socket.getsockname()[:2]
        host = (
            _own_address() if ipaddress.ip_address(address).is_unspecified else self.settings.host
        )
        scheme = "https" if self.settings.certificate else "http"
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"

    @property
    def link(self) -> str:
        return self._link(self.token)

    def _link(self, secret: str) -> str:
        return f"{self.url}/signin#token={quote(secret, safe='')}"

    def feed(self, scans: list[Scan]) -> None:
        """Take scans as if they were uploaded now. Return once they are stored and located."""
        accepted = self.service.intake.accept(Upload(scans), OWNER)
        asyncio.run_coroutine_threadsafe(accepted, self._loop).result()

    def announce(self) -> None:
        """Print a link and a QR code that sign a browser in. Only a terminal sees the token."""
        watched = sys.stdout.isatty()
        link = self.link if watched else self._link(self.credentials.invite())
        click.echo(printable(f"Serving {self.service.name} at {self.url}"))
        click.echo(f"Sign in: {link}")
        if not watched:
            click.echo(f"That link works once, in the next {INVITATION_S // 60} minutes.")
        with suppress(UnicodeError):
            segno.make_qr(link).terminal(compact=True, border=2)
        if self.loopback:
            click.echo("Only this computer can connect. For a phone or a Pi, add --host 0.0.0.0.")
        elif not self.settings.certificate:
            click.echo("Traffic is not encrypted. On a network that you do not trust, add --cert.")
        if not self.loopback and len(self.token) < SHORT_TOKEN:
            click.echo("COLLECTOR_TOKEN is short enough to guess. Unset it to get a long one.")

    def wait(self) -> None:
        """Return at Ctrl-C or `kill`."""
        gc.freeze()  # A full collection of the map and the libraries would hold up every answer.
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with suppress(KeyboardInterrupt):
                while not self._stopped.wait(0.5):
                    pass
                raise UserError("the server stopped by itself. The cause is above.")
        finally:
            signal.signal(signal.SIGTERM, before)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=MAX_CONNECTIONS)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UserError(
            f"cannot listen on {host} port {port}: {cause}. Try another --host or --port."
        ) from None


def _own_address() -> str:
    """How a phone may reach this machine: on Linux, by the interface with the default route."""
    with suppress(OSError):
        if sys.platform != "linux":
            return socket.gethostbyname(socket.gethostname())
        with IPRoute() as kernel:
            default = [route.get("oif") for route in kernel.get_default_routes(socket.AF_INET)]
            addresses = [own for own in kernel.get_addr(socket.AF_INET) if own["scope"] == 0]
        for own in sorted(addresses, key=lambda own: own["index"] not in default):
            return str(own.get("local"))
    return socket.gethostname()


def _check_certificate(settings: Settings) -> None:
    if settings.key and not settings.certificate:
        raise UserError("--key needs --cert.")
    if settings.certificate:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.certificate, settings.key, password="")
        except OSError as error:
            raise UserError(
                f"cannot use the certificate {settings.certificate}: {error.strerror}. "
                "Give --cert and --key as PEM files, the key without a password."
            ) from None


def _allow_many_files() -> None:
    """The usual limit of 1,024 open files is fewer than the connections."""
    if sys.platform != "win32":
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * MAX_CONNECTIONS if hard < 0 else min(2 * MAX_CONNECTIONS, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
