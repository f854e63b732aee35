"""Queries on trained vectors."""
