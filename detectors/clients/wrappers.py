"""Follows the project's own request functions out to the code that calls them.

A function whose request depends on its arguments is a wrapper. The functions that name it are tried, which may show
further wrappers, and so on. Files that only use a wrapper are never read otherwise.
"""

import re
from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from detectors.clients.addresses import Address, addresses
from detectors.clients.hosts import site_of
from detectors.clients.library import Client, ClientLibrary, Clients
from detectors.clients.namesakes import Namesakes
from detectors.clients.openness import is_argument, lacks_login_fields, open_parts
from detectors.clients.sent import Requests, Sent
from detectors.clients.server_code import ServerCode
from detectors.clients.usages import Usages
from detectors.clients.watching import Watching
from detectors.engine import ir
from detectors.engine.call import Call
from detectors.engine.functions import enter, unknown_arguments
from detectors.engine.reading import class_of
from detectors.engine.speculation import NOTED
from detectors.engine.text import literals
from detectors.engine.values import Function, Model, Obj, Unknown, Value
from detectors.framework import Framework, Scan
from detectors.languages.base import Language
from detectors.project import SourceFile

FOREIGN_URL = re.compile(r"(?!api|request|full|relative|endpoint|base|final)\w+(Url|URL|Uri)")
"""Such as `imageUrl`: an address that came from data, not from a caller's code."""
MAX_ROUNDS = 8


