"""Which MCP server to talk to, and how to name it without its secrets."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from os import PathLike
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from api_mcp.config import VARIABLE, expand
from api_mcp.errors import InputError
from api_mcp.redaction import Redactor, is_secret_name
from api_mcp.runner.curl import variable
from api_mcp.runner.portable import placeholder
from api_mcp.trust import parse_url


@dataclass(frozen=True, kw_only=True)
class McpServer:
    """Either a `command` that serves stdio, or the `url` of a server that `start` may start."""

    command: Sequence[str | PathLike[str]] = ()
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str | PathLike[str] = ""
    start: str = ""
    ready_url: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.command, str):
            raise InputError("The command is one string.", 'Give its words as a list, as in ["node", "server.js"].')
        if bool(self.command) == bool(self.url):
            raise InputError(
                "An MCP server is named by a command or by a URL, and by only one of them.",
                "End the line with `-- COMMAND ARGS...`, or give --url http://127.0.0.1:8000/mcp.",
            )
        if self.command and (self.headers or self.start):
            raise InputError("A stdio server takes no --header or --start.", "Give it --env, or use --url.")
        if not self.start and (self.ready_url or (self.url and self.env)):
            raise InputError(
                "With --url, --env and --ready-url need --start.", "Add --start COMMAND, or leave them out."
            )

    @property
    def words(self) -> list[str]:
        return [str(word) for word in self.command]

    @property
    def label(self) -> str:
        """May hold secrets."""
        return self.url or shlex.join(self.words)

    def resolved(self) -> "McpServer":
        """With each `${VARIABLE}` filled in."""
        server = replace(
            self,
            command=[_expand_whole(word, "The command") for word in self.words],
            url=_expand_whole(self.url, "The URL"),
            start=_expand_whole(self.start, "The start command"),
            headers=expand(dict(self.headers), "A header"),
            env=expand(dict(self.env), "The server's environment"),
        )
        if server.url:
            parse_url(server.url)
        for name, value in server.headers.items():
            if not (value.isascii() and value.isprintable()) or value != value.strip():
                raise InputError(f"The header {name} holds a character that HTTP does not allow.", "Correct its value.")
        return server

    def redactor(self) -> Redactor:
        """Of a resolved server."""
        redactor = Redactor()
        redactor.add_headers(self.headers)
        redactor.add(*self.env.values(), *_named_secrets(self.words), *_named_secrets(self.start.split()))
        redactor.add(*(value for name, value in parse_qsl(urlsplit(self.url).query) if _names_secret(name)))
        return redactor

    def portable(self) -> dict[str, Any]:
        """The arguments that make this server again, with an environment variable in place of each secret."""
        redactor = self.resolved().redactor()

        def hidden(text: str, *name: str) -> str:
            return text if redactor.scrub(text) == text else f"${{{variable(*name)}}}"

        portable = replace(
            self,
            command=[hidden(word, "argument", str(number)) for number, word in enumerate(self.words)],
            url=hidden(self.url, "url"),
            start=hidden(self.start, "start"),
            cwd=str(self.cwd),
            headers={name: placeholder(value, variable(name)) for name, value in self.headers.items()},
            env={name: placeholder(value, name) for name, value in self.env.items()},
        )
        return {name: value for name, value in asdict(portable).items() if value}

    def flags(self) -> list[str]:
        """The end of an `api-mcp mcp` command line for this server, without its secrets."""
        portable = McpServer(**self.portable())
        flags = {"--url": portable.url, "--start": portable.start, "--ready-url": portable.ready_url}
        pairs = [(flag, value) for flag, value in flags.items() if value]
        pairs += [("--header", f"{name}: {value}") for name, value in portable.headers.items()]
        pairs += [("--env", f"{name}={value}") for name, value in portable.env.items()]
        return [*(word for pair in pairs for word in pair), *(["--", *portable.words] if portable.command else [])]


def _expand_whole(word: str, source: str) -> str:
    """A `${NAME}` inside a longer word is left for the shell or the program."""
    return str(expand(word, source)) if VARIABLE.fullmatch(word) else word


def _names_secret(name: str) -> bool:
    return is_secret_name(name) or name.lstrip("-").lower() == "key"


def _named_secrets(words: list[str]) -> Iterator[str]:
    """The values in `--token VALUE`, `--token=VALUE` and `TOKEN=VALUE`."""
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if _names_secret(name) and (equals or name.startswith("-")):
            yield (value if equals else following).strip("'\"")
