"""A router for each resource. A route parses, calls and returns."""
