"""Signs users in, proves that it worked, and does so again when a login expires."""

from api_mcp.runner.login.logins import KeptLogins, Logins

__all__ = ["KeptLogins", "Logins"]
