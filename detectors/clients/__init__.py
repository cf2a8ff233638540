"""The requests that a project sends: one file per HTTP client library, and what they share."""
