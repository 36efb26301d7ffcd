"""The prover.

Trusted: `kernel`, and what it reads a claim with (`claim`, `polynomial`, `translation`,
`scalar_algebra`, `conditions`), and
`refuter`. Untrusted: `search` and `sampling`, which only make proposals.
"""
