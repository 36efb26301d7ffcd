"""Plain notation to SymPy. The text goes through a grammar, and is never run."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import lark
import sympy as sp

from etaproof.derivations.errors import InputError
from etaproof.derivations.expressions import Expression, OutOfScope
from etaproof.derivations.prover.claim import Claim, Declaration, Inequality
from etaproof.derivations.prover.reading import (
    declaration,
    require_consistent,
    with_sizes_as_numbers,
)
from etaproof.readers.code.symbol_names import is_unknown_command, is_word, normal_name
from etaproof.teaching.moments import moment, unmarked, with_moments_marked
from etaproof.teaching.operations import (
    IDENTITY,
    MOST_DIGITS,
    RULES,
    alike,
    chained,
    reciprocal,
    times,
    with_size,
)

LONGEST_LINE, DEEPEST, MOST_PARTS = 600, 60, 3000
_RELATIONS = {"==": "=", "≤": "<=", "≥": ">="}
_SIZE = sp.Symbol("d", positive=True, integer=True)


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open(
        "notation.lark",
        rel_to=__file__,
        parser="lalr",
        start=["line", "formulas"],
        propagate_positions=True,
    )


def parsed(text: str, taken: Container[str], start: str = "line") -> Any:
    """`taken` are the names that have a meaning, as E may."""
    if len(text) > LONGEST_LINE:
        raise InputError(f"a line may have {LONGEST_LINE} characters at most")
    text = re.sub(r"\|([^|]+)\|", r" abs(\1)", with_moments_marked(text, taken))
    try:
        return _parser().parse(text, start)
    except lark.UnexpectedInput as error:
        is_end = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        where = (
            "it ends too soon"
            if is_end
            else f"it goes wrong at {error.get_context(text, 12).splitlines()[0].strip()!r}"
        )
        raise InputError(f"this is no formula: {unmarked(where)}") from None


@dataclass(frozen=True)
class Line:
    first: Expression | None
    """None if it goes on from the line before."""
    rest: Sequence[tuple[str, Expression]]


class Notation:
    """What the names in one submission stand for."""

    def __init__(self, seen: Iterable[str]) -> None:
        """`seen` is every name in the submission, by which ab is told from a times b."""
        self.meanings: dict[str, Expression] = {}
        self.kinds: dict[str, list[Expression]] = {"spd": [], "symmetric": [], "invertible": []}
        self.given: list[tuple[Expression, Expression]] = []
        self.ordered: list[Inequality] = []
        self.normal: list[Declaration] = []
        self._seen = set(map(normal_name, seen))
        self._guessed: set[str] = set()
        self._uses, self._calls = Counter[str](), Counter[str]()

    def declare(self, name: str, kinds: set[str], shape: Sequence[str] = ()) -> None:
        sizes = [
            sp.S.One if side == "1" else sp.Symbol(side, positive=True, integer=True)
            for side in shape
        ]
        if name in self.meanings:
            symbol = self.meanings[name]
        elif "vector" in kinds:
            symbol = sp.MatrixSymbol(name, [*sizes, _SIZE][0], 1)
        elif sizes or kinds & {"matrix", *self.kinds}:
            symbol = sp.MatrixSymbol(name, *(sizes * 2 + [_SIZE] * 2)[:2])
        else:
            signs = dict.fromkeys(kinds & {"positive", "nonnegative", "negative"}, True)
            symbol = sp.Symbol(name, real=True, **signs)
        for kind in kinds & self.kinds.keys():
            if not symbol.is_square:
                raise InputError(f"{name} is not square, so it cannot be {kind}")
            self.kinds[kind].append(symbol)
        if symbol.is_Matrix and self._guessed:
            raise InputError(f"declare {name} before the first line that uses an undeclared name")
        self.meanings[name] = symbol

    def can_say_more_of(self, name: str, kinds: set[str]) -> bool:
        """As in `spd G` after `let G be a q × q matrix`."""
        is_matrix = isinstance(self.meanings.get(name), sp.MatrixSymbol)
        is_own = str(self.meanings.get(name)) == name and not self._uses[name]
        return is_matrix and is_own and bool(kinds) and kinds <= self.kinds.keys()

    def declare_normal(self, name: str, parameters: str, given: Sequence[str]) -> None:
        """`name | given ~ N(parameters)`."""
        parts = self._formulas(parsed(parameters, self.meanings, "formulas"), 0)
        if len(parts) != 2:
            raise InputError("N takes a mean and a variance, as in x ~ N(0, ω^2)")
        if self.is_free(name):
            sizes = [own.rows for own in parts if own.is_Matrix and own.rows != IDENTITY.rows]
            size = [*sizes, _SIZE][0] if any(own.is_Matrix for own in parts) else 1
            new = sp.Symbol(name, real=True) if size == 1 else sp.MatrixSymbol(name, size, 1)
            self.meanings[name] = new
        variable, earlier = self.meanings.get(name), {own.variable for own in self.normal}
        if variable is None or str(variable) != name or variable in earlier:
            raise InputError(f"{name} has a meaning already, so it cannot be given a distribution")
        named = {self.meanings.get(own) for own in given}
        if given and not earlier & parts[0].free_symbols <= named <= earlier:
            raise InputError(
                "after the bar come the random variables in the mean, each declared with ~ before"
            )
        rows = variable.rows if variable.is_Matrix else sp.S.One
        self.normal.append(declaration(variable, *(with_size(own, rows) for own in parts)))
        self.claim(variable, "=", variable)  # so that a fault is reported at this line

    def is_new(self, name: str, formula: str) -> bool:
        """Whether `name = formula` can only be a definition."""
        trees = parsed(formula, self.meanings).find_data("name")
        used = {piece for tree in trees for piece in self._split(tree)}
        return self.is_free(name) and normal_name(name) not in {*used, "π"}

    def is_free(self, name: str) -> bool:
        """Whether it has no meaning yet, and is no product of other names."""
        first, *others = self._split(lark.Tree("name", [name]))
        return not others and first not in {*self.meanings, "I"}

    def functions(self) -> set[str]:
        """Undeclared names that stand only before brackets. Read as factors, they would prove
        f(a + b) = f(a) + f(b)."""
        return {name for name in self._guessed if self._uses[name] <= self._calls[name]}

    def _require_clear(self, parts: Sequence[Any]) -> None:
        """Of factors that are written side by side."""
        for part, following in zip(parts, [*parts[1:], None], strict=True):
            core, next_core = _core(part), following and _core(following)
            applied = core
            while applied.data == "call":
                applied = applied.children[1]
            is_bare = core.data == "call" and applied.data not in ("group", "moment")
            is_raised = (
                core is not part and core.data == "call" and core.children[1].data != "group"
            )
            if is_raised or (is_bare and next_core and next_core.data != "call"):
                raise InputError(f"what {core.children[0]} applies to is ambiguous; add brackets")
            is_open = (
                part.data == "raised" and getattr(part.children[-1], "data", "group") != "group"
            )
            is_tight = following is not None and part.meta.end_pos == following.meta.start_pos
            if is_open and is_tight and core.children == ["e"]:
                raise InputError("where e's exponent ends is ambiguous; write exp(…)")
            if part.data == "number" and next_core and next_core.data == "number":
                raise InputError("two numbers stand side by side; put * between them")
            if part.data == "name" and next_core and next_core.data == "group":
                self._calls[name := self._split(part)[-1]] += 1
                if re.match("[A-Z]|[a-z]{2}", name) and name not in {*self.meanings, "I"}:
                    raise InputError(no_function(name))

    def claim(self, lhs: Expression, relation: Any, rhs: Expression) -> Claim:
        lhs, rhs = alike(lhs, rhs)
        spd, symmetric, invertible = map(tuple, self.kinds.values())
        given, ordered, normal = tuple(self.given), tuple(self.ordered), tuple(self.normal)
        claim = Claim(lhs, rhs, relation, spd, symmetric, invertible, given, ordered, normal)
        try:
            require_consistent(claim)
        except OutOfScope as error:
            raise InputError(f"{error}; add a line such as 'x ~ N(0, 1)'") from None
        return with_sizes_as_numbers(claim)

    def line(self, text: str) -> Line:
        parts = parsed(text, self.meanings).children
        first = (
            self._built(parts.pop(0), 0) if parts and not isinstance(parts[0], lark.Token) else None
        )
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return Line(
            first, [(_RELATIONS.get(mark, str(mark)), self._built(side, 0)) for mark, side in pairs]
        )

    def _built(self, tree: Any, depth: int) -> Expression:
        if depth > DEEPEST:
            raise InputError("the formula is nested too deeply")
        kind, parts = tree.data, tree.children
        if kind in ("run", "product"):
            result = self._product(tree, depth)
        elif kind in ("raised", "transposed") and len(names := self._split(parts[0])) > 1:
            # In AB' only B is transposed.
            last = lark.Tree(kind, [lark.Tree("name", [names[-1]]), *parts[1:]])
            run = lark.Tree[str]("run", [lark.Tree("name", [k]) for k in names[:-1]])
            result = times(self._product(run, depth), self._built(last, depth + 1))
        elif kind == "moment":
            result = moment(parts[0][1:], *(self._formulas(own, depth) for own in parts[1:]))
        elif kind == "name":
            result = chained(map(self._meaning, self._split(tree)))
        else:
            result = RULES[kind](
                *(str(p) if isinstance(p, lark.Token) else self._built(p, depth + 1) for p in parts)
            )
        if (
            sum(1 for _ in zip(sp.preorder_traversal(result), range(MOST_PARTS + 1), strict=False))
            > MOST_PARTS
        ):
            raise InputError(
                f"with its definitions written out, a formula may have {MOST_PARTS:,} parts"
            )
        if any(
            max(abs(n.p), n.q) > 10**MOST_DIGITS for n in result.atoms(sp.Rational)
        ) or result.has(sp.zoo, sp.nan):
            raise InputError(
                f"the formula divides by zero, or has a number of over {MOST_DIGITS} digits"
            )
        return result

    def _formulas(self, tree: Any, depth: int) -> list[Expression]:
        return [self._built(part, depth + 1) for part in tree.children]

    def _product(self, tree: Any, depth: int) -> Expression:
        if tree.data == "run":
            self._require_clear(tree.children)
            return chained(self._built(part, depth + 1) for part in tree.children)
        result = self._built(tree.children[0], depth + 1)
        for mark, part in zip(tree.children[1::2], tree.children[2::2], strict=True):
            first, *rest = part.children if part.data == "run" else [part]
            self._require_clear([first, *rest])
            is_tight = rest and first.meta.end_pos == rest[0].meta.start_pos
            if mark.type == "OVER" and (is_tight or len(self._split(first)) > 1):
                raise InputError(
                    "what the / divides by is ambiguous, as in 1/2x; add brackets or a space"
                )
            head = self._built(first, depth + 1)
            result = times(result, reciprocal(head) if mark.type == "OVER" else head)
            result = chained([result, *(self._built(other, depth + 1) for other in rest)])
        return result

    def _split(self, tree: Any) -> list[str]:
        """A name that was not declared, into the known names that it is made of."""
        if tree.data != "name":
            return []
        if is_unknown_command(str(tree.children[0])):
            raise InputError(f"{tree.children[0]} is no LaTeX command that is known here")
        name = normal_name(str(tree.children[0]))
        known = (self.meanings.keys() | self._seen | {"I"}) - {name}
        ways: dict[int, list[str]] = {0: []}
        for end in range(1, len(name) + 1) if name not in self.meanings else ():
            for start in sorted(ways, reverse=True):
                if (piece := normal_name(name[start:end])) in known:
                    ways[end] = [*ways[start], piece]
        return ways.get(len(name), [name])

    def _meaning(self, name: str) -> Expression:
        self._uses[name] += 1
        if name in self.meanings:
            return self.meanings[name]
        if name in ("I", "π", "e"):
            return {"I": IDENTITY, "π": sp.pi, "e": sp.E}[name]
        matrices = (own for own in self.meanings.values() if isinstance(own, sp.MatrixSymbol))
        if size := next((k for own in matrices for k in own.shape if str(k) == name), None):
            return size
        # Taking a matrix for a number would accept AB = BA.
        if name[0].isupper() or any(value.is_Matrix for value in self.meanings.values()):
            raise InputError(
                f"{name} is not declared; add a line such as 'scalar {name}', 'vector {name}' or "
                f"'matrix {name}'"
            )
        if is_word(name):
            raise InputError(
                f"{name} looks like a word; put remarks after #, or add the line 'scalar {name}'"
            )
        self._guessed.add(name)
        return self.meanings.setdefault(name, sp.Symbol(name, real=True))


def no_function(name: str) -> str:
    return f"{name} is no function that is known here; if it multiplies, write {name}*(…)"


def _core(tree: Any) -> Any:
    """Without its powers and transposes."""
    while tree.data in ("raised", "transposed"):
        tree = tree.children[0]
    return tree
