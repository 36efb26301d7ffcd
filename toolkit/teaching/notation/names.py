"""What the names in a derivation stand for, and what is assumed of them."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim, Declaration, Inequality
from etaproof.derivations.prover.kernel.building import sizes_in
from etaproof.derivations.prover.reading import require_consistent, with_sizes_as_numbers
from etaproof.readers.code.symbol_names import ACCENTS, normal_name, stem_of
from etaproof.teaching.notation.moments import MOMENTS
from etaproof.teaching.notation.operations import IDENTITY, alike
from etaproof.teaching.notation.readings import Doubt, Reading
from etaproof.teaching.notation.syntax import Formula
from etaproof.teaching.notation.usage import Usage, names_in
from etaproof.teaching.notation.words import SDS, is_word

_SIGNS = {"positive", "nonnegative", "negative"}
_NUMBERS = ("CL", "AUC", "WT", "Dose", "dose", "Cmax", "Emax", "Vmax", "Km", "EC", "tmax")
_EULER = Doubt("e", "a variable", "Euler's number", "write exp(1), or add the line 'scalar e'")


def size_named(name: str) -> Expression:
    return sp.Integer(name) if name.isdigit() else sp.Symbol(name, positive=True, integer=True)


@dataclass(frozen=True)
class Function:
    """An unknown one's body is itself, at its parameters."""

    parameters: tuple[Expression, ...]
    body: Expression


class Snapshot(NamedTuple):
    meanings: list[tuple[str, Expression]]
    functions: list[tuple[str, Function | None]]
    assumed: list[tuple[Expression, str, Expression]]
    random: int


