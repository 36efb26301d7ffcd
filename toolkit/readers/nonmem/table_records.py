"""What each $TABLE record asks for."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from etaproof.readers.nonmem.control import Option, Problem, Record, flat, unquoted
from etaproof.readers.nonmem.vocabulary import meant

APPENDED = ("DV", "PRED", "RES", "WRES")
_VALUED = re.compile(r"FILE|VARCALC|FIXEDETAS|.*FORMAT|NOSUB|PARAFILE|ESAMPLE|.*SEED|RANM.*|NPDT.*")
_RANGE = re.compile(r"([0-9]{1,3})(?:(?:TO|:)([0-9]{1,3})(?:BY(-?[1-9][0-9]{0,2}))?)?")
_ETA = re.compile(r"ETA?_?([0-9]{1,3})|ETA\(([0-9]{1,3})\)")


@dataclass
class Request:
    labels: list[str] = field(default_factory=list)
    """In upper case, and without those that are appended. An eta is ETA(k)."""
    synonyms: dict[str, str] = field(default_factory=dict)
    """For each, the label that it stands for."""
    options: dict[str, str] = field(default_factory=dict)
    sorted_by: list[str] = field(default_factory=list)
    excluded_by: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    """Words that are neither an option nor a known label. Those without a value are in `labels`."""

    @property
    def file(self) -> str:
        return "" if "OMITTED" in self.options else self.options.get("FILE", "")


def table_records(problem: Problem) -> list[Record]:
    return [record for record in problem.records if Option(record.name).is_("TABLES")]


def eta_number(label: str) -> int | None:
    """A table calls the first eta ETA1, and the tenth ET10."""
    found = _ETA.fullmatch(label)
    return int(found[1] or found[2]) if found else None


def request_of(
    record: Record, known: Collection[str], etas: int, replaced: Callable[[str], str]
) -> Request:
    """`known` has the labels of data items, variables and NONMEM's own items."""
    request, items = Request(), record.items()[::-1]
    target = request.labels
    while items:
        if isinstance(item := items.pop(), list) or item in (",", "="):
            continue
        word = item.upper()
        if word not in known and (found := meant("TABLE", word)):
            option = found.name
            request.options[option] = _value(option, items) if _VALUED.fullmatch(option) else ""
            lists = {"BY": request.sorted_by, "EXCLUDE_BY": request.excluded_by}
            target = lists.get(option, target)
            continue
        labels = [_label(word, items, replaced)]
        if word == "ETAS":
            labels = [f"ETA({k})" for k in _etas(record, labels[0][5:-1], etas)]
        elif items[-1:] == ["="] and len(items) > 1 and items.pop():
            pair = [labels[0], _label(flat(items.pop()).upper(), items, replaced)]
            real = [own for own in pair if own in known or "(" in own or _is_derivative(own)]
            if not real:
                request.unknown.append(word)
                continue
            labels = real[:1]
            request.synonyms |= {own: real[0] for own in pair if own != real[0]}
        elif word not in known and (number := eta_number(word)):
            labels = [f"ETA({number})"]
        elif word not in known and labels == [word] and not _is_derivative(word):
            request.unknown.append(word)
        target += labels
    return request


def _is_derivative(label: str) -> bool:
    return bool(re.fullmatch(r"(G|HH?)[0-9]{1,3}1|:?[0-9]{3,4}", label))


def _value(option: str, items: list[Any]) -> str:
    """The sign may be left out, and a format may begin with its delimiter, a comma."""
    for mark in ("=", *[","] * option.endswith("FORMAT")):
        if items[-1:] == [mark]:
            items.pop()
    return unquoted(flat(items.pop())) if items else ""


def _label(word: str, items: list[Any], replaced: Callable[[str], str]) -> str:
    if items and isinstance(items[-1], list):
        word += flat(items.pop()).upper().replace(" ", "")
    return replaced(word)


def _etas(record: Record, spans: str, count: int) -> Iterator[int]:
    for part in spans.replace("LAST", str(count)).split(","):
        if not (span := _RANGE.fullmatch(part)):
            raise record.refusal(f"{part[:20]} is no number or range in ETAS")
        first, last = int(span[1]), int(span[2] or span[1])
        step = int(span[3] or (1 if first <= last else -1))
        low, high = sorted((first, last))
        yield from range(low, high + 1, step) if step > 0 else range(high, low - 1, step)
