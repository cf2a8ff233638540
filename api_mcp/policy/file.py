"""Reads the policy file, and reports a mistake in it with its line."""

import difflib
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from api_mcp.errors import InputError
from api_mcp.files import read_file
from api_mcp.model.access import LEVELS, Level
from api_mcp.model.run import ANONYMOUS
from api_mcp.model.versions import VERSION_KEY
from api_mcp.paths import shape, with_braces

POLICY_FILE = "api-mcp.policy.yaml"
POLICY_VERSION = 1
MAX_MEGABYTES = 4
RESERVED_KEYS = ("within", "hides", "why")
METHODS = ("GET", "HEAD", "QUERY", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "PROPPATCH", "ANY")
_MAX_NESTING = 8
_EXAMPLE = "GET /orders: {admin: all, clerk: own, anonymous: none}"


@lru_cache(maxsize=65536)
def route_of(endpoint: str) -> str:
    """The same text for `GET /a/{id}` and `GET /a/:key/`."""
    method, _, path = endpoint.partition(" ")
    return f"{method} {shape(with_braces(path.strip()))}"


@dataclass
class Rule:
    """One endpoint's entry."""

    endpoint: str
    levels: dict[str, Level] = field(default_factory=dict)
    hides: dict[str, list[str]] = field(default_factory=dict)
    why: str = ""
    within: list[str] = field(default_factory=list)
    """The roles whose `own` also holds inside a parent that is shared with them."""
    line: int = 0

    def why_for(self, role: str) -> str:
        """A decision's reason opens with its role, as `(clerk) …`, and says nothing of the others."""
        is_by_role = self.why.startswith(tuple(f"({each}) " for each in self.levels))
        return "" if is_by_role and f"({role}) " not in self.why else self.why


@dataclass
class Policy:
    name: str
    rules: dict[str, Rule] = field(default_factory=dict)
    """By `route_of` their endpoint."""
    text: str = ""
    encoding: str = "utf-8"
    root: MappingNode | None = None
    """Tells where each key and value is in `text`."""

    def rule(self, endpoint: str) -> Rule | None:
        return self.rules.get(route_of(endpoint))


def read_policy(path: Path, roles: Collection[str]) -> Policy | None:
    """None without a file. `roles` are those of the run, to tell a misspelt one from one that has no login today."""
    if not path.exists():
        return None
    content = read_file(path, MAX_MEGABYTES)
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path.name}, line {line}: this is not UTF-8.", "Save the file as UTF-8.") from error
    policy = parse_policy(text, path.name, roles)
    policy.encoding = encoding
    return policy


def parse_policy(text: str, name: str, roles: Collection[str] = ()) -> Policy:
    try:
        return _parse(text, name, roles)
    except _LineError as error:
        raise InputError(f"{name}, line {error.line}: {error.cause}", error.remedy) from error


class _LineError(Exception):
    def __init__(self, at: Node | int, cause: str, remedy: str) -> None:
        self.line = at if isinstance(at, int) else _line(at)
        self.cause = cause
        self.remedy = remedy


class _Loader(yaml.BaseLoader):
    """Every scalar is text, so a role may be called `no`."""

    _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        # Saving a cell through an alias would change another endpoint's entry.
        if self.check_event(yaml.AliasEvent):
            raise _LineError(self.line + 1, "an alias stands for an entry.", "Write the entry out.")
        if self._depth > _MAX_NESTING:
            raise _LineError(self.line + 1, "it is nested too deeply.", f"Write each entry as `{_EXAMPLE}`.")
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _parse(text: str, name: str, roles: Collection[str]) -> Policy:
    root = _compose(text)
    policy = Policy(name, text=text, root=root if isinstance(root, MappingNode) else None)
    entries = []
    for word, key, value in _pairs(root, f"Write an endpoint to a line, as `{_EXAMPLE}`.") if root else ():
        if word == VERSION_KEY:
            _check_version(value)
        elif word != "$schema":
            _check_endpoint(key)
            if first := policy.rule(word):
                raise _LineError(key, f"{word} has an entry already, on line {first.line}.", "Keep one of the two.")
            policy.rules[route_of(word)] = _rule(key, value)
            entries.append(list(_role_keys(value)))
    _check_roles(entries, [*roles, ANONYMOUS, *RESERVED_KEYS])
    return policy


def _compose(text: str) -> Node | None:
    if conflict := re.search(r"^<{7} ", text, re.MULTILINE):
        raise _LineError(text.count("\n", 0, conflict.start()) + 1, "a merge conflict starts here.", "Resolve it.")
    try:
        root: Node | None = yaml.compose(text, _Loader)
    except yaml.MarkedYAMLError as error:
        # A missing bracket is only noticed on the next line, so the line that opened it is the one to name.
        is_unclosed = "flow" in (error.context or "") or "scanning" in (error.context or "")
        mark = (error.context_mark if is_unclosed else None) or error.problem_mark
        remedy = f"Write it as `{_EXAMPLE}`, with quotes around a text that holds a comma or a colon."
        raise _LineError(mark.line + 1 if mark else 1, f"this is not valid YAML: {error.problem}.", remedy) from error
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise _LineError(line, "it has a control character.", "Remove it.") from error
    return root


