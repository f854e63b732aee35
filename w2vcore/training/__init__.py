"""Sampling, the epoch loop, and the back ends that do its steps."""
