"""Trusted: the only maker of theorems, with a file for each theory. No rule searches."""
