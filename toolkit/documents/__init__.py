"""A Document, and the formats that it is written in. Nothing here knows a feature."""

SCHEMA_VERSION = 1
"""Of every JSON object that a command prints. Keys may be added without raising it."""
