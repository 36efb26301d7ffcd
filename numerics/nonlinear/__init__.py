"""Individual fits in nonlinear models."""
