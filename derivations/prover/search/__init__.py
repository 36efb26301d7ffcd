"""Untrusted: finding which rules of the kernel prove a claim."""
