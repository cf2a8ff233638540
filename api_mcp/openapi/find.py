"""Finds the specs that belong to a project: not those in its tests, dependencies or vendored code."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from api_mcp.errors import InputError
from api_mcp.openapi.documents import parse_document
from api_mcp.openapi.load import METHODS, load_spec, read_spec_file, spec_version
from api_mcp.openapi.merge import merge
from api_mcp.openapi.references import Node
from detectors.model import Inventory, Record, Unread
from detectors.own_code import FOREIGN_FOLDERS, SIDE_FOLDERS, TEST_FOLDERS, TESTING_FOLDER
from detectors.walk import path_of, walk

_SUFFIXES = (".json", ".yaml", ".yml")
_SPEC_FOLDERS = ("spec", "specs")
_NAMED_AS_SPEC = re.compile(r"(?i)(openapi|swagger)\.\w+")
_VERSION_KEY = re.compile(rb"""(openapi|swagger)["']?\s{0,9}:\W{0,10}[23]""")


class SpecFile(Record, kw_only=True):
    file: str
    version: str = ""
    title: str = ""
    operations: int = 0
    problem: str = ""
    """Why it could not be read."""


def find_specs(project: Path) -> list[SpecFile]:
    return [spec for file in _candidates(project) if (spec := _describe(file, project))]


def with_project_specs(scanned: Inventory, project: Path) -> Inventory:
    """The scan with each spec merged in. One that cannot be read is listed in `unread`."""
    for spec in find_specs(project):
        problem = spec.problem
        if not problem:
            try:
                scanned = merge(scanned, load_spec(Path(spec.file), project))
            except InputError as error:
                problem = str(error)
        if problem:
            scanned = replace(scanned, unread=[*scanned.unread, Unread(file=spec.file, reason=problem)])
    return scanned


def _candidates(project: Path) -> Iterator[Path]:
    # The scan has already listed what cannot be read.
    names = walk(project.resolve(), lambda _, path: _is_foreign(path.name), skip=lambda *_: None)
    return (path_of(Path(), name) for name in names if name.lower().endswith(_SUFFIXES))


def _is_foreign(name: str) -> bool:
    is_side_folder = name in SIDE_FOLDERS and name not in _SPEC_FOLDERS
    is_for_tests = name in TEST_FOLDERS or bool(TESTING_FOLDER.fullmatch(name))
    return name.startswith(".") or is_side_folder or is_for_tests or name in FOREIGN_FOLDERS


def _describe(file: Path, project: Path) -> SpecFile | None:
    looks_like_spec = bool(_NAMED_AS_SPEC.fullmatch(file.name))
    try:
        name, content = read_spec_file(file, project)
        looks_like_spec = looks_like_spec or _has_the_keys_of_a_spec(content)
        root = Node(parse_document(content, name) if looks_like_spec else None, name)
    except InputError as error:
        return SpecFile(file=file.as_posix(), problem=str(error)) if looks_like_spec else None
    if not (version := spec_version(root.value)):
        return None
    # A path that lies in another file counts once.
    keys = (key.lower() for _, path_item in root.at("paths").entries() for key in path_item.mapping)
    operations = sum(key in METHODS or key == "$ref" for key in keys)
    return SpecFile(file=name, version=version, title=root.at("info").at("title").text, operations=operations)


def _has_the_keys_of_a_spec(content: bytes) -> bool:
    letters = content.replace(b"\0", b"")  # PowerShell saves a download as UTF-16
    return b"paths" in letters and bool(_VERSION_KEY.search(letters))
