"""Delimited text: datasets, and tables of results."""
