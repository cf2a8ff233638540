"""axios, and objects of unknown origin that are named and called like one of its clients."""

import re

from detectors.clients.library import BASE_OPTIONS, VERB_CALL, VERB_METHODS, Client, ClientLibrary
from detectors.engine.call import Call
from detectors.engine.text import literals
from detectors.engine.values import Symbol, Unknown, Value, field_of, unwrap
from detectors.model import MULTIPART

PACKAGES = ("axios", "redaxios", "window.axios", "Vue.axios")
CERTAIN_NAME = re.compile(r"(?i)_?\$?axios\w*|\$http|http_?client|requests")
LIKELY_NAME = re.compile(r"(?i)_?\$?(\w*http(service|client)?|api(client)?|request|ajax)|\$\w+api")


class Axios(ClientLibrary):
    name = "axios"
    mentions = re.compile(
        rb"xios|\.(?:\$?http(?:Client)?|\$(?:\w{0,20}(?:Http|Api)|api|ajax|request)|apiClient|requests)\s*\."
    )
    trigger = re.compile(VERB_CALL + rb"|xios(?:\.create|\.\$\w+|\.defaults|\.\w+Form)?\s?[<(.]")
    types = {"axios.AxiosInstance", "axios.AxiosStatic", "axios.Axios", "@nestjs/axios.HttpService"}

    def on_call(self, call: Call) -> Value | None:
        if call.symbol in PACKAGES:
            return self.invoke(self.default, "", call)
        owner = call.callee.parent if isinstance(call.callee, Unknown) else None
        if isinstance(owner, Symbol) and owner.path.removesuffix(".default") in PACKAGES:
            return self.invoke(self.default, call.callee.name, call)
        if _looks_like_request(call):
            return self.invoke(Client(self, injected=True), call.callee.name, call)
        return None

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
    if CERTAIN_NAME.fullmatch(owner.name):
        return True
    is_path = any("/" in piece for piece in literals(call.argument(0)))
    return is_path and LIKELY_NAME.fullmatch(owner.name) is not None and not any(map(unwrap, call.arguments))
