"""One view of a run, and one module per format that draws it."""
