"""Registers the server with the MCP hosts that people use."""
