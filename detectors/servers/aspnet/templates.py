"""Route templates: their tokens, their escapes and API versions."""

import re
from collections.abc import Mapping, Sequence

from detectors.engine.call import Annotation
from detectors.engine.declarations import named
from detectors.engine.reading import chain, flatten, made_by
from detectors.engine.text import plain
from detectors.engine.values import Value

VERSION = re.compile(r"\{\w+:apiVersion\}")
TOKEN = re.compile(r"(?i)\[(controller|action|area)\]|\{(controller|action|area)\b[^{}]*\}")


def with_tokens(template: str, values: Mapping[str, str]) -> str:
    return TOKEN.sub(lambda found: values.get((found[1] or found[2]).lower(), found[0]), template)


def as_path(template: str) -> str:
    """A route with an optional parameter is one endpoint, which has that parameter."""
    unescaped = template.replace("{{", "{").replace("}}", "}").replace("[[", "[").replace("]]", "]")
    return unescaped.replace("?}", "}")


def versions_of(levels: Sequence[list[Annotation]]) -> list[str]:
    """Those that the innermost level which names any serves."""
    for names in (("MapToApiVersion",), ("ApiVersion", "HasApiVersion", "HasDeprecatedApiVersion")):
        for marks in reversed(levels):
            if found := [version for one in named(marks, *names) if (version := _version(one.call.arguments))]:
                return found
    sets = [one.call.argument(0) for marks in levels for one in named(marks, "WithApiVersionSet")]
    steps = [step for value in flatten(sets) for step in chain(value) if step.name == "HasApiVersion"]
    return [version for step in steps if (version := _version(step.arguments))]


def _version(arguments: list[Value]) -> str:
    """`"1.0"`, `1.0`, `1, 0` and `new ApiVersion(1)` are all `1`."""
    if arguments and (made := made_by(arguments[0])):
        return _version(made.arguments)
    return ".".join(str(part) for one in arguments if (part := plain(one)) is not None).removesuffix(".0")


def with_versions(template: str, versions: list[str]) -> list[str]:
    return list(dict.fromkeys(version.join(VERSION.split(template)) for version in versions or ["1"]))
