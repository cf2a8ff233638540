"""axios, and objects of unknown origin that are named and called like one of its clients."""

import re

from detectors.clients.library import BASE_OPTIONS, VERB_CALL, VERB_METHODS, Client, ClientLibrary, Clients
from detectors.engine import ir
from detectors.engine.call import Call, SourceLocation
from detectors.engine.reading import field_of, unwrap
from detectors.engine.scope import Module
from detectors.engine.text import literals
from detectors.engine.values import Symbol, Unknown, Value
from detectors.model import MULTIPART

PACKAGES = ("axios", "redaxios", "window.axios", "Vue.axios")
CERTAIN_NAME = re.compile(r"(?i)_?\$?axios\w*|\$http|http_?client|requests")
LIKELY_NAME = re.compile(r"(?i)_?\$?(\w*http(service|client)?|api(client)?|request|ajax)|\$\w+api")
VERB_WITH_PATH = rb"""\s{0,40}\.(?:get|post|put|patch|delete)(?:<[^()]{0,200}>)?\(\s{0,40}["'`]\.?/"""


class Axios(ClientLibrary):
    name = "axios"
    mentions = re.compile(
        rb"xios|\.(?:\$?http(?:Client)?|\$(?:\w{0,20}(?:Http|Api)|api|ajax|request)|apiClient|requests)\s*[.(]|"
        + b"|".join(name + VERB_WITH_PATH for name in (b"api", b"http", b"Client", b"request"))
    )
    trigger = re.compile(
        VERB_CALL + rb"|xios(?:\.create|\.\$\w+|\.defaults|\.\w+Form)?\s?[<(.]|\$http\(|\.interceptors\.|\.defaults\."
    )
    types = {"axios.AxiosInstance", "axios.AxiosStatic", "axios.Axios", "@nestjs/axios.HttpService"}

    def on_call(self, call: Call) -> Value | None:
        if call.symbol in PACKAGES:
            return self.invoke(self.default, "", call)
        owner = call.callee.parent if isinstance(call.callee, Unknown) else None
        if isinstance(owner, Symbol) and owner.path.removesuffix(".default") in PACKAGES:
            return self.invoke(self.default, call.callee.name, call)
        if call.name == "$http" and call.held:
            return self.invoke(Client(self, injected=True), "", call)
        if _looks_like_request(call):
            return self.invoke(Client(self, injected=True), call.callee.name, call)
        return None

    def on_module(self, module: Module) -> None:
        """A file may set axios itself up, and export it under another name."""
        exported = self.language.exported(module, "default")
        if isinstance(exported, Symbol) and exported.path in PACKAGES:
            self.scan.shared(Clients).append(Client(self, place=SourceLocation(module.file.path, 1)))

    def invoke(self, client: Client, method: str, call: Call) -> Value | None:
        if method == "create":
            return self.create(call, field_of(call.argument(0), *BASE_OPTIONS))
        if method in ("", "request"):
            self.send_request(client, call)
        elif method in ("postForm", "putForm", "patchForm"):
            self.send_verb(client, method.removesuffix("Form"), call).media_type = MULTIPART
        return super().invoke(client, method.removeprefix("$"), call)

    def on_assignment(self, owner: Unknown, name: str, value: Value) -> None:
        if owner.name == "defaults" and owner.parent and CERTAIN_NAME.fullmatch(owner.parent.name):
            self.default.assign(name, value)


def _looks_like_request(call: Call) -> bool:
    """A router may have the same name and path, but is also given a handler."""
    owner = call.callee.parent if isinstance(call.callee, Unknown) else None
    if not isinstance(owner, Unknown) or call.callee.name.removeprefix("$") not in VERB_METHODS:
        return False
    # The result of `useApi()` goes by that function's name, so the variable's counts too.
    names = {owner.name, ir.last_name(call.node.callee.owner) if isinstance(call.node.callee, ir.Member) else ""}
    if any(map(CERTAIN_NAME.fullmatch, names)):
        return True
    # What Vue's components reach with a `$` is a plugin, and no map or cache.
    is_path = any("/" in piece or owner.name.startswith("$") for piece in literals(call.argument(0)))
    return is_path and any(map(LIKELY_NAME.fullmatch, names)) and not any(map(unwrap, call.arguments))
