"""The objective, the search for its modes, sampling and simulation."""
