"""Command lines: reading one that a user typed, and writing one to paste."""

import os
import re
import shlex
from collections.abc import Iterable

IS_WINDOWS = os.name == "nt"


def split_command(text: str) -> list[str]:
    """Quotes of either kind hold a word together. On Windows a backslash is part of a path."""
    reader = shlex.shlex(text, posix=True)
    reader.whitespace_split, reader.commenters = True, ""
    reader.escape = "" if IS_WINDOWS else "\\"
    return list(reader)


def quoted(word: str) -> str:
    """For PowerShell on Windows, and for a POSIX shell elsewhere."""
    if not IS_WINDOWS:
        return shlex.quote(word)
    # PowerShell would take 1kb or 1e3 for a number, and split -a.b in two.
    is_plain = re.fullmatch(r"--?[A-Za-z][\w-]*|[0-9]+|\.?[A-Za-z\\/][\w.:\\/-]*", word)
    return word if is_plain else "'" + re.sub("(['‘’‚‛])", r"\1\1", word) + "'"


def command_line(words: Iterable[str]) -> str:
    line = " ".join(map(quoted, words))
    return f"& {line}" if IS_WINDOWS and line.startswith("'") else line
