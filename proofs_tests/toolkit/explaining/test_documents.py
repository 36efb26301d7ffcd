"""What `explain` writes, in each format, and a run's methods section."""

import json
import re
import shutil
import subprocess
import zipfile
from itertools import takewhile
from xml.etree import ElementTree

import pytest
import sympy as sp

import etaproof
from etaproof.derivations.catalogue import INTRODUCTIONS, TOPICS, statements
from etaproof.derivations.results import scalar
from etaproof.derivations.statements import chain
from etaproof.documents.blocks import Aside, Code, Heading, Lines, Math, Table, sections
from etaproof.documents.document import Document
from etaproof.documents.formats import as_markdown
from etaproof.documents.pages import as_html
from etaproof.explaining import results

AWKWARD = r"<script>x</script> \input{x} $a$ [b](c) *d* 50% a_b #1 ![e](f.png) 李"
TEXTS = Document(
    AWKWARD,
    [
        Heading(2, AWKWARD),
        AWKWARD,
        Aside(AWKWARD),
        Table([[AWKWARD]] * 2),
        Lines([AWKWARD]),
        Code(f"```\n{AWKWARD}"),
    ],
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def everything():
    return etaproof.explain()


def test_every_result_is_set_out_and_proved(everything):
    anchors = [block.anchor for block in everything.blocks if getattr(block, "anchor", "")]
    assert anchors == [statement.name for statement in statements(())]
    assert everything.verdict == "proved"


@pytest.fixture(scope="module")
def topics(everything):
    """Each topic's blocks, after its heading."""
    starts = [k for k, block in enumerate(everything.blocks) if block in sections([block])]
    ends = [*starts[1:], None]
    return {
        topic: everything.blocks[start + 1 : end]
        for topic, start, end in zip(TOPICS, starts, ends, strict=True)
    }


def equations(block):
    """Each as its sides, without the signs between them."""
    parts = block.text.split(",  ") if isinstance(block, Math) else []
    return [re.split(" [=≈] ", part) for part in parts]


def names_in(text, names):
    """Those of the names that stand in the text, and what is left of it."""
    found = set()
    for name in sorted(names, key=len, reverse=True):
        own = rf"(?<![a-zA-Z_]){re.escape(name)}(?![a-zA-Z_₀-₉\u0302])"
        text, count = re.subn(own, " ", text)
        found |= {name} if count else set()
    return found, text


def listed(blocks):
    return [symbol.text for symbol, _ in blocks[1].rows[1:]]


def definitions(blocks):
    """Each block, with the names that it defines."""
    is_defining = False
    for block in blocks:
        if isinstance(block, str):
            is_defining = block == "Write" or block.endswith(" derives")
        yield block, [sides[0] for sides in equations(block) if is_defining]


def examples(blocks):
    """The equations that each example takes as given, and those that it works out."""
    for k, block in enumerate(blocks):
        if block in ("Take", "But take"):
            given = list(takewhile(lambda own: own != "Then", blocks[k + 1 :]))
            worked = takewhile(lambda own: isinstance(own, Math), blocks[k + len(given) + 2 :])
            yield [[e for own in part for e in equations(own)] for part in (given, worked)]


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_opens_with_its_question_and_its_one_table_of_symbols(topics, topic):
    question, table, *rest = topics[topic]
    assert question.endswith("?")
    assert table.rows[0] == ["Symbol", "Meaning"]
    assert not [own for own in rest if isinstance(own, Table) and own.rows[0] == table.rows[0]]
    assert len(set(names := listed(topics[topic]))) == len(names)


@pytest.mark.parametrize("topic", TOPICS)
def test_every_symbol_in_an_equation_is_in_the_table(topics, topic):
    notation = (
        r"∂|∫|\bd(?=[ηz])|\b(exp|log|tr|lim|at|a?cos|erf|sign|mean|Var|[EINSπ]|e(?=[−+]\d))\b"
    )
    for block in (block for block in topics[topic] if isinstance(block, Math)):
        text = re.sub(r"[ᵀ𝟙]|\d(e[−+])\d", " ", re.sub(r"(?<=[ωsσ])[⁴⁶]", "²", block.text))
        _, left = names_in(re.sub(r" d(?=[ηz])", " ", text), listed(topics[topic]))
        left = re.sub(notation, "", re.sub("[⁰¹²³⁴⁻]", " ", left))
        assert not any(map(str.isalpha, left)), (left, block.text)


@pytest.mark.parametrize("topic", TOPICS)
def test_no_formula_uses_a_name_before_its_definition(topics, topic):
    meanings = {own.name: own.setting.definitions for own in statements([topic])}
    defined, needed = set(), set()
    for block, names in definitions(topics[topic]):
        if isinstance(block, Heading) and block.anchor:
            needed = {symbol.name for symbol in meanings[block.anchor]}
        for first, *others in equations(block):
            text = " ".join(others if names else [first, *others])
            assert names_in(text, listed(topics[topic]))[0] & needed <= defined, block.text
            defined |= {first} & set(names)


@pytest.mark.parametrize("topic", ["scalar", "shrinkage"])
def test_the_fraction_retained_is_derived_before_it_is_named(topic):
    document = etaproof.explain(topic)
    assert document.blocks[0] == INTRODUCTIONS[topic].question
    lines = [block.text for block in document.blocks if isinstance(block, Math)]
    first = next(k for k, line in enumerate(lines) if "λ" in line)
    assert lines[first].startswith("λ = ω²/(ω² + s²)")
    assert lines[first - 1].endswith("= ω² z/(ω² + s²)")


@pytest.mark.parametrize("topic", TOPICS)
def test_an_example_uses_only_numbers_that_it_has_given_or_computed(topics, topic):
    def numbers(*texts):
        return {own for text in texts for own in re.findall(r"\d+\.?\d*(?:e[−+]\d+)?", text)}

    names = listed(topics[topic])
    for given, worked in examples(topics[topic]):
        known = numbers(*(value for _, value in given))
        valued = {name for name, _ in given}
        computed = {sides[0] for sides in worked} - valued
        for first, *middle, value in worked:
            formulas = [first, *(own for own in middle if names_in(own, names)[0])]
            count = {str(len(v.split(","))) for _, v in given if first.startswith("mean(")}
            assert numbers(*middle) <= known | numbers(*formulas) | count, (first, middle)
            # A name gets its value from a formula, and before any other formula needs it.
            assert middle or not re.fullmatch(r"\w+|(S|mean)\(.*\)", first), first
            used = names_in(" ".join(formulas[first in names :]), names)[0]
            assert used & computed <= valued, (first, middle)
            known |= numbers(value)
            valued.add(first)


def test_a_result_by_name_stands_alone_and_is_not_repeated_beside_its_topic():
    text = repr(etaproof.explain("retained-falls"))
    for words in ("η ~ N(0, ω²)", "the fraction of z that is retained", "λ = ω²/(ω² + s²)"):
        assert text.index(words) < text.index("Claim")
    blocks = etaproof.explain("scalar-completed-square", "ebe-variance", "shrinkage").blocks
    anchors = [block.anchor for block in blocks if getattr(block, "anchor", "")]
    assert anchors == [own.name for own in statements(["scalar-completed-square", "shrinkage"])]


def test_the_equations_have_no_clutter(everything):
    for block in everything.blocks:
        if isinstance(block, Heading):
            is_example = block.text == "Example"  # where a symbol's value may be 1
        elif isinstance(block, Math):
            assert not re.search(r"\d\.0(?!\d)|Matrix|\+ -", block.latex), block
            assert is_example or not re.search(r"(?<![\d.^{])\b1 \\, ", block.latex), block


def test_an_example_takes_the_users_numbers():
    # 0.16 / (0.16 + 0.04) = 0.8, and 0.8 × 0.25 = 0.2
    text = repr(etaproof.explain("scalar-mean", z=0.25, s2=0.04, omega2=0.16))
    assert "λ = ω²/(ω² + s²) = 0.16/(0.16 + 0.04) = 0.8" in text
    assert "η̂ = λ z = 0.8 × 0.25 = 0.2" in text


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("scalar-mean", {"omega2": -1}),
        ("scalar-mean", {"height": 2}),
        ("scalar-mean", {"z": "__import__('os')"}),
        ("ebe-covariance", {"Omega": [[1, 2], [2, 1]]}),
        ("no-such-result", {}),
    ],
)
def test_numbers_that_do_not_fit_are_refused(name, values):
    with pytest.raises(etaproof.InputError):
        etaproof.explain(name, **values)


