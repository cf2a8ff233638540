"""Walks a spec whose parts may have any shape, following `$ref` within the project and never to the network."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from api_mcp.errors import InputError
from api_mcp.files import read_file, within
from api_mcp.openapi.documents import MAX_MEGABYTES, parse_document

_MAX_HOPS = 32


class BrokenReference(Exception):
    pass


class Node(NamedTuple):
    """A part of a spec, and the file that its references start from."""

    value: Any
    file: str

    @property
    def mapping(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def text(self) -> str:
        return str(self.value).strip() if isinstance(self.value, str | int | float) else ""

    @property
    def is_true(self) -> bool:
        return self.text.lower() in ("true", "yes")

    def at(self, key: str) -> "Node":
        return Node(self.mapping.get(key), self.file)

    def entries(self) -> Iterator[tuple[str, "Node"]]:
        return ((key, Node(value, self.file)) for key, value in self.mapping.items())

    def members(self) -> list["Node"]:
        return [Node(value, self.file) for value in self.value] if isinstance(self.value, list) else []


class References:
    def __init__(self, root: Node, project: Path | None) -> None:
        """Without a project, no other file is read."""
        self.root = root
        self._project = project
        self._documents: dict[str, Any] = {root.file: root.value}
        self._names = {os.path.realpath(project / root.file): root.file} if project else {}

    def follow(self, node: Node) -> Node:
        """What a node stands for; keys beside a `$ref` win over those behind it."""
        for _ in range(_MAX_HOPS):
            reference = node.mapping.get("$ref")
            if not isinstance(reference, str):
                return node
            beside = {key: value for key, value in node.mapping.items() if key != "$ref"}
            node, _pointer = self.look_up(reference, node.file)
            if beside and isinstance(node.value, dict):
                node = Node(node.value | beside, node.file)
        raise BrokenReference(f"the reference {reference} goes round in a circle")

    def look_up(self, reference: str, file: str) -> tuple[Node, tuple[str, ...]]:
        """The node that a reference names, and the keys that lead to it in its file."""
        address, _, pointer = reference.partition("#")
        if address:
            file = self._open(address, file)
        keys = tuple(key.replace("~1", "/").replace("~0", "~") for key in unquote(pointer).split("/"))
        keys = keys[1:] if keys[0] == "" else keys
        keys = () if keys == ("",) else keys
        value = self._documents[file]
        for key in keys:
            if isinstance(value, dict) and key in value:
                value = value[key]
            elif isinstance(value, list) and re.fullmatch("[0-9]{1,9}", key) and int(key) < len(value):
                value = value[int(key)]
            else:
                raise BrokenReference(f"the reference {reference} leads to nothing")
        return Node(value, file), keys

    def _open(self, address: str, referrer: str) -> str:
        address = unquote(address).replace("\\", "/")
        if self._project is None or re.match(r"[A-Za-z][A-Za-z0-9+.-]*:|/", address) or "\x00" in address:
            raise BrokenReference(f"the reference to {address} was not followed, since it is not in the project")
        file = posixpath.normpath(posixpath.join(posixpath.dirname(referrer), address))
        try:
            path = within(self._project, file)
            # Links can give one file endless names.
            file = self._names.setdefault(os.path.realpath(path), file)
            if file not in self._documents:
                self._documents[file] = None  # so that a broken file is read only once
                self._documents[file] = parse_document(read_file(path, MAX_MEGABYTES), file)
        except InputError as error:
            raise BrokenReference(f"the reference to {address} was not followed: {error.cause.rstrip('.')}") from error
        return file
