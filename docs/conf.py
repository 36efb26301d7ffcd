"""The site: `sphinx-build -W docs site`. It and its search work from a folder, with no network."""

import logging
import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.transforms import SphinxTransform

from etaproof.documents.mathml import math_style, mathml

project = html_title = "etaproof"
extensions = ["myst_parser"]
myst_enable_extensions = ["dollarmath"]
myst_dmath_allow_space = False
myst_heading_anchors = 3
smartquotes = False  # they would turn an option's two hyphens into a dash
html_theme = "furo"
html_math_renderer = "mathml"
html_css_files = ["math.css"]
html_show_copyright = html_copy_source = html_use_index = False
html_show_search_summary = False  # a page in a folder may not fetch another
logging.getLogger("fontTools").setLevel(logging.WARNING)


class IndexNames(SphinxTransform):
    """An option, or a word in capitals, is found as it is typed, at the place that has it."""

    default_priority = 500

    def apply(self):
        seen = set()
        for node in list(self.document.findall(nodes.literal)):
            for name in set(re.findall(r"--[a-z]+|\$?\b[A-Z_]{4,}\b", node.astext())) - seen:
                seen.add(name)
                node["ids"].append(anchor := f"name-{len(seen)}")
                node += addnodes.index(entries=[("single", name, anchor, "main", None)])


def visit_math(writer, node):
    is_inline = isinstance(node, nodes.math)
    own = mathml(node.astext(), is_inline=is_inline)
    writer.body.append(own if is_inline else f'<div class="equation">{own}</div>')
    raise nodes.SkipNode


def write_math_style(app, error):
    if not error:
        pages = "".join(page.read_text("utf-8") for page in Path(app.outdir).rglob("*.html"))
        Path(app.outdir, "_static/math.css").write_text(math_style(pages), "utf-8")


def setup(app):
    app.add_html_math_renderer("mathml", (visit_math, None), (visit_math, None))
    app.add_transform(IndexNames)
    app.connect("build-finished", write_math_style)