@pytest.mark.parametrize("typed", ["1,0.5;0.5,2", "[1, 0.5; 0.5, 2]", "[[1, 0.5], [0.5, 2]]"])
def test_a_matrix_may_be_typed(typed):
    assert "Ω = [1, 0.5; 0.5, 2]" in repr(etaproof.explain("ebe-covariance", Omega=typed))


def test_a_wrong_step_is_never_called_proved(monkeypatch):
    right = scalar.mean_and_mode()
    wrong = chain(scalar.ebe).equals(2 * scalar.ebe + sp.S.One, "a planted error")
    planted = type(right)(right.name, right.title, right.setting, (wrong,))
    monkeypatch.setattr(results, "statements", lambda names: [planted])
    document = etaproof.explain("scalar")
    assert document.verdict == "refuted"
    assert "Refuted: a planted error" in repr(document)


def test_markdown_has_one_block_an_equation(everything):
    text = everything._repr_markdown_()
    count = sum(isinstance(block, Math) for block in everything.blocks)
    assert len(re.findall(r"\n\n\$\$\n.+\n\$\$(?=\n)", text)) == count
    assert r"\begin{align" not in text


def test_the_page_is_offline_and_all_its_mathematics_is_understood(everything):
    page = as_html("", everything.whole())
    assert not re.search(r"<script|src=|<link", page)
    for equation in re.findall("<math.*?</math>", page, re.S):
        assert "\\" not in "".join(ElementTree.fromstring(equation).itertext()), equation


