"""A finished run, whichever tool made it; its summaries, their conventions, and verdicts."""
