"""Which endpoints a change since a git ref may have touched. In doubt an endpoint counts as touched."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from api_mcp.cases.flows import FLOWS_FILE
from api_mcp.config import CONFIG_FILE
from api_mcp.model.plan import Plan
from api_mcp.policy.expectations import guard_key
from api_mcp.policy.file import Policy, route_of
from api_mcp.policy.git import Commit
from api_mcp.words import some, words
from detectors.model import Endpoint, Inventory, Span
from detectors.own_code import BUILD_FOLDERS, SIDE_FOLDERS, is_left_out, is_test_or_bundle
from detectors.project import MAX_FILE_BYTES, ancestors
from detectors.registry import LANGUAGES
from detectors.scan import scan
from detectors.walk import path_of, walk

_LANGUAGE_OF = {suffix: name for name, (_, suffixes) in LANGUAGES.items() for suffix in suffixes.split()}
_SETTINGS = re.compile(r"\.(ya?ml|json|toml|ini|cfg|conf|properties|xml|sql|csv|env)$|(^|/)\.env")
_COMMENT = re.compile(r"\s*($|#(?!\[)|//|(?!.*\*/\s*\S)(/\*|\*[\s/]|\*$))")
_IMPORT = re.compile(r"(import|from|using|use|package)\s+[\w.{*(\"']|(const|let|var) [^=]+= require\([^()]*\);?\s*$")
_STRING = re.compile(r"""["'].*?["']""")
_MODULE = re.compile(rf"^from \S+|{_STRING.pattern}")
_FUNCTION = re.compile(r"^(?!\s*[@\[#]).*?(\w+)(?: = [\w. ]*)?\(", re.MULTILINE)
_IMPORTED_NAME = re.compile(r"\b(?!(?:import|from|using|use|as|type|const|let|var|require)\b)\w+\b(?![.\\])")
_CONTINUATION = re.compile(r"[\s)\]}{.]|(end|else|elif|except|finally)\b")
_DECORATOR = re.compile(r"@|#?\[")
_DEFINITION = re.compile(
    r"^(?:\w+ )*?(?P<kind>def|function\*?|func|fun|class|interface|enum|record|struct|module|type|const|let|var|val)"
    r" (?:\([^)]*\) )?(?P<name>\w+)|^(?P<variable>\w+)\s*(?::[^=\n]+)?[-+|]?=(?!=)",
    re.MULTILINE,
)


@dataclass
class Changes:
    reason: str
    """Why the endpoints that are left are tested, as a clause."""
    untouched: set[tuple[str, str, int]] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def touch(self, endpoint: Endpoint) -> bool:
        """By where it is declared, since the server's own spec may give it another prefix."""
        return _declaration(endpoint) not in self.untouched

    def narrow(self, plan: Plan, inventory: Inventory) -> Plan:
        routes = {route_of(endpoint.key) for endpoint in inventory.endpoints if self.touch(endpoint)}
        return Plan(cases=[case for case in plan.cases if route_of(f"{case.method} {case.path}") in routes])


def _declaration(endpoint: Endpoint) -> tuple[str, str, int]:
    return endpoint.method, endpoint.file, endpoint.line


class _Untraceable(Exception):
    """A change may bear on any endpoint. The argument is its place."""


def changes_since(ref: str, project: Path, scanned: Inventory, described: Inventory, policy: Policy | None) -> Changes:
    """`scanned` is what the source shows, and `described` that with the project's specs merged in."""
    now, before = _versions(Commit(project, ref), project)
    differing = sorted(path for path in now.keys() | before.keys() if now.get(path) != before.get(path))
    changes = Changes(f"the others' code is the same as at {ref}")
    try:
        if ours := {CONFIG_FILE, FLOWS_FILE}.intersection(differing):
            raise _Untraceable(min(ours))
        tree = _Tree(now, scanned)
        specs = {file for each in described.endpoints for file in (each.file, each.guard.file)}
        # A framework reads its own settings, and no code need name them. A new file may be a run's output.
        for path in (path for path in differing if path in before and _SETTINGS.search(path) and path not in specs):
            name = PurePosixPath(path).name
            if not (policy and name == policy.name) and not tree.routes_naming(name):
                raise _Untraceable(path)
        touched = _touched(tree, before, differing, project) if differing else set()
    except _Untraceable as place:
        changes.notes.append(f"Every endpoint was tested: the change at {place} could not be traced to only some.")
        return changes
    code_differs = any(_is_source(path) for path in differing)
    read = {_declaration(each) for each in scanned.endpoints}
    entries = _edited_entries(policy, before, differing)
    for endpoint in described.endpoints:
        is_unread = _declaration(endpoint) not in read and (code_differs or endpoint.file in differing)
        is_redescribed = endpoint.guard.origin == "spec" and endpoint.guard.file in differing
        if is_unread or is_redescribed or route_of(endpoint.key) in entries:
            touched.add(_declaration(endpoint))
    changes.untouched = set(map(_declaration, described.endpoints)) - touched
    if others := [path for path in differing if not _is_source(path) and not path.endswith((".md", ".txt", ".rst"))]:
        changes.notes.append(f"These files differ from {ref} and are not code that the scan reads: {some(others)}.")
    return changes


def _versions(commit: Commit, project: Path) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """The project's own files in the working tree and in the commit."""
    now, before, wanted = {}, {}, []
    for path in walk(project, is_left_out, lambda path, reason: None):
        if not is_test_or_bundle(path) and (content := _text_at(path_of(project, path))) is not None:
            now[path] = _normal(content)
            if commit.has(path, content):
                before[path] = now[path]
            elif path in commit.blobs:
                wanted.append(path)
    wanted += [path for path in commit.blobs if not path_of(project, path).exists() and _was_own(project, path)]
    return now, before | {path: _normal(content) for path, content in commit.read(wanted).items()}


def _was_own(project: Path, path: str) -> bool:
    """Of a file that is gone: whether a scan may have read it."""
    # Whether a `build` or a `vendor` is left out depends on the files around it, which may have changed too.
    in_doubt = BUILD_FOLDERS | SIDE_FOLDERS if _is_source(path) else set()
    names = (name for name in ancestors(path)[1:-1] if PurePosixPath(name).name not in in_doubt)
    folders = ((name, path_of(project, name)) for name in names)
    return not is_test_or_bundle(path) and not any(at.is_dir() and is_left_out(name, at) for name, at in folders)


def _text_at(file: Path) -> bytes | None:
    """None for what the scan would not read either."""
    with suppress(OSError):
        if file.stat().st_size <= MAX_FILE_BYTES and b"\0" not in (content := file.read_bytes()):
            return content
    return None


def _normal(content: bytes) -> bytes:
    """git may convert line endings on checkout."""
    return content.replace(b"\r\n", b"\n")


def _is_source(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _LANGUAGE_OF


def _edited_entries(policy: Policy | None, before: dict[str, bytes], differing: list[str]) -> set[str]:
    """A limit that is written down today has not been tried yet."""
    paths = [path for path in differing if policy and PurePosixPath(path).name == policy.name]
    if policy is None or not paths:
        return set()
    old = set(before.get(paths[0], b"").decode(policy.encoding, errors="replace").split("\n"))
    lines = policy.text.replace("\r\n", "\n").split("\n")
    starts = [*(rule.line for rule in policy.rules.values()), len(lines) + 1]
    entries = zip(policy.rules, starts, starts[1:], strict=False)
    return {route for route, first, end in entries if not old.issuperset(lines[first - 1 : end - 1])}


class _Edit(NamedTuple):
    """Some lines that differ, in the two versions. A span whose `last` is before its `first` is empty."""

    old: Span
    new: Span
    kind: str


def _touched(now: "_Tree", files: dict[str, bytes], differing: list[str], project: Path) -> set[tuple[str, str, int]]:
    sources = list(filter(_is_source, differing))
    routes = {
        route for path in differing if path not in sources for route in now.routes_naming(PurePosixPath(path).name)
    }
    unscanned = _Tree(files, Inventory())
    edits = [edit for path in sources for edit in _edits(unscanned, now, path)]
    if all(now.is_inside_a_handler(edit.new, unscanned.lines_of(edit.old)) for edit in edits):
        # Such an edit mounts and unmounts nothing, so the old version need not be scanned.
        spans = (
            Span(new.file, min(new.first, new.last), max(new.first, new.last)) for new in (edit.new for edit in edits)
        )
        routes.update(*(now.routes_depending_on(span, ()) | now.routes_at(span) for span in spans))
    else:
        routes |= _routes_edited(_Tree(files, scan(project, version=files)), now, edits)
    calls = {_declaration(each) for each in now.inventory.endpoints if each.kind == "client" and each.file in differing}
    return calls | {_declaration(each) for each in now.servers if route_of(each.key) in routes}


def _edits(before: "_Tree", now: "_Tree", path: str) -> Iterator[_Edit]:
    matcher = SequenceMatcher(None, before.lines(path), now.lines(path), autojunk=False)
    for kind, old_first, old_end, first, end in (each for each in matcher.get_opcodes() if each[0] != "equal"):
        edit = _Edit(Span(path, old_first + 1, old_end), Span(path, first + 1, end), kind)
        if _comments_opened(before.lines_of(edit.old)) != _comments_opened(now.lines_of(edit.new)):
            raise _Untraceable(f"{path}:{first + 1}")  # it switches the lines after it on or off
        yield edit


def _routes_edited(before: "_Tree", now: "_Tree", edits: list[_Edit]) -> set[str]:
    routes = {route for route, code in now.code.items() if code != before.code.get(route)}
    # What only mounts or unmounts these is no change to the others.
    added = now.words_for(now.code.keys() - before.code.keys(), before)
    removed = before.words_for(before.code.keys() - now.code.keys(), now)
    # A file of routes that is added or removed as a whole bears on its own routes alone.
    pairs = ((now, before), (before, now))
    whole = {each.file for tree, other in pairs for each in tree.servers if not other.has(each.file)}
    for path, alike in groupby((each for each in edits if each.new.file not in whole), lambda each: each.new.file):
        old_imports = before.imports(path)
        for imported, module in now.imports(path).items():
            routes |= now.routes_naming(imported, path) if old_imports.get(imported, module) != module else set()
        for span in before.imports_for_effect(path):
            if before.lines_of(span)[0] not in now.lines(path):
                raise _Untraceable(f"{path}:{span.first}")
        for old, new, kind in alike:
            routes |= before.routes_depending_on(old, removed if kind == "delete" else ())
            routes |= now.routes_depending_on(new, added if kind == "insert" else ())
    return routes


def _comments_opened(lines: list[str]) -> int:
    return sum(line.lstrip().startswith("/*") - ("*/" in line) for line in lines if _COMMENT.match(line))


class _Tree:
    """One version of the project, and which routes depend on which of its lines."""

    def __init__(self, files: dict[str, bytes], inventory: Inventory) -> None:
        self.inventory = inventory
        self.servers = [each for each in inventory.endpoints if each.kind == "server"]
        self.lines = cache(lambda path: files.get(path, b"").decode("utf-8-sig", errors="replace").split("\n"))
        self._files = files
        self._handlers = {each.code[0] for each in self.servers if each.code}
        self._unread = {route_of(each.key) for each in self.servers if each.behavior.read == "none" or not each.code}
        self._languages = {_LANGUAGE_OF.get(PurePosixPath(each.file).suffix.lower()) for each in self.servers}
        self._defined = cache(self._names_defined)
        self._statements = cache(self._statement_starts)
        self._routes: dict[str, dict[Span, set[str]]] = defaultdict(lambda: defaultdict(set))
        """By file and span, the routes that reach it or are declared there."""
        self.code: dict[str, set[object]] = defaultdict(set)
        """By route, its guard, its inputs and the text that it reaches."""
        text = cache(self._text)
        for endpoint, reached in zip(self.servers, inventory.code_reached(self.servers), strict=True):
            route, guard = route_of(endpoint.key), endpoint.guard
            spans = reached | {Span(endpoint.file, endpoint.line, endpoint.line)}
            inputs = repr((endpoint.parameters, endpoint.body))
            self.code[route] |= {guard.access, guard_key(guard), inputs, *map(text, spans)}
            for span in spans:
                self._routes[span.file][span].add(route)

    def has(self, path: str) -> bool:
        return path in self._files

    def is_server_code(self, path: str) -> bool:
        return _is_source(path) and _LANGUAGE_OF[PurePosixPath(path).suffix.lower()] in self._languages

    def words_for(self, routes: set[str], other: "_Tree") -> set[str]:
        """What a line that mounts these routes would say: a handler's or a file's name that no other route has."""
        return self._names(routes) - other._names(set(other.code))

    def _names(self, routes: set[str]) -> set[str]:
        named = (each for each in self.servers if route_of(each.key) in routes)
        names = (name for each in named for name in (PurePosixPath(each.file).stem, each.handler.partition(".")[0]))
        return {name.lower() for name in names if name}

    def is_inside_a_handler(self, lines: Span, old_lines: list[str]) -> bool:
        """Whether these lines, and those that they replace, lie in one handler function or its decorators."""
        first, last = sorted((lines.first, lines.last))
        for span in (
            each for each in self._handlers if each.file == lines.file and each.first <= first <= last <= each.last
        ):
            head, definition = self.lines_of(span)[0], _DEFINITION.search(self._text(span))
            inside = re.compile(rf"\s*($|@)|\s{{{len(head) - len(head.lstrip()) + 1}}}")
            if not (definition and definition["kind"] == "class") and all(map(inside.match, old_lines)):
                return True
        return False

    def routes_depending_on(self, edited: Span, excused: Collection[str]) -> set[str]:
        path = edited.file
        numbers = range(edited.first, edited.last + 1) if self.is_server_code(path) else ()
        lines = [line for number in numbers if not _COMMENT.match(self._text(line := Span(path, number, number)))]
        reached = [line for line in lines if self.routes_at(line)]
        others = [
            line for line in set(lines) - set(reached) if not any(word in self._text(line).lower() for word in excused)
        ]
        routes = {route for line in reached for route in self.routes_at(line)} | self._unseen_callers(reached)
        for statement, alike in groupby(sorted(others), lambda line: self._statement_at(path, line.first)):
            changed = list(alike)
            if not self._is_import(statement):
                found = self._trace([statement]) or self._routes_of_handlers(changed)
                if not found and not self._is_unused(statement):
                    raise _Untraceable(f"{path}:{changed[0].first}")
                routes |= found
        return routes

    def _unseen_callers(self, lines: list[Span]) -> set[str]:
        """Routes may use changed code by a call that the scan did not follow, or from a library's own handler."""
        spans = {span for line in lines for span in self._routes[line.file] if span.first <= line.first <= span.last}
        names = {
            (found[1], span.file) for span in spans - self._handlers if (found := _FUNCTION.search(self._text(span)))
        }
        # A name of one word, such as `get`, is too common to tell anything.
        calls = (line for name, home in names if len(words(name)) > 1 for line in self._uses(name, home))
        statements = {self._statement_at(line.file, line.first) for line in lines} if self._unread else ()
        return self._users(calls)[0] | (self._trace(list(statements), is_strict=False) & self._unread)

    def _routes_of_handlers(self, lines: list[Span]) -> set[str]:
        """For a table of routes that only the framework reads."""
        names = set(re.findall(r"\w+", _STRING.sub("", " ".join(map(self._text, lines)))))
        return {route_of(each.key) for each in self.servers if each.handler.partition(".")[0] in names}

    def imports(self, path: str) -> dict[str, str]:
        """Where each name comes from. Adding an import changes nothing by itself, but swapping one does."""
        found: dict[str, str] = {}
        statements = (self._statement_at(path, start) for start in self._statements(path)[:-1])
        for text in map(self._text, filter(self._is_import, statements)):
            text = "\n".join(line for line in text.split("\n") if not _COMMENT.match(line))
            module = _MODULE.search(text)
            found |= dict.fromkeys(_IMPORTED_NAME.findall(_MODULE.sub("", text)), module[0] if module else text)
        return found

    def imports_for_effect(self, path: str) -> Iterator[Span]:
        """Those whose names the file never uses. Loading such a module may register a guard."""
        statements = [self._statement_at(path, start) for start in self._statements(path)[:-1]]
        used = {
            word for each in statements if not self._is_import(each) for word in re.findall(r"\w+", self._text(each))
        }
        for statement in filter(self._is_import, statements if self.is_server_code(path) else []):
            text = self._text(statement)
            if not text.startswith(("package", "using")) and used.isdisjoint(
                re.findall(r"\w+", _MODULE.sub("", text))[1:]
            ):
                yield statement

    def routes_naming(self, name: str, only_in: str = "") -> set[str]:
        """For an imported name, or for a file of data such as a table of permissions."""
        routes, statements = self._users(span for span in self._mentions(name) if only_in in ("", span.file))
        return routes | self._trace(statements)

    def _trace(self, statements: list[Span], is_strict: bool = True) -> set[str]:
        """The routes that lie in these top-level statements, or that use what they define, directly or not."""
        routes, met = set(), set(statements)
        while statements:
            statement = statements.pop()
            inside, definition = self.routes_at(statement), _DEFINITION.search(self._text(statement))
            if is_strict and not inside and not definition:
                raise _Untraceable(f"{statement.file}:{statement.first}")  # it may be `app.use(guard)`
            name = definition and (definition["name"] or definition["variable"])
            using, further = self._users(self._uses(name, statement.file)) if name else (set(), [])
            routes |= inside | using
            statements += set(further) - met
            met.update(further)
        return routes

    def _users(self, lines: Iterable[Span]) -> tuple[set[str], list[Span]]:
        """The routes that reach these lines, and the statements of the lines that none reaches."""
        routes, statements = set(), []
        for span in lines:
            reaching, statement = self.routes_at(span), self._statement_at(span.file, span.first)
            routes |= reaching
            statements += [] if reaching or self._is_import(statement) or self._is_export(statement) else [statement]
        return routes, statements

    def _uses(self, name: str, home: str) -> Iterator[Span]:
        """In a file with a `logger` of its own, the bare name means that one."""
        for span in self._mentions(name):
            if span.file == home or f".{name}" in self._text(span) or name not in self._defined(span.file):
                yield span

    def _names_defined(self, path: str) -> set[str]:
        text = "\n".join(line for line in self.lines(path) if not _IMPORT.match(line))
        return {found["name"] or found["variable"] for found in _DEFINITION.finditer(text)}

    def _mentions(self, name: str) -> Iterator[Span]:
        pattern, encoded = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)"), name.encode(errors="replace")
        for path in (path for path in self._server_files if encoded in self._files[path]):
            for number, line in enumerate(self.lines(path), 1):
                if pattern.search(line) and not _COMMENT.match(line):
                    yield Span(path, number, number)

    @cached_property
    def _server_files(self) -> list[str]:
        return list(filter(self.is_server_code, self._files))

    def routes_at(self, lines: Span) -> set[str]:
        spans = self._routes[lines.file].items()
        return {
            route for span, routes in spans if span.first <= lines.last and lines.first <= span.last for route in routes
        }

    def _is_import(self, statement: Span) -> bool:
        return bool(_IMPORT.match(self.lines(statement.file)[statement.first - 1]))

    def _is_export(self, statement: Span) -> bool:
        return bool(
            re.match(r"module\.exports = (\{|\w+;?$)|export (\{|default \w+;?$)|__all__", self._text(statement))
        )

    def _is_unused(self, statement: Span) -> bool:
        """A plain function that nothing names. A framework may find a class, a setting or a decorated function."""
        definition = _DEFINITION.match(self._text(statement))
        if definition is None or definition["kind"] not in ("def", "function", "func", "fun"):
            return False
        return not definition[0].startswith("export") and len(list(self._mentions(definition["name"]))) == 1

    def _text(self, span: Span) -> str:
        return "\n".join(self.lines_of(span)).rstrip()

    def lines_of(self, span: Span) -> list[str]:
        return self.lines(span.file)[span.first - 1 : span.last]

    def _statement_at(self, path: str, number: int) -> Span:
        starts = self._statements(path)
        position = bisect(starts, number)
        return Span(path, starts[position - 1], starts[position] - 1)

    def _statement_starts(self, path: str) -> list[int]:
        """By indentation, which serves for every language. The last number is the one after the file's end."""
        starts, is_decorated = {1}, False
        for number, line in enumerate(self.lines(path), 1):
            if not _COMMENT.match(line) and not _CONTINUATION.match(line):
                starts |= set() if is_decorated else {number}
                is_decorated = bool(_DECORATOR.match(line))
        return [*sorted(starts), len(self.lines(path)) + 1]