@needs("pdflatex")
def test_latex_compiles_and_text_stays_text(everything, tmp_path):
    Document("All", [*everything.blocks, *TEXTS.blocks]).write(tmp_path / "all.tex")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]


@needs("pandoc")
def test_word_has_editable_equations_and_text_stays_text(everything, tmp_path):
    Document("All", [*everything.blocks, *TEXTS.blocks]).write(tmp_path / "all.docx")
    body = zipfile.ZipFile(tmp_path / "all.docx").read("word/document.xml").decode()
    assert body.count("<m:oMathPara>") == sum(isinstance(b, Math) for b in everything.blocks)
    assert (
        "".join(ElementTree.fromstring(body).itertext()).count(AWKWARD) == 8
    )  # once in the contents


def test_word_without_pandoc_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(etaproof.InputError, match="needs the program pandoc"):
        TEXTS.write(tmp_path / "a.docx")
    assert not list(tmp_path.iterdir())


def test_text_stays_text_in_pages():
    assert "<script>" not in as_html(AWKWARD, TEXTS.whole()) + as_markdown(TEXTS.blocks[:-1])


def test_methods_state_what_the_audit_found(shared):
    (control,) = shared.rglob("pheno_real.mod")
    text = " ".join(repr(etaproof.methods(control, subject="2")).split())
    # The control stream asks for INTERACTION, and NONMEM 7.4 prints SD shrinkage first.
    for words in ("is a mode", "(interaction)", "on the SD scale", "Subject 2", "is pass"):
        assert words in text


def test_methods_define_each_printed_shrinkage():
    text = " ".join(repr(etaproof.methods(etaproof.example_run())).split())
    assert "var shrinkage (%): shrinkage is on the variance scale" in text
    assert "sd shrinkage (%): shrinkage is on the SD scale" in text


def test_methods_do_not_vouch_for_a_faulty_run(tmp_path):
    folder = shutil.copytree(etaproof.example_run(), tmp_path / "run")
    table = folder / "eta.csv"
    header, first, *rest = table.read_text("utf-8").splitlines()
    cells = first.split(",")
    table.write_text("\n".join([header, ",".join([cells[0], "0.9", *cells[2:]]), *rest]))
    document = etaproof.methods(folder)
    assert document.verdict == "fault"
    assert "confirmed that" not in " ".join(repr(document).split())


def test_the_command(cli, tmp_path):
    done = cli("explain", "scalar-mean", "--set", "omega2=0.16", "-o", "a.md", "--json")
    assert (done.returncode, json.loads(done.stdout)["verdict"]) == (0, "proved")
    assert "0.16" in (tmp_path / "a.md").read_text("utf-8")
    assert cli("explain").returncode == cli("explain", "--all", "-o", "a.pdf").returncode == 2
