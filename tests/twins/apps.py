"""Copies of the apps in this folder, with any of their faults planted, served on loopback."""

import importlib
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.cli import run_cli
from tests.support.servers import serve_asgi

TWINS = Path(__file__).parent
LOGINS = {"admin": "ada", "manager": "max", "customer": "cleo", "customer 2": "carl"}


def plant(app, folder, faults):
    shutil.copytree(TWINS / app, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    for fault in faults:
        file = folder / fault.file
        source = file.read_text(encoding="utf-8")
        assert source.count(fault.sound) == 1, fault.name
        file.write_text(source.replace(fault.sound, fault.faulty), encoding="utf-8")
    return folder


@contextmanager
def serve_desk(project):
    sys.path.insert(0, str(project))
    # An edit that keeps a file's size within one second would be hidden by cached bytecode.
    shutil.rmtree(project / "desk" / "__pycache__", ignore_errors=True)
    try:
        app = importlib.import_module("desk.main").app
    finally:
        sys.path.remove(str(project))
        for name in [name for name in sys.modules if name.partition(".")[0] == "desk"]:
            del sys.modules[name]
    with serve_asgi(app) as url:
        yield url


@contextmanager
def serve_shop(project):
    """Node finds Express in a `node_modules` of any folder above the project."""
    with subprocess.Popen(["node", "server.js"], cwd=project, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def role_flags():
    flags = [f"--role={role.split()[0]}={name}@example.test:{name}-Pass-1357" for role, name in LOGINS.items()]
    return [*flags, "--formats=md", "--json"]


def audit(project, url, *flags, command="audit"):
    return run_cli(command, project, "--base-url", url, *role_flags(), *flags)
