"""Marking a derivation: a student's, or those of a manuscript."""
