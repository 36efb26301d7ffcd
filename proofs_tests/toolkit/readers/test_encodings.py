"""Files as Windows saves them, and files that are not text."""

import gzip
import zipfile

import pytest
from nonmem_runs import write_run

import etaproof

NAMES = ["Müller", "Møller", "Zoë – 2"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_names_keep_their_letters(tmp_path, encoding):
    rows = "".join(f"{name}\t0.{k}\r\n" for k, name in enumerate(NAMES, 1))
    mark = "\ufeff" * (encoding == "utf-16-be")
    (tmp_path / "eta.txt").write_bytes(f"{mark}ID\teta_µ\r\n{rows}".encode(encoding))
    study = etaproof.diagnose(tmp_path / "eta.txt").study
    assert (study.ids, study.names, study.eta.ravel().tolist()) == (
        NAMES,
        ["eta_µ"],
        [0.1, 0.2, 0.3],
    )


def test_one_byte_of_another_encoding_spoils_no_other_letter(tmp_path):
    (tmp_path / "eta.csv").write_bytes("ID,eta\nZürich,0.1\n".encode() + "µ,0.2\n".encode("cp1252"))
    assert etaproof.diagnose(tmp_path / "eta.csv").study.ids == ["Zürich", "µ"]


def test_a_whole_run_may_be_in_utf_16(tmp_path):
    write_run(tmp_path).rename(tmp_path / "run1.txt")
    for path in tmp_path.iterdir():
        path.write_text(path.read_text("utf-8"), "utf-16")
    assert etaproof.audit(tmp_path / "run1.txt").verdict == "pass"


def test_a_derivation_may_be_in_utf_16(cli, tmp_path):
    (tmp_path / "a.txt").write_text("ω > 0\n(ω + η)² = ω² + 2ωη + η²\n", "utf-16")
    assert cli("steps", "a.txt").returncode == 0


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("data.xlsx", "a workbook"),
        ("run.zip", "an archive"),
        ("renamed.csv", "a workbook or a ZIP archive"),
        ("fit.rds", "an R object"),
    ],
)
def test_what_is_not_text_is_named(tmp_path, name, kind):
    run = write_run(tmp_path)
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("a", "b")
    if name == "fit.rds":
        (tmp_path / name).write_bytes(gzip.compress(b"X\n"))
    with pytest.raises(etaproof.InputError, match=f"{name} is {kind};"):
        etaproof.estimate(run, tmp_path / name)
    with pytest.raises(etaproof.InputError, match=f"{name} is {kind};"):
        etaproof.audit(run, data=tmp_path / name) if name.endswith("csv") else etaproof.audit(
            tmp_path / name
        )
