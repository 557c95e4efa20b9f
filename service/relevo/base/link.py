"""One process's way to PostgreSQL: which host is the primary, whether it is reachable, and how sessions are set up."""

import secrets
import socket
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from weakref import WeakSet

import asyncpg
from asyncpg.connect_utils import SessionAttribute

if TYPE_CHECKING:
    _Connection = asyncpg.Connection[asyncpg.Record]
else:
    _Connection = asyncpg.Connection

SERVER = "relevo server"
CONNECT_SECONDS = 10.0  # Shared among the hosts, so that a silent one leaves time for the next.
LONGEST_BACKOFF_SECONDS = 0.5

# What the promises rest on, whatever the server's own configuration says; the first value is the one that is set.
_REQUIRED = {"synchronous_commit": ("on", "remote_apply"), "default_transaction_isolation": ("read committed",)}
# Each end gives up a connection whose other end has vanished, after about 25 seconds.
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3, "TCP_USER_TIMEOUT": 25_000}
_SET_UP = (
    "".join(f"SET {name} = '{values[0]}'; " for name, values in _REQUIRED.items())
    + "SET timezone = 'UTC'; "  # Elsewhere a day may have 23 or 25 hours.
    + "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3"
)


class Unreachable(ConnectionError):
    """No connection could be made."""


class Session(_Connection):
    def __init__(self, protocol: Any, transport: Any, *rest: Any) -> None:
        super().__init__(protocol, transport, *rest)
        wire = transport.get_extra_info("socket")
        if wire.family != socket.AF_UNIX:
            wire.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEPALIVE.items():
                if hasattr(socket, option):
                    wire.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)

    def _get_unique_id(self, prefix: str) -> str:
        """asyncpg numbers its statements per process, and a pooler mixes the statements of many."""
        return f"relevo_{prefix}_{secrets.token_hex(8)}"


class Link:
    def __init__(self, url: str, purpose: str = SERVER) -> None:
        self.url = url
        self.name = f"{purpose} {secrets.token_hex(4)}"
        self.pooled = False  # Behind PgBouncer or the like, where nothing outlasts a transaction.
        self._hosts = _one_url_per_host(url)  # The one that answered last comes first.
        self._sessions: WeakSet[Session] = WeakSet()
        self._failures = 0
        self._reason = ""
        self._retry_at = 0.0

    @property
    def is_down(self) -> bool:
        return self._failures > 0

    async def connect(self, *_: object, **__: object) -> Session:
        """In an outage, one caller at a time tries, with growing pauses; the others are refused at once."""
        if self._failures:
            if time.monotonic() < self._retry_at:
                raise Unreachable(self._reason)
            self._retry_at = time.monotonic() + CONNECT_SECONDS
        try:
            session = await self._find_primary()
        except Unreachable as error:
            self._failures, self._reason = self._failures + 1, str(error)
            raise
        finally:
            self._retry_at = time.monotonic() + min(0.05 * self._failures, LONGEST_BACKOFF_SECONDS)
        self._failures = 0
        self._sessions.add(session)
        return session

    def drop_connections(self) -> None:
        """Fails all that is in flight. Nothing is cancelled: that would expose a commit that no standby has yet."""
        for session in list(self._sessions):
            if not session.is_closed():
                session.terminate()

    async def _find_primary(self) -> Session:
        reasons = []
        for url in self._hosts:
            try:
                session = await self._open(url)
            except (OSError, asyncpg.PostgresError, asyncpg.TargetServerAttributeNotMatched) as error:
                if isinstance(error, TimeoutError) and url == self._hosts[0]:
                    self.drop_connections()
                reasons.append(_in_words(error))
                continue
            if url != self._hosts[0]:
                self.drop_connections()  # They lead to a former primary.
                self._hosts = [url, *(other for other in self._hosts if other != url)]
            return session
        raise Unreachable("; ".join(reasons))

    async def _open(self, url: str) -> Session:
        seconds, pooled = CONNECT_SECONDS / len(self._hosts), self.pooled
        session = await asyncpg.connect(
            url,
            timeout=seconds,
            connection_class=Session,
            target_session_attrs=SessionAttribute.read_write,
            server_settings={"application_name": self.name},
            statement_cache_size=0 if pooled else 100,
        )
        try:
            if pooled:
                await _check_settings(session, seconds)
                return session
            # A pooler makes up the process id that it gives its clients.
            if await session.fetchval("SELECT pg_backend_pid()", timeout=seconds) == session.get_server_pid():
                await session.execute(_SET_UP, timeout=seconds)
                return session
        except BaseException:
            session.terminate()
            raise
        session.terminate()
        self.pooled = True
        return await self._open(url)


async def _check_settings(session: Session, seconds: float) -> None:
    query = "SELECT name, reset_val FROM pg_settings WHERE name = ANY($1::text[])"
    for name, value in await session.fetch(query, list(_REQUIRED), timeout=seconds):
        if value not in _REQUIRED[name]:
            raise Unreachable(
                f"{name} is '{value}', and Relevo cannot change that through a pooler. "
                f"Run ALTER DATABASE ... SET {name} = '{_REQUIRED[name][0]}', then restart the pooler."
            )


def _one_url_per_host(url: str) -> list[str]:
    hosts = urlsplit(url).netloc.rpartition("@")[2]
    if "," not in hosts:
        return [url]
    before, _, after = url.rpartition(hosts)
    return [before + host + after for host in hosts.split(",")]


def _in_words(error: Exception) -> str:
    if isinstance(error, asyncpg.TargetServerAttributeNotMatched):
        return "the server is read-only"
    return "the server did not answer in time" if isinstance(error, TimeoutError) else str(error)
