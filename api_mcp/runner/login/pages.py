"""Reads the forms and the CSRF value of an HTML page."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

from api_mcp.runner.cookies import CSRF_NAME


@dataclass
class Form:
    action: str = ""
    hidden: dict[str, str] = field(default_factory=dict)
    text_fields: list[str] = field(default_factory=list)
    password_fields: list[str] = field(default_factory=list)


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.forms: list[Form] = []
        self.csrf = ""
        self.feed(html)

    @property
    def login_form(self) -> Form | None:
        """A sign-up form on the same page asks for more."""
        forms = [form for form in self.forms if len(form.password_fields) == 1]
        return min(forms, key=lambda form: len(form.text_fields), default=None)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        name = attributes.get("name", "")
        if tag == "form":
            self.forms.append(Form(attributes.get("action", "")))
        elif tag == "meta" and name.lower() in ("csrf-token", "_csrf", "csrf_token"):
            self.csrf = attributes.get("content", "")
        elif tag == "input" and name:
            self._add_input(name, attributes.get("type", "text").lower(), attributes.get("value", ""))

    def _add_input(self, name: str, kind: str, value: str) -> None:
        if not self.forms:
            self.forms.append(Form())
        form = self.forms[-1]
        if kind == "password":
            form.password_fields.append(name)
        elif kind in ("text", "email", "tel", "number"):
            form.text_fields.append(name)
        elif kind == "hidden":
            form.hidden[name] = value
            if CSRF_NAME.search(name):
                self.csrf = self.csrf or value
