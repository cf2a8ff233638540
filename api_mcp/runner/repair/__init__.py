"""Reads a server's own account of what is wrong with a request."""

from api_mcp.runner.repair.complaint import Complaint, FieldPath
from api_mcp.runner.repair.read import read_complaints

__all__ = ["Complaint", "FieldPath", "read_complaints"]
