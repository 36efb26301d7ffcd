"""Judging other implementations against the derived results."""
