"""A network link on loopback that a test can cut."""

import asyncio
import threading
from contextlib import suppress

from support.needs import HOST, free_port


class Cable:
    """Carries connections to `target_port`. While it is not `whole`, nothing passes and nobody is told."""

    def __init__(self, target_port):
        self.port, self.whole, self._target_port = free_port(), threading.Event(), target_port
        self.whole.set()
        self.hang_up_at = None
        """Bytes that close any connection on which they are sent."""
        self._is_stopped = False
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()))
        self._thread.start()

    def stop(self):
        self._is_stopped = True
        self._thread.join()

    async def _serve(self):
        server = await asyncio.start_server(self._connect, HOST, self.port)
        while not self._is_stopped:
            await asyncio.sleep(0.05)
        server.close()

    async def _connect(self, reader, writer):
        with suppress(OSError, asyncio.CancelledError):
            far_reader, far_writer = await asyncio.open_connection(HOST, self._target_port)
            await asyncio.gather(self._carry(reader, far_writer), self._carry(far_reader, writer))

    async def _carry(self, reader, writer):
        try:
            while data := await reader.read(1 << 16):
                if self.hang_up_at and self.hang_up_at in data:
                    break
                while not self.whole.is_set():
                    await asyncio.sleep(0.05)
                writer.write(data)
                await writer.drain()
        finally:
            writer.close()
