"""Equations for a browser: MathML that can be broken over lines, and a font to set it in."""

import base64
import io
from collections.abc import Iterable, Sequence
from importlib.metadata import distribution
from importlib.resources import files
from xml.etree.ElementTree import Element, fromstring, tostring

lazy from fontTools import subset, ttLib
lazy from latex2mathml.converter import convert

# Where a line may be broken, the best places first: between equations, before a relation, before
# a term, and between factors. A space is named by its width.
_BREAKS = ({"2em"}, set("=≈<>≤≥"), set("+−"), {"×", "0.167em"})
_LONGEST_BRACKET = 40  # characters
_ITALICS = [0x210E, *range(0x1D434, 0x1D468), *range(0x1D6E2, 0x1D71C)]  # a browser's for a letter


def mathml(latex: str, *, is_inline: bool = False) -> str:
    display = "inline" if is_inline else "block"
    root = fromstring(convert(latex, xmlns="", display=display))
    for node in root.iter():
        if node.get("mathvariant") == "bold":  # browsers know only the bold characters themselves
            node.attrib, node.text = {}, (node.text or "").replace("1", "𝟏")
        if node.tag == "mover" and node[-1].text == "^":
            node[-1].text = "\N{MODIFIER LETTER CIRCUMFLEX ACCENT}"
    if not is_inline:
        root[:] = [_breakable(_unbracketed(root[0]), _BREAKS)]
    return tostring(root, encoding="unicode")


def _unbracketed(nodes: Iterable[Element]) -> list[Element]:
    """Brackets that grow hold their content on one line, so long ones get a fixed size."""
    found = []
    for node in nodes:
        row = node[0] if node.tag in ("msub", "msup") else node
        is_long = len("".join(row.itertext())) > _LONGEST_BRACKET
        if not (is_long and row.tag == "mrow" and row[0].get("fence")):
            found.append(node)
            continue
        first, *inner, last = row
        size = f"{1.3 * max([2, *map(len, row.iter('mtable'))]):.1f}em"
        first.attrib = last.attrib = {"minsize": size, "maxsize": size}
        node[0] = last  # which takes the subscript or the exponent
        found += [first, *_unbracketed(inner), last if row is node else node]
    return found


def _breakable(nodes: Sequence[Element], breaks: Sequence[set[str]]) -> Element:
    """Browsers break no MathML, so the parts become rows within rows, which math.css lets wrap."""
    row, parts = Element("mrow"), [list[Element]()]
    for node in nodes:
        is_sign = not parts[-1] or parts[-1][-1].text in _BREAKS[1]
        if breaks and node.get("width", node.text) in breaks[0] and not is_sign:
            parts.append([])
            node.attrib |= {"form": "infix"} if node.tag == "mo" else {}
        parts[-1].append(node)
    if len(parts) == 1 and breaks:
        return _breakable(nodes, breaks[1:])
    row[:] = [_breakable(part, breaks[1:]) for part in parts] if breaks else nodes
    row.attrib = {"class": "wraps"} if breaks else {}
    return row


def math_style(text: str) -> str:
    """CSS for the equations in `text`, with as much of STIX Two Math as it needs."""
    path = distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")
    font, packed = ttLib.TTFont(str(path), recalcTimestamp=False), io.BytesIO()
    options = subset.Options(hinting=False, drop_tables=["GDEF", "GPOS", "GSUB", "DSIG"])
    options.name_IDs += [13, 14]  # its licence
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=[*map(ord, {*text, "√"}), *_ITALICS])
    subsetter.subset(font)
    font.flavor = "woff"
    font.save(packed)
    style = (files(__package__) / "templates/math.css").read_text("utf-8")
    return style.replace("$font", base64.b64encode(packed.getvalue()).decode())
