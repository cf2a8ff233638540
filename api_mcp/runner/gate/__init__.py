"""Decides what may be sent."""

from api_mcp.runner.gate.gate import Gate, Refusal
from api_mcp.runner.gate.ownership import OwnObjects

__all__ = ["Gate", "OwnObjects", "Refusal"]
