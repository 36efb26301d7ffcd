"""The names of the families of cases that faults are recognised by."""

PRECISE, VAGUE = "precise data", "vague data"
VERY_PRECISE, VERY_VAGUE = "very precise data", "very vague data"
FAR_UNITS, UNLIKE_UNITS = "huge and tiny units", "unlike units"
NEARLY_SINGULAR, SINGULAR, ZERO_VARIANCE = "nearly singular Ω", "singular Ω", "zero variance"
NO_OBSERVATIONS = "no observations"
FAR_OFFSETS, CONSTANT = "huge offsets", "a constant column"

TELLING = ("round numbers", "zero etas", "negative shrinkage")
"""Between them, these tell every shrinkage convention from every other."""
TWO_MODES = "two modes"
