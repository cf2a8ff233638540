"""Audits an HTTP API from its source code and one login per role."""

__version__ = "0.1.0"
