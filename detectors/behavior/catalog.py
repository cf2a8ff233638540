"""Finds a project's methods by name, for calls through an interface or on something of unknown type."""

import re
from collections import defaultdict
from collections.abc import Iterator

from detectors.engine.declarations import classes_in
from detectors.engine.evaluator import Evaluator
from detectors.engine.values import Class, Function, Obj
from detectors.project import SourceFile

MAX_FILES = 12
"""A name that more files declare says nothing about which of them is meant."""
_WITH_RESULT_TYPE = rb"\n[ \t]+(?:public|internal|protected) [^\n(=]*?(\w+)(?:<[^\n(]*>)?\("
_DECLARATIONS = {
    "python": rb" def (\w+)",
    "ruby": rb"def (?:self\.)?(\w+[?!]?)",
    "php": rb"function (\w+)",
    "go": rb"\nfunc \([^)]*\) (\w+)",
    "kotlin": rb"fun (?:<[^>]*> )?(?:[\w<>?]+\.)?(\w+)",
    "java": _WITH_RESULT_TYPE,
    "csharp": _WITH_RESULT_TYPE,
    "javascript": rb"\n(?: {2,4}|\t|(?:module\.)?exports\.)(?:(?:public|static|async|get) )*"
    rb"(?!if|for|switch|while)(\w+)"
    rb"(?:\([^\n;]*[({]\r?\n|\([\w, ]*\) \{|(?::| =) (?:async )?(?:function|\([^\n)]*\) =>))",
}

_GETTERS = {
    "python": rb"property\r?\n\s+def (\w+)[^\n]*\n((?: {8}[^\n]*\n|\r?\n)+)",
    "javascript": rb" get (\w+)\(\)[^{\n]*\{([^}]*)",
}
_MAY_WRITE = re.compile(rb"\.(?:delete|destroy|save|update|create|remove|pop|shift|splice)\w*\(")


class Catalog:
    def __init__(self, ev: Evaluator) -> None:
        self._ev = ev
        self._indexes: dict[str, dict[str, list[SourceFile]]] = {}
        self._getters: dict[str, set[str]] = {}
        self._methods: dict[tuple[SourceFile, str], list[Function]] = {}

    def writing_getters(self, language: str) -> set[str]:
        if language not in self._getters:
            pattern = re.compile(_GETTERS.get(language, rb"\0()()"))
            found = [one for file in self._ev.languages[language].files for one in pattern.findall(file.source)]
            self._getters[language] = {name.decode() for name, text in found if _MAY_WRITE.search(text)}
        return self._getters[language]

    def declares(self, name: str, near: SourceFile) -> bool:
        return bool(self._files_declaring(name, near))

    def _files_declaring(self, name: str, near: SourceFile) -> list[SourceFile]:
        if near.language not in self._indexes:
            index = self._indexes[near.language] = defaultdict(list)
            pattern = re.compile(_DECLARATIONS.get(near.language, rb"\0(.)"))
            for file in self._ev.languages[near.language].files:
                for found in set(pattern.findall(file.source)):
                    index[found.decode()].append(file)
        return self._indexes[near.language].get(name, [])

    def methods(self, name: str, near: SourceFile, mentioning: str = "") -> list[Function]:
        """Of any class or object, in the files that hold the word `mentioning`."""
        files = [file for file in self._files_declaring(name, near) if mentioning.encode() in file.source]
        if not mentioning and near.language != "go":
            app_of = self._ev.project.app_of
            files = [file for file in files if app_of(file.path) == app_of(near.path)]
        for file in files if len(files) <= MAX_FILES else ():
            if (file, name) not in self._methods:
                self._methods[file, name] = list({one.definition: one for one in self._find(file, name)}.values())
        return [method for file in files for method in self._methods[file, name]] if len(files) <= MAX_FILES else []

    def _find(self, file: SourceFile, name: str) -> Iterator[Function]:
        module = self._ev.load(file)
        exported = module.language.exported(module, "default") if file.language == "javascript" else None
        for cls in (*classes_in(self._ev, module), *([exported] if isinstance(exported, Class) else [])):
            own = [one for one in cls.definition.methods if one.name == name]
            yield from (Function(method, cls.scope, cls, cls, name=name) for method in own)
        for key, held in list(module.scope.variables.items()):
            if isinstance(held, Function) and key.rpartition(".")[2] == name:
                yield held
            elif file.language == "javascript" and key != "module":
                holder = module.language.exported(module, "default") if key == "exports" else held
                if isinstance(holder, Obj) and isinstance(found := self._ev.find(holder, name), Function):
                    yield found