class Names:
    def __init__(self) -> None:
        self.usage, self.reading = Usage(), Reading()
        self.meanings: dict[str, Expression] = {}
        self.functions: dict[str, Function | None] = {}
        """None for one that is declared without its arguments."""
        self.kinds: dict[str, list[Expression]] = {"spd": [], "symmetric": [], "invertible": []}
        self.given: list[tuple[Expression, Expression]] = []
        self.ordered: list[Inequality] = []
        self.normal: list[Declaration] = []
        self.defined: list[str] = []
        """Those that were given a formula with no word such as `let`."""
        self.spelt: dict[str, frozenset[str]] = {}
        """The names in each definition."""
        self.is_bound = False
        """By a problem, so that nothing more can be assumed."""
        self.used: set[str] = set()
        self.guessed: set[str] = set()
        """Undeclared, and taken for numbers."""
        self._unsized: set[Expression] = set()
        """Matrices that are square only by default."""
        self._series: dict[str, Expression] = {}

    def copy(self, reading: Reading) -> Names:
        other = copy.copy(self)
        vars(other).update({name: copy.copy(value) for name, value in vars(self).items()})
        other.kinds = {kind: list(listed) for kind, listed in self.kinds.items()}
        other.usage, other.reading, other.defined = copy.deepcopy(self.usage), reading, []
        return other

    def snapshot(self) -> Snapshot:
        assumed = [*((left, "=", right) for left, right in self.given), *self.ordered]
        return Snapshot(
            [*self.meanings.items()], [*self.functions.items()], assumed, len(self.normal)
        )

    def has_a_usual_meaning(self, name: str) -> bool:
        """As a size has, and the mean ȳ of a series."""
        is_mean = ACCENTS["bar"] in name and self._entries(name.replace(ACCENTS["bar"], ""))
        is_size = name in self.usage.counts or size_named(name) in self._sizes()
        return bool(is_mean) or is_size or stem_of(name) in ("I", "𝟙")

    def declare(self, name: str, kinds: set[str], shape: Sequence[str] = ()) -> None:
        sizes = list(map(size_named, shape))
        if name in self.meanings:
            symbol = self.meanings[name]
        elif "vector" in kinds:
            symbol = sp.MatrixSymbol(name, [*sizes, size_named("d")][0], 1)
        elif sizes or kinds & {"matrix", *self.kinds}:
            symbol = sp.MatrixSymbol(name, *(sizes * 2 + [size_named("d")] * 2)[:2])
        else:
            symbol = self._scalar(name, kinds & _SIGNS)
        for kind in kinds & self.kinds.keys():
            if not symbol.is_square:
                raise InputError(f"{name} is not square, so it cannot be {kind}")
            self.kinds[kind].append(symbol)
        self.meanings[name] = symbol
        is_unsized = kinds == {"matrix"} and not sizes
        self._unsized = self._unsized | {symbol} if is_unsized else self._unsized - {symbol}

    def assume(self, claim: Claim) -> None:
        if claim.relation == "=":
            self.given.append((claim.lhs, claim.rhs))
        else:
            self.ordered.append(claim.as_inequality)

    def formula_of(self, defined: str) -> Expression:
        function = self.functions.get(defined)
        return function.body if function else self.meanings[defined]

    def is_symbol(self, name: str) -> bool:
        """Whether it stands for itself, and not for a formula."""
        value = self.meanings.get(name)
        is_entry = isinstance(value, sp.Indexed) and stem_of(name) == stem_of(str(value))
        return is_entry or (value is not None and value.is_symbol and value.name == name)

    def is_free(self, name: str) -> bool:
        """Whether it has no meaning yet."""
        return name not in {*self.meanings, *self.functions, "I"}

    def pieces(self, word: str) -> list[str]:
        """A word that is no name, as the known names that it is made of."""
        name = normal_name(word)
        if not self.is_free(name) or len(stem_of(name)) == 1 or name in MOMENTS:
            return [name]
        known = {*self.meanings, *self.functions, *self.usage.letters, *MOMENTS, "I"}
        ways: dict[int, list[str]] = {0: []}
        for end in range(1, len(name) + 1):
            for start in sorted(ways, reverse=True):
                if (piece := normal_name(name[start:end])) in known:
                    ways[end] = [*ways[start], piece]
        if len(name) not in ways and re.fullmatch("[a-z]{2,3}", name) and not is_word(name):
            doubt = Doubt(name, "one name", " ".join(name), "add spaces", is_even=False)
            # In C(t) = exp(−kt), and in E[ax] with a random x, the last letter is itself.
            varies = name[-1] in {*self.usage.varied, *(str(own.variable) for own in self.normal)}
            return list(name) if varies or self.reading.takes_other(doubt) else [name]
        return ways.get(len(name), [name])

    def named_in(self, formula: Formula) -> set[str]:
        return {piece for term in formula for own in names_in(term) for piece in self.pieces(own)}

    def meaning(self, name: str) -> Expression:
        self.used.add(name)
        if name in self.meanings:
            return self.meanings[name]
        if (value := self._constant(name)) is not None:
            return value
        plain = re.sub("[\u0302-\u0304]|⁽.*|_star", "", name)
        if ACCENTS["bar"] in name and (mean := self._mean_of(plain)) is not None:
            self.defined.append(name)
            return self.meanings.setdefault(name, mean)
        if isinstance(like := self.meanings.get(plain), sp.MatrixExpr):
            return self.meanings.setdefault(name, sp.MatrixSymbol(name, *like.shape))
        if name in self.usage.counts or size_named(name) in self._sizes():
            return self.meanings.setdefault(name, size_named(name))
        self._require_no_sibling(name)
        is_known = stem_of(name) in _NUMBERS
        if is_word(name) and not is_known:
            raise InputError(
                f"{name} looks like a word; put remarks after #, or add the line 'scalar {name}'"
            )
        if name[0].isupper() and not (is_known or self._is_plainly_a_number(name)):
            raise InputError(not_declared(name))
        self.guessed.add(name)
        return self.meanings.setdefault(name, self._scalar(name, set()))

    def claim(self, lhs: Expression, relation: Any, rhs: Expression) -> Claim:
        lhs, rhs = alike(lhs, rhs)
        sides = sp.Tuple(lhs, rhs)
        if sides.has(sp.MatrixSymbol):  # taking a matrix for a number would accept AB = BA
            names = {own.name for own in sides.atoms(sp.Symbol)} & self.guessed
            for name in sorted(names - self.usage.numbers - self.usage.indices):
                if stem_of(name) not in (*SDS, *_NUMBERS):
                    raise InputError(not_declared(name))
        inverted = {own.base for own in sides.atoms(sp.MatPow)}
        for product in (own for own in inverted if isinstance(own, sp.MatMul)):
            for design in self._unsized.intersection(product.args) - inverted:
                if sp.Transpose(design) in product.args:  # were it square, OLS would equal GLS
                    raise InputError(
                        f"{design} may not be square; say 'let {design} be an n × p matrix', or "
                        f"'invertible {design}'"
                    )
        spd, symmetric, invertible = map(tuple, self.kinds.values())
        given, ordered, normal = tuple(self.given), tuple(self.ordered), tuple(self.normal)
        claim = Claim(lhs, rhs, relation, spd, symmetric, invertible, given, ordered, normal)
        try:
            require_consistent(claim)
        except OutOfScope as error:
            raise InputError(f"{error}; add a line such as 'x ~ N(0, 1)'") from None
        return with_sizes_as_numbers(claim)

    def _require_no_sibling(self, name: str) -> None:
        """With y_ij defined or random, y_ik is meant to be so too, and not to be a constant."""
        random = [str(own.variable) for own in self.normal]
        for other in [*self.spelt, *random]:
            ending = "_[i-l]{1,3}$" + "|[0-9]+$" * (other in random)
            (stem, count), own = re.subn(ending, "", name), re.subn(ending, "", other)
            if own[1] and own[0] == stem and (count or other in random):
                raise InputError(f"{name} needs a line of its own, as {other} has")
        if name in MOMENTS and random:
            raise InputError(f"{name} needs brackets, as in {name}[x]")

    def _sizes(self) -> set[Expression]:
        return set(sizes_in(*(own for own in self.meanings.values() if own.is_Matrix)))

    def _constant(self, name: str) -> Expression | None:
        stem, _, size = name.partition("_")
        if name == "e" and self.reading.takes_other(_EULER):
            return sp.E
        if stem == "I" and size and (size in [*"dmnpq"] or size_named(size) in self._sizes()):
            return sp.Identity(size_named(size))
        if stem == "𝟙":
            if not size and size_named("n") not in self._sizes():
                raise InputError("give the length of the vector of ones, as in 1_n")
            return sp.OneMatrix(size_named(size or "n"), 1)
        return {"I": IDENTITY, "π": sp.pi}.get(name)

    def _is_plainly_a_number(self, name: str) -> bool:
        """Of capitals that could be matrices, one alone does no harm: it has none to swap with."""
        if self.usage.matrices or self.usage.declares_matrices or stem_of(name) in ("Ω", "Σ", "I"):
            return False
        doubtful = {own for own in self.guessed if own[0].isupper()} - self.usage.numbers
        return name in self.usage.numbers or (not doubtful and not re.match("[A-Z]{2}", name))

    def _scalar(self, name: str, signs: set[str]) -> Expression:
        assumed = dict.fromkeys(signs, True)
        if name in self.usage.indices:
            return sp.Symbol(name, integer=True)
        if name in self.usage.counts and signs <= {"positive"}:
            return size_named(name)
        stem, places = self._entry(name)
        if not places:
            return sp.Symbol(name, real=True, **assumed)
        for other in self.meanings:
            if self._entry(other)[0] == stem and not self.is_symbol(other):
                raise InputError(f"{other} is defined, so write it with that index alone")
        # The label differs from the name, so that y can stand beside its entries.
        label = f"{stem}{'_' * len(places)}"
        self._series.setdefault(label, sp.IndexedBase(label, real=True, **assumed))
        return self._series[label][tuple(places)]

    def _entry(self, name: str) -> tuple[str, list[Expression]]:
        """y_ij, in a text that sums over j, is entry j of y_i. So y_1 and y_n are entries of y."""
        stem, _, subscript = name.partition("_")
        if len(subscript) <= 2 and (own := [k for k in subscript if k in self.usage.indices]):
            rest = "".join(k for k in subscript if k not in own)
            return stem + f"_{rest}" * bool(rest), [sp.Symbol(k, integer=True) for k in own]
        end = re.fullmatch(r"(.+?)(?:([0-9]+)|_(.))", name)
        if end and self._entries(end[1]) and (end[2] or end[3] in self.usage.counts):
            return end[1], [size_named(end[2] or end[3])]
        return "", []

    def _entries(self, stem: str) -> dict[str, str]:
        """By index: y_j for y, and y_ij for y_i."""
        named = {k: f"{stem}{'_' * ('_' not in stem)}{k}" for k in sorted(self.usage.indices)}
        return {k: name for k, name in named.items() if name in self.usage.letters}

    def _mean_of(self, stem: str) -> Expression | None:
        for index, name in self._entries(stem).items():
            if len(self.usage.counts) != 1:
                raise InputError(f"the sums have different ends, so define the mean of {name}")
            count = self.meaning(min(self.usage.counts))
            return sp.Sum(self.meaning(name), (self.meaning(index), 1, count)) / count
        return None


def undecorated(name: str) -> str:
    """η for η̂, η* and η_MAP."""
    return re.sub("[\u0302\u0303]|_(?:star|opt|mode|MAP|map|EBE?|MLE?|BLUP|GLS|OLS)$", "", name)


def not_declared(name: str) -> str:
    return (
        f"{name} is not declared; add a line such as 'scalar {name}', 'vector {name}' or "
        f"'matrix {name}'"
    )