def _pairs(node: Node, remedy: str) -> Iterator[tuple[str, Node, Node]]:
    if node.value == "":
        return
    if not isinstance(node, MappingNode):
        raise _LineError(node, "names with values were expected here.", remedy)
    seen = set()
    for key, value in node.value:
        word = _text(key, remedy)
        if word in seen:
            raise _LineError(key, f'"{word:.80}" is there twice.', "Keep one of the two.")
        seen.add(word)
        yield word, key, value


def _text(node: Node, remedy: str) -> str:
    if not isinstance(node, ScalarNode):
        raise _LineError(node, "a text was expected here.", remedy)
    return str(node.value)


def _nearest(word: str, choices: Collection[str], cutoff: float = 0.6) -> str:
    by_spelling = {choice.lower(): choice for choice in choices}
    found = difflib.get_close_matches(word.lower(), by_spelling, n=1, cutoff=cutoff)
    return by_spelling[found[0]] if found else ""


def _check_version(node: Node) -> None:
    remedy = f"Set it to {POLICY_VERSION}."
    version = _text(node, remedy)
    if version != str(POLICY_VERSION):
        is_newer = version.isdecimal() and version.strip("0") != ""
        cause = f'{VERSION_KEY} is "{version:.20}", and this api-mcp reads version {POLICY_VERSION}.'
        raise _LineError(node, cause, "Upgrade api-mcp." if is_newer else remedy)


def _check_endpoint(key: Node) -> None:
    method, _, path = key.value.partition(" ")
    if not re.fullmatch(r"[A-Za-z-]+ +/.*", key.value):
        near = _nearest(key.value, [VERSION_KEY])
        remedy = f'Did you mean "{near}"?' if near else "Write a method and a path, as `GET /orders/{id}`."
        raise _LineError(key, f'"{key.value:.80}" is not an endpoint.', remedy)
    # A spec may declare methods of its own, such as PURGE.
    if method not in METHODS and (near := _nearest(method, METHODS)):
        raise _LineError(key, f'"{method:.20}" is not a method.', f'Did you mean "{near} {path:.80}"?')


def _rule(endpoint: Node, entry: Node) -> Rule:
    rule = Rule(endpoint.value, line=_line(endpoint))
    for word, key, value in _pairs(entry, f"Write it as `{_EXAMPLE}`."):
        if word == "why":
            rule.why = _text(value, "Give the reason as a sentence.").strip()
        elif word == "within":
            rule.within = _names(value, "Write it as `within: [clerk]`.")
        elif word == "hides":
            remedy = "Write it as `hides: {clerk: [salary]}`."
            rule.hides = {role: _names(fields, remedy) for role, _, fields in _pairs(value, remedy)}
        else:
            rule.levels[word] = _level(key, value, follows_why=bool(rule.why))
    return rule


def _names(node: Node, remedy: str) -> list[str]:
    if not isinstance(node, SequenceNode):
        raise _LineError(node, "a list was expected here.", remedy)
    return [_text(item, remedy) for item in node.value]


def _level(key: Node, value: Node, follows_why: bool) -> Level:
    if level := next((level for level in LEVELS if level == value.value), None):
        return level
    if near := _nearest(key.value, RESERVED_KEYS):
        raise _LineError(key, f'"{key.value:.80}" is an unknown key.', f'Did you mean "{near}"?')
    choices = f"Use one of: {', '.join(LEVELS)}."
    word = _text(value, choices)
    if not word:
        remedy = "Put quotes around a reason that holds a comma." if follows_why else f"Write `role: level`. {choices}"
        raise _LineError(key, f'"{key.value:.80}" has no value.', remedy)
    near = _nearest(word, LEVELS)
    raise _LineError(value, f'{key.value:.80} cannot get "{word:.80}".', f'Did you mean "{near}"?' if near else choices)


def _role_keys(entry: Node) -> Iterator[Node]:
    for key, value in entry.value:
        if key.value == "hides":
            yield from (role for role, _ in value.value)
        elif key.value == "within":
            yield from value.value
        elif key.value != "why":
            yield key


def _check_roles(entries: list[list[Node]], known: list[str]) -> None:
    """An unknown role is a typo if it resembles a known one, and no entry has both."""
    names = [{key.value for key in keys} for keys in entries]
    unknown = {key.value: key for keys in reversed(entries) for key in keys if key.value not in known}
    for role, key in sorted(unknown.items(), key=lambda item: _line(item[1])):
        near = _nearest(role, known, cutoff=0.8)
        if near and not any({role, near} <= each for each in names):
            raise _LineError(key, f'no login has the role "{role:.80}".', f'Did you mean "{near}"?')
