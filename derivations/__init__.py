"""Results, their derivations, the prover and exact evaluation."""
