"""Follows the project's own request functions out to the code that calls them.

A function whose request depends on its arguments is a wrapper. The functions that name it are tried, which may show
further wrappers, and so on. Files that only use a wrapper are never read otherwise.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

from detectors.clients.addresses import Address, addresses
from detectors.clients.hosts import ServerCode, site_of
from detectors.clients.library import VERB_METHODS, ClientLibrary
from detectors.clients.openness import is_argument, lacks_login_fields, open_parts
from detectors.clients.sent import Sent
from detectors.clients.usages import COMMON_NAMES, Triggers, Usages, name_of
from detectors.engine import ir
from detectors.engine.call import Call, Trial
from detectors.engine.functions import enter, unknown_arguments
from detectors.engine.scope import Scope
from detectors.engine.text import literals, parts_of, spell
from detectors.engine.trials import NOTED
from detectors.engine.values import Class, Const, Function, Model, Obj, Text, Unknown, Value, flatten, unwrap
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.project import SourceFile

FOREIGN_URL = re.compile(r"(?!api|request|full|relative|endpoint|base|final)\w+(Url|URL|Uri)")
"""Such as `imageUrl`: an address that came from data, not from a caller's code."""
VERB_NAMES = {*VERB_METHODS, "del"}
MAX_ROUNDS = 8
MAX_VARIANTS = 300
MAX_FRUITLESS = 4
CREDIT = 2
MAX_STEPS = 10_000


