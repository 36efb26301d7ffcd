"""Drawing a question's numbers, and putting them into words."""

import random
from collections.abc import Mapping, Sequence
from decimal import Decimal

from etaproof.derivations.expressions import Expression
from etaproof.derivations.results.scalar import omega2, s2, z
from etaproof.documents.blocks import Table
from etaproof.documents.plain import number

OWN_ESTIMATE = "Here z is the estimate of η from the subject's data alone, and s² is its variance."


def hundredths(chance: random.Random, low: int, high: int) -> Decimal:
    return Decimal(chance.randint(low, high)) / 100


def subject(
    chance: random.Random, noise: tuple[int, int], size: tuple[int, int]
) -> dict[Expression, Decimal]:
    """The ranges of s² and of |z| are in hundredths."""
    sign = chance.choice([1, 1, -1])
    return {
        omega2: hundredths(chance, 6, 16),
        s2: hundredths(chance, *noise),
        z: sign * hundredths(chance, *size),
    }


def printed(value: Decimal) -> str:
    return number(float(value), "g")


def said(point: Mapping[Expression, Decimal], *symbols: Expression) -> str:
    return " and ".join(f"{symbol.name} = {printed(point[symbol])}" for symbol in symbols)


def table(counted: str, **rows: Sequence[Decimal]) -> Table:
    lines = [[name, *map(printed, values)] for name, values in rows.items()]
    return Table([[counted, *map(str, range(1, len(lines[0])))], *lines])
