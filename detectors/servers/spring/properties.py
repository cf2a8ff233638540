"""An application's `application.properties` and `application.yml`."""

import re
from collections.abc import Iterator
from functools import cached_property

from detectors.project import Project

SETTINGS_FILE = re.compile(r"(?:bootstrap|application)(?:-([\w-]+))?\.(?:properties|ya?ml)")
PROPERTY = re.compile(r"(?m)^[ \t]*([\w.\[\]-]+)[ \t]*[=:][ \t]*(.*?)\s*?$")
LAST_WORD = re.compile(r"(?<![\w-])([\w-]+)[\"' \t]*[=:]")
DOCUMENT_BREAK = re.compile(r"(?m)^[#!]?---.*$")
PLACEHOLDER = re.compile(r"\$\{([^{}:]*)(?::((?:[^{}]|\{[^{}]*\})*))?\}")
BUILD_TOKEN = re.compile(r"(?<=[:-] )@[\w.-]+@")
ACTIVE = "spring.profiles.active"
MAX_NESTING = 8
MAX_LENGTH = 4096
MAX_SETTINGS = 20_000


def is_unresolved(text: str) -> bool:
    """Whether it still holds a placeholder or an expression."""
    return "${" in text or "#{" in text


def _relaxed(key: str) -> str:
    """`context-path` and `contextPath` are one key."""
    return re.sub("[-_]", "", key).lower()


def _profiles(setting: str | None) -> list[str]:
    listed = PLACEHOLDER.sub(lambda found: found[2] or "", setting or "default")
    return [profile.strip() for profile in listed.split(",")]


class Properties:
    def __init__(self, project: Project, paths: list[str]) -> None:
        self._project = project
        self._texts = {path: project.text(path) for path in paths}

    def get(self, *keys: str) -> str | None:
        """The first of these that is set. The files are parsed only if they mention it."""
        for key in map(_relaxed, keys):
            if key.rpartition(".")[2] in self._last_words and key in self._values:
                return self._values[key]
        return None

    def expand(self, text: str) -> str:
        """Fills in `${key}` and `${key:default}`. A placeholder with no value stays."""
        for _ in range(MAX_NESTING):
            if "${" not in text:
                break
            text = PLACEHOLDER.sub(self._filled, text)[:MAX_LENGTH]
        return text

    @property
    def active_profiles(self) -> list[str]:
        return _profiles(self.get(ACTIVE))

    def _filled(self, found: re.Match[str]) -> str:
        return next(one for one in (self.get(found[1]), found[2], found[0]) if one is not None)

    @cached_property
    def _last_words(self) -> set[str]:
        return {_relaxed(word) for text in self._texts.values() for word in LAST_WORD.findall(text)}

    @cached_property
    def _values(self) -> dict[str, str]:
        """The defaults, and over them the profiles that those make active."""
        values: dict[str, str] = {}
        profiles: dict[str, dict[str, str]] = {}
        for path in sorted(self._texts, key=lambda path: path.endswith(".properties")):
            name = SETTINGS_FILE.fullmatch(path.rpartition("/")[2])
            for document in self._documents(path):
                profile = name[1] if name else None
                profile = profile or document.get("spring.config.activate.onprofile", document.get("spring.profiles"))
                (profiles.setdefault(profile, {}) if profile else values).update(document)
        for profile in _profiles(values.get(ACTIVE)):
            values |= profiles.get(profile, {})
        return values

    def _documents(self, path: str) -> Iterator[dict[str, str]]:
        for document in DOCUMENT_BREAK.split(self._texts[path]):
            pairs = PROPERTY.findall(document) if path.endswith(".properties") else self._yaml_pairs(path, document)
            yield {_relaxed(key): value for key, value in pairs}

    def _yaml_pairs(self, path: str, document: str) -> list[tuple[str, str]]:
        # Imported here because most scans never need it.
        import yaml

        # Maven and Gradle fill in and unescape these when they build.
        built = BUILD_TOKEN.sub(r'"\g<0>"', document).replace("\\$", "$")
        try:
            return list(_flattened(yaml.load(built, yaml.BaseLoader)))
        except (yaml.YAMLError, RecursionError):
            self._project.skip(path, "not valid YAML, so path prefixes that it sets are missing")
            return []


def _flattened(tree: object) -> Iterator[tuple[str, str]]:
    """With dotted keys, and lists joined by commas, as a properties file has them."""
    pending = [("", tree)]
    # Aliases can make a short file stand for an endless tree.
    for _ in range(MAX_SETTINGS):
        if not pending:
            break
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += [(f"{key}.{name}", held) for name, held in value.items()]
        elif value is not None:
            listed = value if isinstance(value, list) else [value]
            yield key.removeprefix("."), ",".join(one for one in listed if isinstance(one, str))
