"""MCP servers as audit targets. A tool is an endpoint whose method is `TOOL` and whose body is its arguments."""
