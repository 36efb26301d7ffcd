"""What NONMEM's listing says of each estimation step."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from etaproof.derivations.errors import InputError
from etaproof.readers.files import LARGEST_RESULTS, mismatch, read_limited
from etaproof.readers.nonmem.control import Option
from etaproof.readers.nonmem.outputs import Output, plain_numbers
from etaproof.runs.rounded_numbers import Printed, exact, printed
from etaproof.runs.run import Statistic

# In the order of TYPE in a .shk file.
_KINDS = {
    "ETABAR": "mean",
    "SE": "standard-error",
    "P VAL.": "normal-p",
    "ETASHRINKSD": "sd-shrinkage",
    "EPSSHRINKSD": "epsilon-sd",
    "EBVSHRINKSD": "ebv-sd",
    "N": "count",
    "ETASHRINKVR": "variance-shrinkage",
    "EBVSHRINKVR": "ebv-variance",
    "EPSSHRINKVR": "epsilon-variance",
    "RELATIVEINF": "relative-information",
    "ETAshrink": "sd-shrinkage",
    "EPSshrink": "epsilon-sd",
    "EBVshrink": "ebv-sd",
}
_STATISTIC = re.compile(
    rf"^ (?:SUBMODEL +([0-9]{{1,3}})|({'|'.join(map(re.escape, _KINDS))})(?:\(%\):?|:)"
    r"(.*(?:\n {8,}[-0-9N*].*)*))",
    re.MULTILINE,
)
_COUNTS = {
    "records": "NO. OF DATA RECS IN DATA SET",
    "observations": "TOT. NO. OF OBS RECS",
    "subjects": "TOT. NO. OF INDIVIDUALS",
}


@dataclass(frozen=True)
class Section:
    method: str
    counts: dict[str, int]
    statistics: list[Statistic]
    objective: Printed | None
    is_whole: bool
    options: list[Option]
    """As NONMEM settled them, defaults and AUTO included."""


@dataclass(frozen=True)
class Listing:
    path: Path
    version: str
    control: str
    """The copy of the control stream at its top, if there is one."""
    sections: dict[int, Section]
    """By table number."""


def read_listing(path: Path) -> Listing:
    text = read_limited(path, LARGEST_RESULTS, allow_nulls=True)
    banner = re.search(
        r"^.?NONLINEAR MIXED EFFECTS MODEL PROGRAM.*VERSION (\S+)", text, re.MULTILINE
    )
    if not banner:
        problem = (
            "is empty" if not text.strip() else "is cut short, or shows that NONMEM never started"
        )
        raise InputError(f"{path} {problem}")
    if not re.match(r"7\.[2-9]|[89]", banner[1]):
        raise InputError(f"{path} is from NONMEM {banner[1]}; etaproof reads 7.2 and later")
    control = re.split(
        r"^\s*(?:NM-TRAN MESSAGES|License Registered)", text[: banner.start()], flags=re.MULTILINE
    )[0]
    parts = re.split(r"#TBLN: *([0-9]{1,9})", text[banner.end() :])
    counts, sections = dict[str, int](), dict[int, Section]()
    for before, number, body in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        for key, words in _COUNTS.items():
            for count in re.findall(rf"{re.escape(words)}: *([0-9]{{1,12}})", before):
                counts[key] = int(count)
        method = re.search(r"#METH: *(.*)", body)
        objective = re.search(r"#OBJV:\*+ +(-?[0-9]+\.[0-9]+) +\*", body)
        sections[int(number)] = Section(
            method[1].strip() if method else "",
            dict(counts),
            _statistics(path, re.split("#TERE|#OBJ", body)[0]),
            objective and printed([objective[1]])[0],
            bool(re.search(r"#OBJV.*\n", body)),
            _options(
                body.partition("#TERM")[0] if "EPS-ETA" in body.partition("#TERM")[0] else before
            ),
        )
    if not sections:  # a step that only evaluates simulated data is given no number
        sections = {k + 1: Section("", {}, [], None, True, []) for k in range(text.count("#OBJV"))}
    return Listing(path, banner[1], control, sections)


def _options(text: str) -> list[Option]:
    switches = {"EPS-ETA INTERACTION": "INTERACTION", "LAPLACIAN OBJ. FUNC.": "LAPLACIAN"}
    found = [
        Option(name if answer == "YES" else f"NO{name}")
        for words, name in switches.items()
        for answer in re.findall(rf"{words}: *(YES|NO)", text)[-1:]
    ]
    settings = re.findall(r"\((ISAMPLE|NITER|ETASTYPE)\): *(\w+)", text)
    return found + [Option(name, value.replace("YES", "1")) for name, value in reversed(settings)]


def _statistics(path: Path, text: str) -> list[Statistic]:
    found, submodel = [], None
    for number, label, numbers in _STATISTIC.findall(text):
        submodel = int(number) if number else submodel
        try:
            figures = printed(plain_numbers(numbers).split())
        except ValueError:
            raise InputError(f"{path}: the figures of {label} are damaged") from None
        if label:
            figures = exact(figures.value) if label == "N" else figures
            found.append(Statistic(label, _KINDS[label], figures, path.name, submodel))
    return found


def shrinkage_table(
    table: Output, epsilons: int, is_mixture: bool, listed: Sequence[Statistic]
) -> list[Statistic]:
    """Of a .shk file, whose rows for the epsilons are padded to the width of the etas'."""
    found, labels = [], list(_KINDS)[:11]
    positions = list(range(2, len(table.labels)))
    kinds, submodels = (table.column(name).value.tolist() for name in ("TYPE", "SUBPOP"))
    for row, (kind, submodel) in enumerate(zip(kinds, submodels, strict=True)):
        if kind not in range(1, len(labels) + 1) or submodel not in range(1000):
            raise table.error(f"TYPE {kind:g} of SUBPOP {submodel:g} is not known")
        label = labels[int(kind) - 1]
        figures = table.columns(
            positions[:epsilons] if "EPS" in label else positions, slice(row, row + 1)
        )
        if figures.value.size:
            own = int(submodel) if is_mixture else None
            found.append(Statistic(label, _KINDS[label], figures[0], table.path.name, own))
    needed = {(s.kind, s.submodel) for s in listed} or {("sd-shrinkage", 1 if is_mixture else None)}
    if needed - {(s.kind, s.submodel) for s in found}:
        raise mismatch(f"{table.place}: some of the shrinkage figures are missing")
    return found
