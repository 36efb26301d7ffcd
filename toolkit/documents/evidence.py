"""What all evidence has in common: plain values for JSON, and where it came from."""

import hashlib
import math
import platform
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy from numpy.typing import ArrayLike

from etaproof.documents.blocks import Block, Code, Heading, Table
from etaproof.documents.plain import printable

type Facts = dict[str, Any]
"""A JSON object."""


def provenance() -> Facts:
    versions = {name: version(name) for name in ("etaproof", "sympy", "mpmath", "numpy")}
    versions |= {"python": platform.python_version(), "platform": platform.platform()}
    return {"versions": versions, "created": datetime.now(UTC).isoformat(timespec="seconds")}


def hashes_of(files: Iterable[Path]) -> dict[str, str]:
    hashes = {}
    for file in filter(Path.is_file, files):
        with file.open("rb") as stream:
            hashes[str(file)] = hashlib.file_digest(stream, "sha256").hexdigest()
    return hashes


def origin(repeat: str, hashes: Mapping[str, str], seed: int | None = None) -> Iterator[Block]:
    facts = provenance()
    rows = {"Made": facts["created"], **({} if seed is None else {"Seed": str(seed)})}
    rows |= facts["versions"] | {f"SHA-256 of {name}": own for name, own in hashes.items()}
    yield Heading(2, "To repeat this")
    yield from [Code(repeat)] * bool(repeat)
    yield Table([("", ""), *rows.items()])


def nullable(array: ArrayLike | None) -> Any:
    """As lists, with null where there is no number."""
    return None if array is None else np.where(np.isfinite(array), array, np.array(None)).tolist()


def plain_values(value: Any) -> Any:
    """JSON has no NaN, and XML no control characters."""
    if isinstance(value, dict):
        return {plain_values(key): plain_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain_values(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {math.inf: "Inf", -math.inf: "-Inf"}.get(value, "NaN")
    return printable(value) if isinstance(value, str) else value
