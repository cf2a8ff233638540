"""Node projects for tests. They run from a copy, so that nothing is installed into the checkout."""

import os
import shutil
import subprocess

import pytest


def installed_copy(project, folder):
    """Copies a folder that has a package.json, and installs its dependencies there."""
    npm = shutil.which("npm")
    if not npm:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Node.js and npm")
    shutil.copytree(project, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))
    quiet = ["--no-audit", "--no-fund", "--no-package-lock", "--loglevel=error"]
    subprocess.run([npm, "install", "--prefer-offline", "--ignore-scripts", *quiet], cwd=folder, check=True)
    return folder
