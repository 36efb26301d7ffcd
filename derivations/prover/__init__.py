"""The prover.

A verdict rests on `claim`, `reading`, everything in `kernel`, and `refutation.refuter`.
`search` and `refutation.sampling` only make proposals.
"""
