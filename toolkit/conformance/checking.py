"""Checking an implementation that can be called."""

from collections.abc import Callable, Iterable, Sequence

from etaproof.conformance.answers import Answer, read_reply
from etaproof.conformance.cases import Case
from etaproof.conformance.contracts import contract_named
from etaproof.conformance.contracts.base import Contract
from etaproof.conformance.document import Report
from etaproof.conformance.judging import Judge
from etaproof.conformance.minimise import minimised
from etaproof.conformance.outcome import Counterexample, Source
from etaproof.conformance.settings import SECONDS, Settings
from etaproof.conformance.targets import Target
from etaproof.conformance.targets.function import FunctionTarget
from etaproof.conformance.targets.program import ProgramTarget
from etaproof.derivations.errors import InputError
from etaproof.derivations.time_limit import require_timeout

Progress = Callable[[Sequence[Case]], Iterable[Case]]
# A smaller input would be judged after other calls, so it would not show the same thing.
_NOT_MINIMISED = {"depends-on-history", "draw-for-mean"}


def check(
    contract: str,
    function: Callable[..., object] | None = None,
    *,
    command: str | Sequence[str] | None = None,
    seed: int = 0,
    strict: bool = False,
    digits: int | None = None,
    expect: str | None = None,
    timeout: float = SECONDS,
) -> Report:
    """Judge a Python function, or a program that exchanges JSON Lines, against the exact answers.

    `contract` is "scalar", "posterior", "linear", "correlation", "shrinkage" or "individual".
    With `strict`, extreme and degenerate inputs count too. `digits` asks for no more than that
    many correct digits, for an iterative method. `expect` names the shrinkage convention that is
    required. `timeout` is in seconds, for each call.
    """
    settings, timeout = Settings(seed, strict, digits, expect), require_timeout(timeout)
    options = f", seed={seed}{settings.as_keywords()}"
    if function is not None and command is None:
        target = FunctionTarget(function, timeout)
        repeat = f"etaproof.check({contract!r}, {target.name}{options})"
        return check_target(contract, target, settings, repeat)
    if command is None or function is not None:
        raise InputError("give either a function or a command")
    with ProgramTarget(command, timeout) as program:
        repeat = f"etaproof.check({contract!r}, command={command!r}{options})"
        return check_target(contract, program, settings, repeat)


def check_target(
    name: str, target: Target, settings: Settings, repeat: str, progress: Progress = iter
) -> Report:
    contract = contract_named(name)
    judge, cases = Judge(contract, settings), contract.plan(settings.seed)
    judge.prepare(cases)
    target.expect(list(contract.arguments))
    source = Source.of(target.name, target.files, repeat)
    ordinary = [case for case in cases if case.is_ordinary]
    judge.take_ordinary(ordinary, _answers(contract, target, progress(ordinary)))
    # Minimise before the extreme cases, which a program may not survive.
    counterexample = _counterexample(judge, target)
    extreme = [case for case in cases if not case.is_ordinary]
    judge.take_extreme(extreme, _answers(contract, target, progress(extreme)))
    return judge.report(source, counterexample or _counterexample(judge, target))


def _answers(contract: Contract, target: Target, cases: Iterable[Case]) -> dict[int, Answer]:
    return {
        case.number: read_reply(target.call(case.arguments), contract.shapes(case.arguments))
        for case in cases
    }


def _counterexample(judge: Judge, target: Target) -> Counterexample | None:
    trial = first = judge.deciding_trial()
    if trial is None:
        return None
    if trial.problem and _NOT_MINIMISED.isdisjoint(cause.fault.name for cause in judge.causes):
        trial = minimised(trial, target, judge.settings.digits)
    return Counterexample(trial, trial is not first, target.reproduction(trial.case.arguments))
