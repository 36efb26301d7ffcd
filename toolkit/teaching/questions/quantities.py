"""A quantity to calculate: its derived formula, and what each usual fault makes of it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from etaproof.conformance.faults.catalogue import faults_named
from etaproof.conformance.faults.entry import Formula
from etaproof.derivations.expressions import Expression
from etaproof.derivations.statements import Setting
from etaproof.documents.blocks import Block
from etaproof.teaching.questions.arithmetic import Formulas, Point, exact
from etaproof.teaching.questions.parts import TOLERANCE, Calculation, Mistake, Unsuitable
lazy from etaproof.explaining.worked_example import WorkedExample


@dataclass(frozen=True)
class Quantity:
    setting: Setting
    formula: Expression
    wrong: Sequence[tuple[Mistake, Expression]] = ()
    shown: Sequence[tuple[Expression, Expression | None]] = ()
    """The working's formulas, each with its left side, if `formula` alone would not do."""

    @cached_property
    def _right(self) -> Formulas:
        return Formulas(self.setting.unfolded(self.formula))

    @cached_property
    def _all(self) -> Formulas:
        formulas = (self.formula, *(formula for _, formula in self.wrong))
        return Formulas(*map(self.setting.unfolded, formulas))

    def at(self, point: Point) -> float:
        return self._right.at(point)[0]

    def asked(self, prompt: str, point: Point) -> Calculation:
        answer, *others = self._all.at(point)
        mistakes: dict[float, Mistake] = {}
        for value, (mistake, _) in zip(others, self.wrong, strict=True):
            if same := mistakes.get(value):
                both = f"{mistake.explanation} Another slip gives this too. {same.explanation}"
                mistake = replace(mistake, explanation=both)
            mistakes[value] = mistake
        return Calculation(prompt, answer, mistakes, lambda: self._working(point))

    def require_four_digits_suffice(self, point: Point) -> None:
        """Whoever rounds at each operation must still be marked right."""
        right, (rounded,) = self.at(point), self._right.at(point, digits=4)
        if abs(rounded - right) > TOLERANCE / 2 * abs(right):
            raise Unsuitable("too many digits cancel")

    def put_into(self, outer: Callable[[Expression], Expression], preface: str) -> Quantity:
        """A function of this quantity. `preface` says where a mistake was made."""
        wrong = [
            (replace(mistake, explanation=f"{preface} {mistake.explanation}"), outer(formula))
            for mistake, formula in self.wrong
        ]
        return Quantity(self.setting, outer(self.formula), wrong)

    def _working(self, point: Point) -> Iterator[Block]:
        worked = WorkedExample(self.setting, exact(point))
        meaning = self.setting.definitions.get(self.formula)
        alone = (self.formula, None) if meaning is None else (meaning, self.formula)
        for formula, left in self.shown or [alone]:
            yield from worked.lines(formula, left)


def faulty(
    contract: str,
    output: str,
    right: Expression,
    feedback: Mapping[str, str],
    renamed: Mapping[Expression, Expression] = {},
) -> list[tuple[Mistake, Expression]]:
    """The first formula that each fault in `feedback` has for this output of the contract.

    `right` is in terms of the inputs. `renamed` takes the contract's symbols to the question's.
    A fault's own explanation is about a program and covers all its forms, so it would not fit.
    """
    found = []
    for fault in faults_named(feedback):
        way = next(
            way
            for way in fault.ways
            if isinstance(way, Formula) and contract in way.contracts
            if output in way.outputs or not way.outputs
        )
        inputs = {k.xreplace(renamed): v.xreplace(renamed) for k, v in way.inputs.items()}
        formula = way.outputs[output].xreplace(renamed) if way.outputs else right.xreplace(inputs)
        found.append((Mistake(fault.name, feedback[fault.name]), formula))
    return found
