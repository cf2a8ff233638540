"""Finds, loads, merges and builds OpenAPI documents."""
