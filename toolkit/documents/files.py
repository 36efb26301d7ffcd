"""Writing outputs whole or not at all, and never over anything that would be lost.

A document ends in its own checksum, which shows later whether anyone has worked on it. A CSV file
has no place for one, so it is known by its lines, or by a header that only etaproof writes.
"""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from etaproof.derivations.errors import InputError

_COMMENTS = dict.fromkeys((".html", ".htm", ".md", ".qmd", ".xml"), b"<!-- %b -->")
_COMMENTS |= {".tex": b"%% %b", ".txt": b"%b", ".docx": b"%b"}


def require_ending(path: Path | None, *endings: str) -> None:
    if path and path.suffix.lower() not in endings:
        raise InputError(f"{path} cannot be written: its name must end in {' or '.join(endings)}")


def require_writable(
    outputs: Iterable[Path | None], inputs: Iterable[Path] = (), own_header: str = ""
) -> None:
    """Refuse what can be refused before any work is done."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is an input or another output, and is not written over")
        if not path.resolve().parent.is_dir():
            raise InputError(f"{path} cannot be written: there is no folder {path.parent}")
        if own_header or path.suffix.lower() in _COMMENTS:
            _require_nothing_lost(path, b"", own_header)
        taken.add(path.resolve())


def _checksum(content: bytes) -> bytes:
    """Git on Windows changes line ends, which is no edit."""
    digest = hashlib.sha256(content.replace(b"\r", b"")).hexdigest()
    return f"Written by etaproof, with the checksum {digest[:16]}".encode()


def _with_checksum(content: bytes, ending: str) -> bytes:
    def line() -> bytes:
        return b"\n" + _COMMENTS[ending] % _checksum(content) + b"\n"

    if ending == ".docx":  # a ZIP archive ends with the length of its comment, and then that
        content = content[:-2] + len(line()).to_bytes(2, "little")
    return content + line() if ending in _COMMENTS else content


def _require_nothing_lost(path: Path, new: bytes, own_header: str) -> None:
    with _writing(path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} cannot be written: it is not a regular file")
        old = path.read_bytes() if path.exists() else b""
    above, _, last = old.rstrip().rpartition(b"\n")
    is_ours = _checksum(above) in last or (own_header and re.match(own_header.encode(), old))
    if not is_ours and not set(old.splitlines()) <= set(new.splitlines()):
        raise InputError(
            f"{path} is not written over, because it may hold your own work. Name another file, "
            "or delete this one"
        )


def write_files(contents: Mapping[Path, str | bytes], own_header: str = "") -> None:
    """None is replaced until all are written. `own_header` is a pattern for a table to replace."""
    with ExitStack() as drafts:
        for path, content in reversed(list(contents.items())):
            raw = content.encode(errors="replace") if isinstance(content, str) else content
            _require_nothing_lost(path, raw, own_header)
            draft = drafts.enter_context(_staged(path))
            if path.suffix == ".png":
                draft.parent.mkdir(exist_ok=True)
            draft.write_bytes(_with_checksum(raw, path.suffix.lower()))


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder; name a new one")
    if folder.resolve() == Path.cwd():
        raise InputError(f"{folder} is the working folder; name a new one inside it")
    with _staged(folder) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text, encoding="utf-8", newline="")
        if folder.exists():
            folder.resolve().rmdir()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    final = path.resolve()
    draft = final.with_name(f".etaproof-{uuid.uuid4().hex}")
    try:
        with _writing(path):
            yield draft
            os.replace(draft, final)
    finally:
        if os.path.isdir(draft):
            shutil.rmtree(draft)
        elif os.path.exists(draft):
            draft.unlink()
