"""The kinds of exercise. Right answers come from derivations, and wrong ones from faults."""
