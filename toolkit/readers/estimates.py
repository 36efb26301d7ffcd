"""What `etaproof estimate --json` prints."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from etaproof.derivations.errors import InputError
from etaproof.numerics.inputs import Floats
from etaproof.readers.files import LARGEST_RESULTS, read_limited


def read_estimates(path: Path) -> tuple[dict[str, Any], Any, Floats, int]:
    """ID and the etas as columns, Ω, the covariances, and how many subjects had no observations."""
    text = read_limited(path, LARGEST_RESULTS)
    try:
        facts = json.loads(text)
        subjects = [s for s in facts["subjects"] if s["status"] != "no-observations"]
        eta, cov = (np.array([s[k] for s in subjects], dtype=float) for k in ("eta", "cov"))
        columns = {
            "ID": [s["id"] for s in subjects],
            **dict(zip(facts["etas"], eta.T, strict=True)),
        }
    except ValueError, KeyError, TypeError, OverflowError, RecursionError:
        raise InputError(f"{path} is not what `etaproof estimate --json` prints") from None
    return columns, facts.get("omega"), cov, len(facts["subjects"]) - len(subjects)
