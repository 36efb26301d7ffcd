"""Writing outputs whole or not at all, and never over anything that would be lost.

A document ends in its own checksum, which shows later whether anyone has worked on it. A CSV file
has no place for one, so there the checksum is the last digits of the file's time of change.
"""

import hashlib
import os
import shutil
import stat
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from etaproof.derivations.errors import InputError

_COMMENTS = dict.fromkeys((".html", ".htm", ".md", ".qmd", ".xml"), b"<!-- %b -->")
_COMMENTS |= {".tex": b"%% %b", ".txt": b"%b", ".docx": b"%b"}


def require_ending(path: Path | None, *endings: str) -> None:
    if path and path.suffix.lower() not in endings:
        raise InputError(f"{path} cannot be written: its name must end in {' or '.join(endings)}")


def require_writable(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Refuse what can be refused before any work is done."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path} is an input or another output, and is not written over")
        if not path.resolve().parent.is_dir():
            raise InputError(f"{path} cannot be written: there is no folder {path.parent}")
        if path.suffix.lower() in _COMMENTS:
            _require_nothing_lost(path, b"")
        taken.add(path.resolve())


def _last_line(content: bytes, ending: str) -> bytes:
    """Git on Windows changes line ends, which is no edit."""
    digest = hashlib.sha256(content.replace(b"\r", b"")).hexdigest()[:16]
    return _COMMENTS[ending] % f"Written by etaproof, with the checksum {digest}".encode()


def _stamp(content: bytes, nanoseconds: int) -> int:
    """That time, moved by under 10 ms in the steps of 100 ns that Windows keeps."""
    return nanoseconds - nanoseconds % 10**7 + zlib.crc32(content) % 10**5 * 100


def _write_with_checksum(draft: Path, content: bytes, ending: str) -> None:
    if ending == ".docx":  # a ZIP archive ends with the length of its comment, and then that
        content = content[:-2] + (len(_last_line(b"", ending)) + 2).to_bytes(2, "little")
    draft.write_bytes(
        content + (b"\n%b\n" % _last_line(content, ending) if ending in _COMMENTS else b"")
    )
    with suppress(OSError):  # without the stamp, the file is only harder to replace
        os.utime(draft, ns=(now := time.time_ns(), _stamp(content, now)))


def _require_nothing_lost(path: Path, new: bytes) -> None:
    with _writing(path):
        if not path.exists():
            return
        if not path.is_file() or not (status := path.stat()).st_mode & stat.S_IWUSR:
            raise InputError(f"{path} cannot be written: it is read-only, or not a regular file")
        with path.open("r+b") as stream:  # which fails while Excel or Word has it open
            old, ending = stream.read(), path.suffix.lower()
    above, _, last = old.rstrip().rpartition(b"\n")
    is_ours = status.st_mtime_ns == _stamp(old, status.st_mtime_ns)
    is_ours = last == _last_line(above, ending) if ending in _COMMENTS else is_ours
    if not is_ours and not set(old.splitlines()) <= set(new.splitlines()):
        raise InputError(
            f"{path} is not written over, because it may hold your own work: it was edited, or is "
            "not etaproof's. Name another file, or delete this one"
        )


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """None is replaced until all are written."""
    with ExitStack() as drafts:
        for path, content in reversed(list(contents.items())):
            raw = content.encode(errors="replace") if isinstance(content, str) else content
            _require_nothing_lost(path, raw)
            draft = drafts.enter_context(_staged(path))
            if path.suffix == ".png":
                draft.parent.mkdir(exist_ok=True)
            _write_with_checksum(draft, raw, path.suffix.lower())


def require_new_folder(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder; name a new one")
    if folder.resolve() == Path.cwd():
        raise InputError(f"{folder} is the working folder; name a new one inside it")


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    require_new_folder(folder)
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
