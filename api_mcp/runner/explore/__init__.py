"""Reaches each endpoint with a valid request, and then runs the plan's cases from the requests that worked."""
