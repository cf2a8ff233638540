"""Keeps credentials out of everything that is saved or shown."""

from api_mcp.redaction.redactor import Redactor
from api_mcp.redaction.shapes import MASK, is_secret_name, secret_kind

__all__ = ["MASK", "Redactor", "is_secret_name", "secret_kind"]
