"""Presenting results and reports: text, JSON, HTML and JUnit XML."""

SCHEMA_VERSION = 1
"""Of every JSON object that a command prints. Keys may be added without raising it."""
