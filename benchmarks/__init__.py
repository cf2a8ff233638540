"""Measures api-mcp. Run `python -m benchmarks --help` from the repository's root, on Linux."""
