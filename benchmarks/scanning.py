"""The scanner's accuracy on the corpus, and its speed beside tree-sitter alone."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from statistics import mean

from tree_sitter import Parser

from benchmarks.measuring import API_MCP, cost_of, print_table
from detectors.languages.base import grammar

LARGEST = 5
COPIES = 10
GRAMMARS = {
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), ("tree_sitter_javascript",)),
    ".ts": ("tree_sitter_typescript", "language_typescript"),
    ".tsx": ("tree_sitter_typescript", "language_tsx"),
    ".php": ("tree_sitter_php", "language_php"),
    **{
        suffix: (f"tree_sitter_{name}",)
        for suffix, name in {
            ".py": "python", ".java": "java", ".kt": "kotlin", ".go": "go", ".rb": "ruby", ".cs": "c_sharp",
            ".dart": "dart", ".swift": "swift",
        }.items()
    },
}  # fmt: skip


def corpus(shared, work, clones):
    sources = work / "corpus"
    scanner = shlex.join([*API_MCP, "scan"]) + " {root} --json --out {out}"
    command = [sys.executable, shared / "corpus" / "score.py", sources, "--json", "--scanner", scanner]
    scores = json.loads(subprocess.check_output([*command, *(["--clones", clones] if clones else [])]))
    columns = ("name", "stack", "routes", "precision", "recall", "f1")
    for kind in ("server", "client"):
        own = [score for score in scores if score["kind"] == kind]
        rows = [[score[column] for column in columns] for score in own]
        rows.append((f"**mean of {len(own)}**", "", "", "", "", f"**{mean(score['f1'] for score in own):.3f}**"))
        print_table((kind.capitalize(), "Stack", "Routes", "Precision", "Recall", "F1"), rows)

    roots = {score["name"]: _root(shared, sources, score["name"]) for score in scores}
    sizes = {name: sum(path.stat().st_size for path in _source_files(root)) for name, root in roots.items()}
    largest = sorted(sizes, key=sizes.get, reverse=True)[:LARGEST]
    costs = {name: _scan(roots[name], work, repeats=5) for name in largest}
    rows = []
    for name, cost in costs.items():
        parsing = min(_parse_seconds(roots[name]) for _ in range(3))
        rows.append((name, sizes[name] / 1e6, cost.seconds, parsing, cost.seconds / parsing, round(cost.megabytes)))
    print_table(("Project", "MB of source", "`scan`, s", "Parsing alone, s", "Ratio", "Peak MB"), rows)

    shutil.rmtree(work / "copies", ignore_errors=True)
    for copy in range(COPIES):
        shutil.copytree(roots[largest[0]], work / "copies" / f"copy{copy}", symlinks=True)
    growth = _scan(work / "copies", work, repeats=2).seconds / costs[largest[0]].seconds
    print(f"\n{COPIES} copies of {largest[0]} take {growth:.1f} times as long as one.")
    shutil.rmtree(work / "copies")


def _root(shared, sources, name):
    header = (shared / "corpus" / f"{name}.txt").read_text(encoding="utf-8")
    return sources / name / re.search(r"^# root: *(.*)$", header, re.MULTILINE)[1]


def _source_files(root):
    return [path for path in root.rglob("*") if path.suffix in GRAMMARS and path.is_file()]


def _scan(root, work, repeats):
    return cost_of([*API_MCP, "scan", root, "--json", "--out", work / "scan"], repeats=repeats)


def _parse_seconds(root):
    """Reading the files and loading the grammars are not counted."""
    parsers = {suffix: Parser(grammar(*name)) for suffix, name in GRAMMARS.items()}
    files = [(parsers[path.suffix], path.read_bytes()) for path in _source_files(root)]
    started = time.perf_counter()
    for parser, content in files:
        parser.parse(content)
    return time.perf_counter() - started
