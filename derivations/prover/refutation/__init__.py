"""Counterexamples: `sampling` proposes exact points, and `refuter` judges them."""
