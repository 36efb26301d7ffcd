"""One HTML file that needs no network."""

import base64
import hashlib
import re
from collections.abc import Sequence
from importlib.resources import files

import jinja2

from etaproof.derivations.verdicts import AnyVerdict
from etaproof.documents.blocks import Block, Table, sections, text_of
from etaproof.documents.formats import picture_inline
from etaproof.documents.mathml import math_style, mathml
from etaproof.documents.plain import printable


def render(package: str, template: str, **facts: object) -> str:
    """A file in the package's templates folder. What is put into it is escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"mathml": mathml, "inline": picture_inline}
    templates.filters["is_long"] = lambda cell: re.search(r"\S{18}|.{32}", text_of(cell))
    templates.filters["kind"] = lambda own: (
        "Verdict" if isinstance(own, AnyVerdict) else type(own).__name__
    )
    return printable(templates.get_template(template).render(facts))


def page(title: str, body: str, script: str = "", style: str = "") -> str:
    """The page's policy lets nothing load, and no script run but this one."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style += math_style(body) if "<math" in body else ""
    parts = {"title": title, "body": body, "script": script, "digest": digest, "style": style}
    return render(__package__, "page.html.jinja", **parts)


def as_html(title: str, blocks: Sequence[Block]) -> str:
    body = render(__package__, "blocks.html.jinja", blocks=blocks, sections=sections(blocks))
    sorts = any(isinstance(block, Table) and block.is_sortable for block in blocks)
    return page(title, body, (files(__package__) / "templates/sort.js").read_text("utf-8") * sorts)
