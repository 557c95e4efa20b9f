"""A TCP proxy on loopback that can misbehave as a network does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


class Proxy:
    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.port = 0
        self.refusing = False
        self.losing_replies = False  # The request gets through; its connection is cut in place of the reply.
        self.attempts = 0
        self.lost_replies = 0
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._writers: set[asyncio.StreamWriter] = set()

    def freeze(self) -> None:
        """Connections stay open, and new ones are accepted, but nothing passes."""
        self._flowing.clear()

    def thaw(self) -> None:
        self._flowing.set()

    def cut(self) -> None:
        for writer in list(self._writers):
            writer.transport.abort()

    async def serve(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self.attempts += 1
        ends = [to_client]
        try:
            with suppress(OSError):
                if not self.refusing:
                    server, to_server = await asyncio.open_connection("127.0.0.1", self.target_port)
                    ends.append(to_server)
                    self._writers.update(ends)
                    await asyncio.gather(self._pass(client, to_server, False), self._pass(server, to_client, True))
        finally:
            for writer in ends:
                self._writers.discard(writer)
                writer.close()

    async def _pass(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, is_reply: bool) -> None:
        with suppress(OSError):
            while data := await source.read(65_536):
                await self._flowing.wait()
                if is_reply and self.losing_replies:
                    self.lost_replies += 1
                    break
                if sink.is_closing():
                    break
                sink.write(data)
                await sink.drain()
        await self._flowing.wait()
        sink.close()


@asynccontextmanager
async def proxy_to(target_port: int) -> AsyncIterator[Proxy]:
    proxy = Proxy(target_port)
    server = await asyncio.start_server(proxy.serve, "127.0.0.1", 0)
    proxy.port = server.sockets[0].getsockname()[1]
    try:
        yield proxy
    finally:
        server.close()
        proxy.thaw()
        proxy.cut()
        await asyncio.sleep(0.01)
