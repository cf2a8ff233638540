"""A small helpdesk API with planted faults, which the README lists."""
