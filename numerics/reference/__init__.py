"""One subject at a time in mpmath. It shares no code with the schedule or the kinetics."""
