"""Follows the project's own request functions out to the code that calls them.

A function whose request depends on its arguments is a wrapper. The files that name it are run, which may show
further wrappers, and so on. Files that only use such a function are never read otherwise.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

from detectors.clients.library import VERB_CALL, VERB_METHODS, Client, ClientLibrary
from detectors.clients.openness import is_argument, open_parts
from detectors.clients.payloads import unencoded
from detectors.clients.sent import Sent
from detectors.engine import ir
from detectors.engine.call import Call, Trial
from detectors.engine.functions import enter, unknown_arguments
from detectors.engine.text import parts_of, spell
from detectors.engine.values import Const, Function, Obj, Text, Unknown, Value, flatten, unwrap
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.project import SourceFile

MAX_ROUNDS = 6
MAX_VARIANTS = 200
COMMON_NAMES = {"get", "post", "put", "patch", "delete", "del", "head", "request", "send", "call", "fetch", "load"}
COMMON_NAMES |= {"list", "create", "update", "remove", "save", "find", "query", "execute", "run", "upload", "download"}
CALL = rb"\s?[<(]"
PATH_ARGUMENT = rb"""(?:<[^()]{0,200}>)?\(\s{0,40}["'`]/"""
# The end of an import's path, or what follows a class or an object in use.
USE = rb"""(?:(?:\.\w{2,4})?["']|[.,;)(<?]| [{}=]| _?[a-z]\w*[;,)])"""
LOGIN_PATH = re.compile(r"(?i)(log_?-?in|sign_?-?in|auth|authenticate|tokens?|sessions?)/?$")


class Wrappers(Framework):
    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._by_name: dict[str, Function] = {}
        self._searched: set[tuple[str, bytes, tuple[str, ...]]] = set()
        self._files_naming: dict[tuple[str, ...], list[SourceFile]] = {(): language.files}
        self._found: dict[SourceFile, list[re.Pattern[bytes]]] = defaultdict(list)
        self._tried: set[Hashable] = set()
        self._variants: Counter[ir.Node] = Counter()

    def finish(self) -> None:
        sent_seen = clients_seen = 0
        for _ in range(MAX_ROUNDS):
            new_sent, new_clients = self.scan.sent[sent_seen:], self.scan.clients[clients_seen:]
            sent_seen, clients_seen = len(self.scan.sent), len(self.scan.clients)
            for client in new_clients:
                self._find_users(client)
            for sent in new_sent:
                if sent.call.scope.module.language is self.language:
                    self._try_functions(sent)
                    self._find_suppliers(sent)
            found, self._found = self._found, defaultdict(list)
            for file, triggers in found.items():
                self.ev.trials.wake(file, triggers)
            self.ev.trials.run()

    def _try_functions(self, sent: Sent) -> None:
        """Each function on the way is tried alone, and on every object that has it: its fields may hold the path."""
        if root := sent.root:
            self._tried.add(_identity(root))
            for variant in self.ev.trials.variants(root.definition):
                self._try(variant)
        for frame in sent.frames:
            if isinstance(frame.callee, Function) and not frame.callee.is_closure:
                self._try(frame.callee)

    def _try(self, function: Function) -> None:
        definition = function.definition
        if _identity(function) not in self._tried and self._variants[definition] < MAX_VARIANTS:
            self._tried.add(_identity(function))
            self._variants[definition] += 1
            self.ev.trials.attempt(function, Trial(definition, None))

    def _find_suppliers(self, sent: Sent) -> None:
        """What a request leaves open comes from the callers, or else from what made its object or its closure."""
        root, parts = sent.root, open_parts(sent)
        if root and (any(is_argument(part, sent) for part in parts) or _is_login_without_fields(sent)):
            self._find_callers(root)
        elif root and parts:
            if root.owner:
                self._search(root.owner.name, rb"\s?[<({]")
            trial = sent.call.context.trial
            while trial and (trial := trial.parent):
                self._search(trial.definition.name if isinstance(trial.definition, ir.FunctionDef) else "", CALL)

    def _find_callers(self, function: Function) -> None:
        stem = _stem(function.scope.module.file)
        name = function.name or function.definition.name
        if name in ("", "default"):
            name = stem
        self._by_name.setdefault(name, function)
        owners = [cls.name for cls in function.owner.lineage()] if function.owner else []
        handles = (stem, *owners, function.this.name if function.this else "")
        self._search(name, CALL, handles if name in COMMON_NAMES else ())
        self._search(name, PATH_ARGUMENT)

    def _find_users(self, client: Client) -> None:
        if client.library.language is self.language and client.place:
            stem = _stem(self.scan.project.files[client.place.file])
            self._search(client.name or stem, rb"\s*(?:%b|[<(])" % VERB_CALL, (stem,))
            self._search(client.name or stem, rb"\s*\.\w{3,7}%b" % PATH_ARGUMENT)
            for verb in VERB_METHODS:
                self._search(f".{verb}", CALL, (stem,))

    def _search(self, name: str, following: bytes, handles: tuple[str, ...] = ()) -> None:
        """Notes the files in which a pattern follows a name, and that import or use one of the handles, if any."""
        if not name or (name, following, handles) in self._searched:
            return
        self._searched.add((name, following, handles))
        spelled = name.encode()
        trigger = re.compile(
            re.escape(spelled) + (rb"(?<!\w%b)" % re.escape(spelled) if name[0] != "." else b"") + following
        )
        for file in self._naming(handles):
            if spelled in file.source and trigger.search(file.source):
                self._found[file].append(trigger)

    def _naming(self, handles: tuple[str, ...]) -> list[SourceFile]:
        if handles not in self._files_naming:
            patterns = [re.compile(re.escape(handle).encode() + USE) for handle in handles if handle]
            files = self.language.files
            self._files_naming[handles] = [file for file in files if any(one.search(file.source) for one in patterns)]
        return self._files_naming[handles]

    def on_call(self, call: Call) -> Value | None:
        """Runs the callbacks that a wrapper hands to a library, while its arguments are known."""
        if isinstance(call.receiver, Unknown):
            self._call_by_name(call)
        if len(call.context.stack) > 1 and (call.receiver is None or isinstance(call.receiver, Unknown)):
            file = call.scope.module.file
            for callback in call.held:
                if (
                    isinstance(callback, Function)
                    and callback.definition in call.node.arguments
                    and file.is_triggered(*callback.definition.span)
                ):
                    self.ev.call(callback, unknown_arguments(callback.definition), at=call)
        return None

    def on_project_call(self, call: Call) -> Value | None:
        callee = call.callee
        if not isinstance(callee, Function):
            return None
        if callee.name in self._by_name and not callee.definition.body:
            self._call_by_name(call)
        elif not call.held and not call.held_keywords and self._is_client_code(callee.scope.module.file):
            # Its own trial shows all that it sends. Running it here would repeat a token refresh for every request.
            return self.ev.later(lambda: enter(self.ev, call), call.name)
        return None

    def _is_client_code(self, file: SourceFile) -> bool:
        return bool(file.triggers) and self._other_triggers.isdisjoint(file.triggers)

    @cached_property
    def _other_triggers(self) -> set[re.Pattern[bytes] | None]:
        return {one.trigger for one in self.language.frameworks if not isinstance(one, ClientLibrary)}

    def _call_by_name(self, call: Call) -> None:
        """An injected object, or one known by its interface, is taken for a wrapper that it is called like."""
        wrapper = self._by_name.get(call.name)
        if wrapper is None:
            return
        given = [*call.arguments, *call.keywords.values()]
        literals = [part for value in flatten(given[:2]) for part in parts_of(value) if isinstance(part, str)]
        if any("/" in part for part in literals) and (call.name not in COMMON_NAMES or not any(map(unwrap, given))):
            enter(self.ev, replace(call, callee=wrapper))


def _identity(function: Function) -> Hashable:
    """Two copies of a function send the same requests if they see the same class and the same strings."""
    this = function.this or function.scope.this
    tables = [scope.variables for scope in function.scope.outwards() if scope.parent]
    tables += [this.fields] if isinstance(this, Obj) else []
    texts = frozenset(spell(held) for table in tables for held in table.values() if isinstance(held, Const | Text))
    return function.definition, this.cls if isinstance(this, Obj) else None, texts


def _is_login_without_fields(sent: Sent) -> bool:
    """Its callers know the fields, which signing in needs."""
    is_login = sent.verbs == ["POST"] and any(LOGIN_PATH.search(address.path) for address in sent.addresses)
    return (
        is_login
        and sent.body is not None
        and not any(isinstance(one, Obj) for one in flatten([unencoded(sent.body)[0]]))
    )


def _stem(file: SourceFile) -> str:
    """The name that the file is imported by."""
    stem = posixpath.splitext(posixpath.basename(file.path))[0]
    return posixpath.basename(file.folder) if stem == "index" else stem
