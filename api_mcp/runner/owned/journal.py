"""Notes each created object on disk at once, so that the next run can remove what a killed one left.

Journals are kept in the user's state folder. In the project, one could be planted to have existing data deleted.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import platformdirs
from filelock import FileLock, Timeout

from api_mcp.errors import InputError
from api_mcp.model.versions import FORMAT_VERSION
from detectors.model import Record


class Address(Record, kw_only=True):
    method: str
    path: str
    values: dict[str, Any] = {}


class Entry(Record, kw_only=True):
    number: int
    marker: str = ""
    url: str = ""
    """Empty in the line that says that the object with this number is gone."""
    creator: str = ""
    read: Address | None = None
    removal: Address | None = None


class Journal:
    """A header line, then a line for each change. A run holds its journal's lock for as long as it lives."""

    def __init__(self, project: Path, base_url: str, marker: str) -> None:
        self._target = hashlib.sha256(f"{project.resolve()}\n{base_url}".encode(errors="replace")).hexdigest()[:16]
        self._path = journal_folder() / f"{self._target}-{marker}.jsonl"
        self._lock = _lock_of(self._path)
        self._open: set[int] = set()

    def start(self) -> None:
        """Before the first write, so that a run that cannot keep a journal creates nothing."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock.acquire(blocking=False)
            self._append({"formatVersion": FORMAT_VERSION})
        except OSError as error:
            raise InputError(
                f"Could not start the journal of created objects in {self._path.parent}: {error.strerror}.",
                "Make that folder writable, or run without includeWrites.",
            ) from error

    def record(self, entry: Entry) -> None:
        (self._open.add if entry.url else self._open.discard)(entry.number)
        # A full disk must not keep this run from removing the object itself.
        with suppress(OSError):
            self._append(msgspec.to_builtins(entry))

    def close(self) -> None:
        if self._lock.is_locked:
            _release(self._path, self._lock, is_settled=not self._open)

    @contextmanager
    def abandoned(self) -> Iterator[list[list[Entry]]]:
        """The open entries of each run against this API that has ended. Empty a list once it is dealt with."""
        held = []
        for path in sorted(self._path.parent.glob(f"{self._target}-*.jsonl")):
            lock = _lock_of(path)
            with suppress(Timeout, OSError):
                if path != self._path and lock.acquire(blocking=False):
                    held.append((path, lock, _open_entries(path)))
        try:
            yield [entries for _, _, entries in held if entries is not None]
        finally:
            for path, lock, entries in held:
                _release(path, lock, is_settled=entries == [])

    def _append(self, line: object) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")


def journal_folder() -> Path:
    return platformdirs.user_state_path("api-mcp", appauthor=False) / "journals"


def _lock_of(path: Path) -> FileLock:
    return FileLock(path.with_suffix(".lock"), thread_local=False)


def _release(path: Path, lock: FileLock, *, is_settled: bool) -> None:
    with suppress(OSError):
        if is_settled:
            path.unlink(missing_ok=True)
    lock.release()
    with suppress(OSError):
        if is_settled:
            Path(lock.lock_file).unlink(missing_ok=True)


def _open_entries(path: Path) -> list[Entry] | None:
    """None for a journal in another format, which is left for the version that wrote it."""
    header, *lines = path.read_bytes().splitlines() or [b""]
    if lines and header != json.dumps({"formatVersion": FORMAT_VERSION}).encode():
        return None
    entries: dict[int, Entry] = {}
    for line in lines:
        with suppress(msgspec.DecodeError):  # the run may have been killed in the middle of a line
            entry = msgspec.json.decode(line, type=Entry)
            entries[entry.number] = entry
    return [entry for entry in entries.values() if entry.url]
