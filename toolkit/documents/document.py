"""What a feature has to say, once for the terminal and for every kind of file."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from etaproof.derivations.errors import InputError
from etaproof.derivations.verdicts import AnyVerdict
from etaproof.documents import formats
from etaproof.documents.blocks import Block, Heading, Picture, VerdictLine
from etaproof.documents.files import require_ending, require_writable, write_files
lazy from etaproof.documents.pages import as_html

ENDINGS = (".html", ".htm", ".docx", ".md", ".qmd", ".tex", ".txt")


def require_format(path: Path | None) -> None:
    require_ending(path, *ENDINGS)
    if path and path.suffix.lower() == ".docx" and not shutil.which("pandoc"):
        raise InputError(
            "a Word file needs the program pandoc, which is not on PATH. Install it (winget "
            "install JohnMacFarlane.Pandoc, or apt install pandoc), or write .html, .md or .tex"
        )


@dataclass(frozen=True, repr=False)
class Document:
    """It prints as text, and shows with its equations in a notebook."""

    title: str
    blocks: Sequence[Block]
    """What a terminal shows of a result."""
    verdict: AnyVerdict | None = None
    details: Callable[[], Iterable[Block]] = tuple
    """What a file has besides. Figures and proofs take time, so they are made only for it."""

    @property
    def summary(self) -> str:
        return formats.as_text(self.blocks)

    def whole(self) -> list[Block]:
        """A verdict that closes the terminal's text, where it stays in view, opens a file."""
        blocks = sorted(self.blocks, key=lambda block: not isinstance(block, VerdictLine))
        return [Heading(1, self.title), *blocks, *self.details()]

    def files(self, path: Path) -> dict[Path, str | bytes]:
        """Markdown and LaTeX have their figures in a folder beside them."""
        require_format(path)
        blocks, ending = self.whole(), path.suffix.lower()
        if ending in (".html", ".htm"):
            return {path: as_html(self.title, blocks)}
        if ending in (".docx", ".txt"):
            return {path: (formats.as_word if ending == ".docx" else formats.as_text)(blocks)}
        named = formats.picture_file
        text = formats.as_latex(blocks) if ending == ".tex" else formats.as_markdown(blocks, named)
        pictures = {path.parent / named(b): b.png for b in blocks if isinstance(b, Picture)}
        return {**pictures, path: text}

    def write(self, path: str | Path) -> None:
        """In the format that the name ends in: .html, .docx, .md, .qmd, .tex or .txt."""
        require_writable([Path(path)])
        write_files(self.files(Path(path)))

    def __repr__(self) -> str:
        return formats.as_text(self.whole())

    def _repr_markdown_(self) -> str:
        return formats.as_markdown(self.whole())


class Presented(ABC):
    """A result that prints as its command does, and can write its report."""

    @abstractmethod
    def document(self) -> Document: ...

    def write(self, path: str | Path) -> None:
        """In the format that the name ends in: .html, .docx, .md, .qmd, .tex or .txt."""
        self.document().write(path)

    def __repr__(self) -> str:
        return self.document().summary
