"""Individual fits and simulations, from a model and its data."""
