"""The MCP door: arguments in, one workflow called, a short result out."""
