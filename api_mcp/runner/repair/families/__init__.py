"""One reader for each shape that a validation error takes. Each gives nothing for an object of another shape."""