class Wrappers(Framework):
    def __init__(self, scan: Scan, language: Language) -> None:
        super().__init__(scan, language)
        self._wrappers: set[ir.Node] = set()
        self._usages = Usages(language, lambda file: not self._server_code.holds(file))
        self._watching = Watching(scan, self._wrappers)
        self._namesakes = Namesakes()

    def finish(self) -> None:
        sent_seen = clients_seen = 0
        for _ in range(MAX_ROUNDS):
            new_sent, new_clients = self.scan.shared(Requests)[sent_seen:], self.scan.shared(Clients)[clients_seen:]
            sent_seen, clients_seen = len(self.scan.shared(Requests)), len(self.scan.shared(Clients))
            for client in new_clients:
                self._follow_client(client)
            for sent in new_sent:
                if self._is_followed(sent.call.scope.module.file, sent.addresses):
                    self._follow_request(sent)
            for file, patterns in self._usages.take().items():
                self._watching.watch(file, patterns)
            self._watching.try_definitions()

    def _is_followed(self, file: SourceFile, targets: list[Address]) -> bool:
        """In a project that has a server, its own outgoing calls are not worth the time."""
        is_abroad = self._server_code.exists and targets and all(site_of(address.origin) for address in targets)
        return self.ev.languages[file.language] is self.language and not is_abroad and not self._server_code.holds(file)

    @cached_property
    def _server_code(self) -> ServerCode:
        return ServerCode(self.scan)

    def _follow_client(self, client: Client) -> None:
        file = self.scan.project.files.get(client.place.file) if client.place else None
        if file and self._is_followed(file, addresses(client.base)):
            self._usages.of_client(client, file)

    def _follow_request(self, sent: Sent) -> None:
        """What a request leaves open comes from the callers, or else from what made its object or its closure."""
        for call in (*sent.frames, sent.call):
            file = call.scope.module.file
            if file not in self._watching:
                self._watching.watch(file, [trigger for trigger in file.triggers if trigger in self._library_triggers])
        root = sent.root
        if root is None:
            return
        self._watching.note_tried(root)
        if isinstance(sent.url, Unknown) and not sent.url.call and FOREIGN_URL.fullmatch(sent.url.name):
            return
        parts = open_parts(sent)
        if any(is_argument(part, sent) for part in (*parts, *sent.endings)) or lacks_login_fields(sent):
            # Those on the way must run too, whether or not their result is used.
            on_the_way = [frame.callee for frame in sent.frames if isinstance(frame.callee, Function)]
            self._wrappers.update(function.definition for function in (root, *on_the_way))
            self._namesakes.add(root)
            self._usages.of_function(root)
        if not all(is_argument(part, sent) for part in parts):
            self._follow_makers(root, sent)

    def _follow_makers(self, root: Function, sent: Sent) -> None:
        this = root.this or root.scope.this
        if isinstance(this, Obj) and this.cls:
            # A builder's `send()` must run even where its result is not used.
            self._wrappers.add(root.definition)
            self._usages.of_maker(this.cls.name)
        speculation = sent.call.context.speculation
        while speculation and (speculation := speculation.parent):
            if isinstance(speculation.definition, ir.FunctionDef):
                self._wrappers.add(speculation.definition)
                self._usages.of_maker(speculation.definition.name or _variable_holding(speculation.definition, root))

    def on_project_call(self, call: Call) -> Value | None:
        callee = call.callee
        if not isinstance(callee, Function):
            return None
        is_wrapper = callee.definition in self._wrappers
        if not is_wrapper and not call.context.stack:
            return None
        if not callee.definition.body:
            # A method of an interface.
            return self._call_namesake(call)
        if not is_wrapper and not self._is_client_code(callee.scope.module.file):
            return None
        if _is_running(callee, call):
            # A retry, or the token refresh that every request may start.
            return Unknown(call.name)
        if is_wrapper or self._is_sending_closure(callee):
            return self._enter(callee, call)
        # Its own speculative run shows what it sends.
        return None if _is_given_something(call) else self.ev.later(lambda: enter(self.ev, call), call.name)

    def on_call(self, call: Call) -> Value | None:
        # An object of the project that lacks the method has it from a mixin, or is known only by its interface.
        is_untraced = isinstance(call.receiver, Unknown) or class_of(call.receiver) is not None or _is_on_this(call)
        if is_untraced and not self._is_library_call(call):
            self._call_namesake(call)
        elif (wrapper := self._namesakes.global_function(call)) and not _is_running(wrapper, call):
            return self._enter(wrapper, replace(call, callee=wrapper))
        if call.context.stack and (call.receiver is None or is_untraced):
            self._run_callbacks(call)
        return None

    def on_assignment(self, owner: Unknown, name: str, value: Value) -> None:
        """A function that is hung on a library's object, as in `$.put = function...`, goes by that name."""
        if isinstance(value, Function) and not value.name:
            value.name = name

    def _is_library_call(self, call: Call) -> bool:
        """Whether a library has just taken it for its own, and not by a guess: `axios.get` is no `AxiosService.get`."""
        taken = takewhile(lambda sent: sent.call is call, reversed(self.scan.shared(Requests)))
        return any(sent.client and not sent.client.is_injected and not sent.is_described for sent in taken)

    def _run_callbacks(self, call: Call) -> None:
        """Those that a wrapper hands to a library, while its arguments are known."""
        written = [*call.node.arguments, *(value for _, value in call.node.keywords)]
        for given in (*call.held, *call.held_keywords.values()):
            if isinstance(given, Function) and given.definition in written and self._is_sending_closure(given):
                self._enter(given, self.ev.prepare(given, unknown_arguments(given.definition), at=call))

    def _is_sending_closure(self, function: Function) -> bool:
        return function.is_closure and self._watching.may_send(function)

    def _enter(self, function: Function, call: Call) -> Value:
        if function.is_closure:
            self._watching.note_entered(function)
        return enter(self.ev, call)

    def _call_namesake(self, call: Call) -> Value | None:
        may_be_route = call.scope.module.file.language == "javascript" and not _is_on_this(call)
        wrapper = self._namesakes.method(call, may_be_route=may_be_route)
        return enter(self.ev, replace(call, callee=wrapper)) if wrapper and not _is_running(wrapper, call) else None

    def _is_client_code(self, file: SourceFile) -> bool:
        return (file in self._watching or bool(file.triggers)) and self._library_triggers.issuperset(file.triggers)

    @cached_property
    def _library_triggers(self) -> set[re.Pattern[bytes] | None]:
        return {one.trigger for one in self.language.frameworks if isinstance(one, ClientLibrary)} | {NOTED}


def _variable_holding(definition: ir.FunctionDef, inner: Function) -> str:
    """The name of an arrow function, as one that was made inside it sees it."""
    variables = (variable for scope in inner.scope.outwards() for variable in scope.variables.items())
    return next((name for name, held in variables if isinstance(held, Function) and held.definition is definition), "")


def _is_on_this(call: Call) -> bool:
    return isinstance(call.node.callee, ir.Member) and isinstance(call.node.callee.owner, ir.This)


def _is_running(function: Function, call: Call) -> bool:
    running = [frame.callee for frame in call.context.stack]
    return any(isinstance(one, Function) and one.definition is function.definition for one in running)


def _is_given_something(call: Call) -> bool:
    """Whether an argument may be a path, a client or code that sends."""
    given = [*call.held, *call.held_keywords.values()]
    given += [held for one in given if isinstance(one, Obj) and not one.cls for held in one.fields.values()]
    return any(isinstance(one, Function | Model) or literals(one) for one in given)
