"""The stdio transport.

The SDK's own hides what an audit is after: the exit status, and text that is not protocol. It also leaves the
children of a server that exits by itself.
"""

import asyncio
import json
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import IO, Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from api_mcp.errors import InputError
from api_mcp.launcher import POLL_SECONDS, last_words, stop_with_children
from api_mcp.mcp_target.server import McpServer
from api_mcp.redaction.environment import without_environment

MAX_MESSAGE = 64 * 2**20
EXIT_SECONDS = 1.0
STRAY_LINES = 20
STRAY_WIDTH = 300


class StdioTransport:
    name = "stdio"

    def __init__(self, server: McpServer) -> None:
        self.stray_output: list[str] = []
        self.status: int | None = None
        self.ending = ""
        """How the process ended, if it did so by itself."""
        self._server = server

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Any]:
        received, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
        with tempfile.TemporaryFile() as log, received, incoming, outgoing, to_send:
            process = await self._spawn(log)
            assert process.stdout and process.stdin
            reading = asyncio.create_task(self._read(process.stdout, received))
            writing = asyncio.create_task(_write(to_send, process.stdin))
            ending = asyncio.create_task(self._end(process, log, received))
            try:
                yield incoming, outgoing
            finally:
                incoming.close()
                writing.cancel()
                process.stdin.close()
                await _stop(process, ending, reading)

    async def _spawn(self, log: IO[bytes]) -> asyncio.subprocess.Process:
        """It gets the few variables that hosts pass on, and those that were named."""
        program, *arguments = self._server.words
        try:
            return await asyncio.create_subprocess_exec(
                shutil.which(program) or program,  # Windows finds `npx.cmd` only this way
                *arguments,
                cwd=self._server.cwd or None,
                env={**get_default_environment(), **self._server.env},
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                limit=MAX_MESSAGE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            remedy = "Check the command, and give each of its words apart."
            raise InputError(f"The server could not be started: {error}.", remedy) from error

    async def _read(self, stdout: asyncio.StreamReader, received: MemoryObjectSendStream[SessionMessage]) -> None:
        # `readline` raises on a line past the limit.
        with received, suppress(ValueError):
            while line := await stdout.readline():
                stray, message = _split(line.decode(errors="replace"))
                if stray and len(self.stray_output) < STRAY_LINES:
                    self.stray_output.append(without_environment(stray)[:STRAY_WIDTH])
                if message:
                    with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                        await received.send(SessionMessage(message))

    async def _end(
        self, process: asyncio.subprocess.Process, log: IO[bytes], received: MemoryObjectSendStream[SessionMessage]
    ) -> None:
        """Polls, because `wait` also waits for the pipes, which the server's children may hold."""
        while process.returncode is None:
            await asyncio.sleep(POLL_SECONDS)
        said = without_environment(last_words(log))
        self.ending = f"It exited with status {process.returncode}." + (said and f" Its stderr ended:\n{said}")
        await asyncio.sleep(POLL_SECONDS)  # its last answer may still be in the pipe
        received.close()


async def _stop(process: asyncio.subprocess.Process, ending: asyncio.Task[None], reading: asyncio.Task[None]) -> None:
    try:
        await asyncio.wait([ending], timeout=EXIT_SECONDS)
    finally:
        ending.cancel()
        await asyncio.to_thread(stop_with_children, process.pid)
    # What a program buffered comes out as it exits.
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(reading, process.wait()), EXIT_SECONDS)


async def _write(to_send: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.StreamWriter) -> None:
    async for item in to_send:
        stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


def _split(line: str) -> tuple[str, types.JSONRPCMessage | None]:
    """A line's stray text and its message. Text that was printed without a line break runs into the next message."""
    before, brace, rest = line.partition("{")
    try:
        return before.strip(), types.jsonrpc_message_adapter.validate_python(json.loads(brace + rest), by_name=False)
    except (ValueError, RecursionError):
        return line.strip(), None
