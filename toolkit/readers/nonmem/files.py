"""Which files make up a NONMEM run."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from etaproof.derivations.errors import InputError
from etaproof.readers.files import LARGEST_RESULTS, located, read_limited
from etaproof.readers.nonmem import CONTROLS, LISTINGS, RESULTS
from etaproof.readers.nonmem.control import LARGEST_FILE, Problem, flat, problems_in, unquoted
from etaproof.readers.nonmem.listing import Listing, read_listing


def is_control_stream(path: Path) -> bool:
    if path.suffix.lower() in CONTROLS:
        return True
    if path.suffix.lower() in (*LISTINGS, *RESULTS, ".toml") or not path.is_file():
        return False
    return _has(path, r"(?im)^[ \t]*\$PROB")


def _has(path: Path, pattern: str) -> bool:
    with suppress(InputError):
        return bool(re.search(pattern, read_limited(path, LARGEST_RESULTS, allow_nulls=True)))
    return False


@dataclass(frozen=True)
class Files:
    given: Path

    def beside(self, *suffixes: str) -> Path | None:
        """Some tools run NONMEM in a folder that has the model's name."""
        if self.given.suffix.lower() in suffixes:
            return self.given
        folder, stem = self.given.parent, self.given.stem
        places = ("", "../" if folder.resolve().name == stem else f"{stem}/")
        names = (f"{place}{stem}{suffix}" for place in places for suffix in suffixes)
        return next(filter(None, (located(folder, name) for name in names)), None)

    @cached_property
    def listing(self) -> Listing | None:
        path, other = self.beside(*LISTINGS[:2]), self.beside(".out")
        if other and not path and _has(other, r"NONLINEAR MIXED EFFECTS"):  # or it is a console's
            path = other
        return read_listing(path) if path else None

    @cached_property
    def control(self) -> Path | None:
        others = (self.given, self.beside(".txt"), self.beside(".inp"))
        return next((p for p in others if p and is_control_stream(p)), None) or self.beside(
            *CONTROLS
        )

    @cached_property
    def copied(self) -> list[Problem]:
        """From the copy in the listing."""
        listing = self.listing
        has_copy = listing and re.search(r"(?im)^\s*\$PRO", listing.control)
        return problems_in(listing.control, listing.path) if listing and has_copy else []

    @cached_property
    def problems(self) -> list[Problem]:
        path = self.control
        return problems_in(read_limited(path, LARGEST_FILE), path) if path else self.copied

    def needed(self, suffix: str) -> Path:
        path = self.beside(suffix)
        if path is None and suffix == ".ext":
            options = (o for problem in self.problems for o in problem.options("ESTIMATION"))
            names = (unquoted(flat(o.value)) for o in options if o.name == "FILE" and o.value)
            path = next(filter(None, (located(self.given.parent, name) for name in names)), None)
        if path is None:
            raise InputError(
                f"{self.given.with_suffix(suffix)} is not there, so the run did not finish or its "
                "results were moved. An audit needs the .ext and the .phi file"
            )
        return path
