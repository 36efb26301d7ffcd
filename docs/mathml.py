"""A MkDocs hook: equations become MathML, so that the site needs no script to show them."""

import re

from etaproof.documents.formats import mathml

_EQUATION = re.compile(r"^\$\$\n(.+)\n\$\$$|(?<=\| )\$([^$\n]+)\$(?= \|)", re.MULTILINE)


def on_page_markdown(markdown: str, **_: object) -> str:
    def shown(match: re.Match[str]) -> str:
        if match[1]:
            return f'<div style="overflow-x: auto; padding: 0.4em">{mathml(match[1])}</div>'
        return mathml(match[2], "inline")

    return _EQUATION.sub(shown, markdown)
