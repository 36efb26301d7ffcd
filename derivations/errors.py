"""The error for input that cannot be accepted, and a check that several layers make."""


class InputError(ValueError):
    """Bad input. The message names the cause, and the argument, subject or line."""


def require_seed(seed: object) -> None:
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}")
