"""Fails when a source file's line coverage is under the floor. Takes coverage.py's JSON report."""

import json
import sys
from pathlib import Path

FLOOR = 90

files = json.loads(Path(sys.argv[1]).read_bytes())["files"]
covered = {name: file["summary"]["percent_covered"] for name, file in files.items()}
short = [f"{name}: {percent:.0f}%" for name, percent in covered.items() if percent < FLOOR]
if short:
    sys.exit("\n".join([f"Line coverage under {FLOOR}%:", *short]))
print(f"All {len(covered)} source files have at least {FLOOR}% line coverage.")
