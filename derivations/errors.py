"""The error that every layer raises for input that it cannot accept."""


class InputError(ValueError):
    """Bad input. The message names the cause, and the argument, subject or line."""