class Wrappers(Framework):
    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._usages = Usages(language, lambda file: not self._server_code.holds(file))
        self._watched: Triggers = defaultdict(list)
        self._read: Counter[SourceFile] = Counter()
        """How many of a file's definitions have been looked at since it last gained a pattern."""
        self._wrappers: set[ir.Node] = set()
        self._by_name: dict[str, Function] = {}
        self._tried: dict[ir.Node, set[Hashable]] = defaultdict(set)
        self._requests: set[Hashable] = set()
        self._fruitless: Counter[ir.Node] = Counter()
        """How many copies of a function have shown no new request, less a credit for each that has."""
        self._entered: set[tuple[ir.Node, Scope]] = set()
        """The closures that have been run where they were made, and need no trial."""

    def finish(self) -> None:
        sent_seen = clients_seen = 0
        for _ in range(MAX_ROUNDS):
            new_sent, new_clients = self.scan.sent[sent_seen:], self.scan.clients[clients_seen:]
            sent_seen, clients_seen = len(self.scan.sent), len(self.scan.clients)
            for client in new_clients:
                if client.place and self._is_followed(
                    file := self.scan.project.files[client.place.file], addresses(client.base)
                ):
                    self._usages.of_client(client, file)
            for sent in new_sent:
                if self._is_followed(sent.call.scope.module.file, sent.addresses):
                    self._learn_from(sent)
            for file, patterns in self._usages.take().items():
                self._watch(file, patterns)
            self._try_definitions()

    def _is_followed(self, file: SourceFile, targets: list[Address]) -> bool:
        """In a project that has a server, its own outgoing calls are not worth the time."""
        is_abroad = self._server_code.exists and targets and all(site_of(address.origin) for address in targets)
        return self.ev.languages[file.language] is self.language and not is_abroad and not self._server_code.holds(file)

    @cached_property
    def _server_code(self) -> ServerCode:
        return ServerCode(self.scan)

    def _learn_from(self, sent: Sent) -> None:
        """What a request leaves open comes from the callers, or else from what made its object or its closure."""
        for call in (*sent.frames, sent.call):
            file = call.scope.module.file
            if file not in self._watched:
                self._watch(file, [trigger for trigger in file.triggers if trigger in self._library_triggers])
        root = sent.root
        if root is None:
            return
        self._tried[root.definition].add(_identity(root))
        parts = open_parts(sent)
        if isinstance(sent.url, Unknown) and not sent.url.call and FOREIGN_URL.fullmatch(sent.url.name):
            return
        if any(is_argument(part, sent) for part in (*parts, *sent.endings)) or lacks_login_fields(sent):
            self._wrappers.add(root.definition)
            self._by_name.setdefault(name_of(root), root)
            self._usages.of_function(root)
        if not all(is_argument(part, sent) for part in parts):
            this = root.this or root.scope.this
            if isinstance(this, Obj) and this.cls:
                # A builder's `send()` must run even where its result is not used.
                self._wrappers.add(root.definition)
                self._usages.of_maker(this.cls.name)
            trial = sent.call.context.trial
            while trial and (trial := trial.parent):
                if isinstance(trial.definition, ir.FunctionDef):
                    self._wrappers.add(trial.definition)
                    self._usages.of_maker(trial.definition.name)

    def _watch(self, file: SourceFile, patterns: list[re.Pattern[bytes]]) -> None:
        if file in self._watched:
            # What was tried before may call something that is only now known to be a wrapper.
            for value, _ in self.ev.trials.definitions(file):
                if _matches(file, value.definition, patterns):
                    self._tried.pop(value.definition, None)
                    self._fruitless[value.definition] = min(self._fruitless[value.definition], 0)
        self._watched[file] += patterns
        self._read[file] = 0

    def _try_definitions(self) -> None:
        """Trying one definition may add others, to this file or to that of a base class."""
        while unread := [file for file in self._watched if self._read[file] < len(self.ev.trials.definitions(file))]:
            for file in unread:
                definitions = self.ev.trials.definitions(file)[self._read[file] :]
                self._read[file] += len(definitions)
                for value, parent in definitions:
                    if _matches(file, value.definition, self._watched[file]):
                        self._try(value, parent)

    def _try(self, value: Function | Class, parent: Trial | None) -> None:
        definition = value.definition
        if self._fruitless[definition] >= MAX_FRUITLESS or (definition, value.scope) in self._entered:
            return
        tried, identity = self._tried[definition], _identity(value)
        if (
            tried
            and definition in self._wrappers
            and isinstance(value, Function)
            and value.is_closure
            and value.name in VERB_NAMES
        ):
            # An object with every verb for one URL says nothing of which are used. Its callers do.
            return
        if identity in tried or len(tried) >= MAX_VARIANTS:
            return
        tried.add(identity)
        if isinstance(value, Class):
            self.ev.trials.note_instance(self.ev.trials.instance_of(value))
            return
        before, known = len(self.scan.sent), len(self._requests)
        # Stale from the start, so that it neither adds a server's routes nor displaces any.
        self.ev.trials.attempt(value, Trial(definition, parent, superseded=True), MAX_STEPS)
        self._requests |= {(*sent.verbs, one.path) for sent in self.scan.sent[before:] for one in sent.addresses}
        self._fruitless[definition] += -CREDIT if len(self._requests) > known else 1

    def on_project_call(self, call: Call) -> Value | None:
        callee = call.callee
        if not isinstance(callee, Function) or not (call.context.stack or callee.definition in self._wrappers):
            return None
        if callee.name in self._by_name and not callee.definition.body:
            self._call_by_name(call)
            return None
        if not self._is_client_code(callee.scope.module.file) and callee.definition not in self._wrappers:
            return None
        if _is_running(callee, call):
            # A retry, or the token refresh that every request may start.
            return Unknown(call.name)
        if callee.definition in self._wrappers or self._is_sending_closure(callee):
            return self._enter(callee, call)
        # Its own trial shows what it sends.
        return None if _is_given_something(call) else self.ev.later(lambda: enter(self.ev, call), call.name)

    def on_call(self, call: Call) -> Value | None:
        """Runs the callbacks that a wrapper hands to a library, while its arguments are known."""
        if isinstance(call.receiver, Unknown):
            self._call_by_name(call)
        elif (wrapper := self._by_name.get(call.symbol)) and not wrapper.owner and not _is_running(wrapper, call):
            # Plain scripts share their functions without imports.
            return self._enter(wrapper, replace(call, callee=wrapper))
        if call.context.stack and (call.receiver is None or isinstance(call.receiver, Unknown)):
            written_here = [
                one for one in call.held if isinstance(one, Function) and one.definition in call.node.arguments
            ]
            for callback in filter(self._is_sending_closure, written_here):
                self._enter(callback, self.ev.prepare(callback, unknown_arguments(callback.definition), at=call))
        return None

    def _is_sending_closure(self, function: Function) -> bool:
        file = function.scope.module.file
        return function.is_closure and _matches(file, function.definition, self._watched.get(file, []))

    def _enter(self, function: Function, call: Call) -> Value:
        if function.is_closure:
            self._entered.add((function.definition, function.scope))
        return enter(self.ev, call)

    def _call_by_name(self, call: Call) -> None:
        """An injected object, or one known by its interface, is taken for a wrapper that it is called like."""
        wrapper = self._by_name.get(call.name)
        if wrapper is None or _is_running(wrapper, call):
            return
        starts = [parts_of(one)[0] for one in flatten([*call.arguments, *call.keywords.values()][:2])]
        is_given_path = any(isinstance(start, str) and "/" in start for start in starts)
        is_route = call.name in COMMON_NAMES and any(map(unwrap, call.arguments))
        if is_given_path and not is_route:
            enter(self.ev, replace(call, callee=wrapper))

    def _is_client_code(self, file: SourceFile) -> bool:
        return (file in self._watched or bool(file.triggers)) and self._library_triggers.issuperset(file.triggers)

    @cached_property
    def _library_triggers(self) -> set[re.Pattern[bytes] | None]:
        return {one.trigger for one in self.language.frameworks if isinstance(one, ClientLibrary)} | {NOTED}


def _matches(file: SourceFile, definition: ir.FunctionDef | ir.ClassDef, patterns: list[re.Pattern[bytes]]) -> bool:
    return any(pattern.search(file.source, *definition.span) for pattern in patterns)


def _is_running(function: Function, call: Call) -> bool:
    running = [frame.callee for frame in call.context.stack]
    return any(isinstance(one, Function) and one.definition is function.definition for one in running)


def _is_given_something(call: Call) -> bool:
    """Whether an argument may be a path, a client or code that sends."""
    given = [*call.held, *call.held_keywords.values()]
    given += [held for one in given if isinstance(one, Obj) and not one.cls for held in one.fields.values()]
    return any(isinstance(one, Function | Model) or literals(one) for one in given)


def _identity(value: Function | Class) -> Hashable:
    """Two copies of a function send the same requests if they see the same class and the same strings."""
    this = (value.this or value.scope.this) if isinstance(value, Function) else None
    tables = [scope.variables for scope in value.scope.outwards() if scope.parent]
    tables += [this.fields] if isinstance(this, Obj) else []
    texts = frozenset(
        spell(held) for table in tables for held in table.values() if isinstance(held, Const | Text) and literals(held)
    )
    return this.cls if isinstance(this, Obj) else None, texts
