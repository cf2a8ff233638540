"""Runs OWASP Noir. As a program, it prints Noir's routes in the form that the corpus's scorer reads."""

import json
import re
import subprocess
import sys

WITHOUT_SPECS = ["--exclude-techs", "oas2,oas3,postman,insomnia,bruno,http_file,har,nginx"]
NOTATIONS = (
    r"\(\?P?<\w+>(?:[^()]|\([^()]*\))*\)",  # (?P<id>\d+)
    r"<[^<>/]+>",  # <int:id>
    r"\$?\{(?:[^{}]|\{[^{}]*\})*\}",  # {id:\d{2}}
    r"(?<!\w):\w+\??",  # :id
    r"\*\w*",  # *rest
    r"(?<=/)1(?=/|$)",  # its stand-in for the ID of a Rails resource
)
PARAMETER = re.compile("|".join(NOTATIONS))


def command(program, root, *options):
    """It has no network, whatever its settings say."""
    return ["unshare", "-rn", program, "--base-path", root, "--format", "json", "--no-log", *options]


def _path(url):
    """Noir keeps each framework's notation for parameters, which is no error."""
    path = re.sub(r"^https?://[^/]+", "", PARAMETER.sub("{}", url))
    return re.sub(r"[\^$\\]", "", path.partition("?")[0])


if __name__ == "__main__":
    found = json.loads(subprocess.check_output(command(*sys.argv[1:])))["endpoints"]
    routes = [{"method": one["method"], "path": _path(one["url"])} for one in found if one["protocol"] == "http"]
    print(json.dumps({"endpoints": routes}))
