"""Vue's Options API, in which `this` holds a component's data, computed values and methods, and those of its mixins."""

import re
from dataclasses import replace

from detectors.clients.frontend import holds_path
from detectors.engine.reading import field_of, flatten
from detectors.engine.scope import Module
from detectors.engine.speculation import NOTED
from detectors.engine.values import Function, Obj, Unknown, Value
from detectors.framework import Framework
from detectors.project import SourceFile
from detectors.searching import occurs

HOLDS_PATH = re.compile(
    rb"""[uU]r[il]\w{0,9}(?:: | = |\(\) ?\{\s{1,40}return )[^\n]{0,80}/|[uU]rls?: \{|[pP]ath: ["'`]/?api"""
)
MAX_MIXIN_DEPTH = 3


class VueComponents(Framework):
    markers = (b"methods:",)
    trigger = NOTED

    def wants(self, file: SourceFile) -> bool:
        return file.path.endswith(".vue") and b"this." in file.source and occurs(HOLDS_PATH, file.source)

    def on_module(self, module: Module) -> None:
        exported = self.language.exported(module, "default")
        component = _options(exported.force()) if exported else None
        if component:
            module.scope.this = this = Obj(open=True)
            self._add_members(this, component, MAX_MIXIN_DEPTH)

    def _add_members(self, this: Obj, component: Obj, depth: int) -> None:
        for mixin in flatten([component.get("mixins"), component.get("extends")]) if depth else ():
            if isinstance(mixin, Obj):
                self._add_members(this, mixin, depth - 1)
                self._lend(this, mixin)
        if isinstance(methods := component.get("methods"), Obj):
            this.fields.update(methods.fields)
        data = component.get("data")
        state = self.ev.call(data, []) if isinstance(data, Function) else data
        # The rest is only what the page starts with.
        this.fields.update({name: value for name, value in _entries(state) if _has_path(value)})
        for name, getter in _entries(component.get("computed")):
            if isinstance(getter, Function):
                this.fields[name] = self._computed(getter)

    def _lend(self, this: Obj, mixin: Obj) -> None:
        """A mixin's methods send what this component's data says, so each component gets copies of its own."""
        for name, method in _entries(mixin.get("methods")):
            if isinstance(method, Function) and this.fields[name] is method:
                this.fields[name] = copy = replace(method, this=this)
                self.ev.speculator.note_definition(copy)

    def _computed(self, getter: Function) -> Value:
        return self.ev.later(lambda: self.ev.call(getter, []), getter.name, detached=True)


def _options(exported: Value) -> Obj | None:
    """They may be given to `defineComponent` or `Vue.extend`."""
    given = exported.call.argument(0) if isinstance(exported, Unknown) and exported.call else exported
    return given if isinstance(given, Obj) and field_of(given, "data", "computed", "methods") else None


def _entries(value: Value | None) -> list[tuple[str, Value]]:
    return value.entries() if isinstance(value, Obj) else []


def _has_path(value: Value) -> bool:
    """Itself, or in a table such as `url: {list: "/notes"}`."""
    return any(map(holds_path, [value, *dict(_entries(value)).values()]))
