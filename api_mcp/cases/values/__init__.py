"""Seeded values that satisfy a schema."""

from api_mcp.cases.values.generator import Values

__all__ = ["Values"]
