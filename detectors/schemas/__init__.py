"""From types and validation libraries to JSON Schema."""
