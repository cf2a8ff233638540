"""Per language: lowering to the shared tree, and finding what a file imports."""
