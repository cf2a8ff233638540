"""Keeps a dump of the server's environment out of reports: any variable may be a secret, whatever its name."""

import re

LEFT_OUT = "[left out: it holds the server's environment]"

# As JSON, as JSON inside a JSON string, as a Python or JavaScript object, or as NAME=VALUE.
_NAME = re.compile(r"(?:\b|(?<=\\n))([A-Z]\w{1,60})\\{0,3}[\"']?\s?[:=]")
_USUAL_NAMES = {"Path", "HOME", "USER", "SHELL", "PWD", "LANG", "TERM", "LOGNAME", "USERPROFILE", "TEMP"}


def without_environment(text: str) -> str:
    if not any(name in text for name in ("PATH", *_USUAL_NAMES)):  # much quicker than the search
        return text
    names = set(_NAME.findall(text))
    return LEFT_OUT if "PATH" in names or len(names & _USUAL_NAMES) > 1 else text
