import json
import pickle
import time
from graphlib import TopologicalSorter

import pytest

import etaproof
from etaproof.derivations.time_limit import OutOfTime, time_limit
from etaproof.runs.verdicts import Verdict


def test_no_module_is_part_of_a_circle_of_imports():
    """With lazy and typing-only imports, and those between a package and its own modules."""
    graph = pytest.importorskip("grimp").build_graph("etaproof", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


def test_every_public_name_is_there():
    assert [getattr(etaproof, name).__name__ for name in etaproof.__all__] == etaproof.__all__
    assert etaproof.__version__[0].isdigit()


def test_a_verdict_is_a_type_that_acts_as_its_word():
    verdict = etaproof.audit(etaproof.example_run()).verdict
    assert pickle.loads(pickle.dumps(verdict)) is Verdict.PASS
    assert [verdict, f"{verdict}", repr(verdict), json.dumps(verdict)] == [
        "pass",
        "pass",
        "'pass'",
        '"pass"',
    ]


def test_an_inner_time_limit_ends_with_the_outer():
    def nested():
        with time_limit(0.2), time_limit(60):
            for _ in range(3000):
                time.sleep(0.01)

    with pytest.raises(OutOfTime):
        nested()
