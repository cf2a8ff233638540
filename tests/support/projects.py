"""Tiny projects, written on the spot."""

import json


def write_files(folder, files):
    """Each is given as bytes, as text, or as a value to save as JSON."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def write_project(folder, *routes, config=None):
    """An Express app with routes such as `GET /notes/:id`."""
    lines = ["const express = require('express');", "const app = express();"]
    for route in routes:
        method, path = route.split()
        lines.append(f"app.{method.lower()}('{path}', (req, res) => res.json({{}}));")
    folder.mkdir(exist_ok=True)
    (folder / "server.js").write_text("\n".join(lines), encoding="utf-8")
    if config is not None:
        (folder / "api-mcp.config.json").write_text(json.dumps(config), encoding="utf-8")
    return folder
