"""A module for each kind of job, named after it. Its `run(work)` has a process of its own."""
