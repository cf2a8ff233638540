"""What URLs and bodies pass through in a browser: `URL`, `URLSearchParams` and `FormData`."""

from detectors.engine.builtins import join_paths, merge
from detectors.engine.call import Call
from detectors.engine.reading import field_of
from detectors.engine.text import string, with_query
from detectors.engine.values import Model, Obj, Text, Unknown, Value
from detectors.framework import Framework


class FormFields(Model):
    live = False

    def __init__(self, initial: Value | None = None, *, is_multipart: bool = False) -> None:
        self.entries = Obj()
        self.is_multipart = is_multipart
        self.name = "queryString"
        merge([self.entries, initial or Obj()])

    def invoke(self, method: str, call: Call) -> Value | None:
        if method in ("append", "set") and (name := string(call.argument(0))):
            self.entries.fields[name] = call.argument(1) or Unknown(name)
        return self if method in ("append", "set", "toString") else None


class Url(Model):
    live = False

    def __init__(self, location: Value) -> None:
        self._location = location
        self._query = FormFields()

    @property
    def text(self) -> Value:
        return with_query(self._location, self._query.entries)

    def member(self, name: str) -> Value | None:
        return {"searchParams": self._query, "href": self.text}.get(name)

    def assign(self, name: str, value: Value) -> None:
        if name == "pathname":
            self._location = join_paths([Unknown("origin"), value])

    def invoke(self, method: str, call: Call) -> Value | None:
        return self.text if method == "toString" else None


class Browser(Framework):
    def on_call(self, call: Call) -> Value | None:
        if call.symbol == "encodeURIComponent" and isinstance(text := call.argument(0), Text):
            # However it was put together, it is one segment.
            return next(part for part in text.parts if isinstance(part, Value))
        first = call.argument(0) if call.name in ("URL", "URLSearchParams", "HttpParams") else None
        if call.symbol in ("URL", "url.URL") and first:
            base = call.argument(1)
            return Url(join_paths([base, first]) if base and "://" not in (string(first) or "") else first)
        if call.symbol in ("URLSearchParams", "@angular/common/http.HttpParams"):
            return FormFields(field_of(first, "fromObject") or first)
        return FormFields(is_multipart=True) if call.symbol in ("FormData", "form-data") else None
