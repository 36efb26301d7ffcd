"""Small inputs with independent right values. Each expected.json says where they are from."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from etaproof import InputError, audit, diagnose, estimate, methods

CASES = Path(__file__).with_name("cases")


@pytest.mark.parametrize("name", sorted(folder.name for folder in CASES.iterdir()))
def test_a_case_has_its_known_answer(name):
    wanted = json.loads((CASES / name / "expected.json").read_text(encoding="utf-8"))
    path = CASES / name / wanted["command"][1]
    if "refused" in wanted:
        with pytest.raises(InputError, match=wanted["refused"]):
            estimate(path)
    elif "verdicts" in wanted:
        assert audit(path).verdict in wanted["verdicts"]
    elif "population" in wanted:
        found = estimate(path).predictions(samples=256).population
        assert found == pytest.approx(wanted["population"], rel=1e-7)
    else:  # the values have six decimals
        np.testing.assert_allclose(estimate(path).eta, wanted["eta"], rtol=0, atol=2e-6)


@pytest.mark.parametrize(("name", "patterns"), [("data.csv", 42), ("lag-beyond-interval.csv", 12)])
def test_nonmems_own_predictions_for_54_dosing_patterns(shared, name, patterns):
    folder = shared / "cases" / "dosing" / "nmtest"
    found, data = estimate(folder / "run.ctl", folder / name, starts=1), pd.read_csv(folder / name)
    own = found.predictions(samples=256)
    assert len(found.ids) == patterns
    assert len(found.doubts) == patterns * (name != "data.csv")
    # NONMEM printed five digits.
    assert own.population == pytest.approx(
        data["DV"][data["EVID"] == 0].to_numpy(), rel=1e-4, abs=1e-4
    )


def test_a_doubt_reaches_every_command(cli, tmp_path):
    run, words = CASES / "audit-ss-lag-beyond-interval" / "run.ctl", "a lag exceeds II"
    done = cli("estimate", run, "--json", "-o", "etas.csv")
    assert done.returncode == 3
    assert words in json.loads(done.stdout)["subjects"][0]["doubt"]
    assert words in pd.read_csv(tmp_path / "etas.csv")["doubt"][0]
    assert words in cli("estimate", run).stdout
    assert words in audit(run).tables[0].subjects[0].detail
    assert words in str(diagnose(run))
    assert words in str(methods(run))
