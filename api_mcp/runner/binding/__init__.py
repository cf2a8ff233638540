"""Turns an endpoint and its path values into a request that ought to be served."""
