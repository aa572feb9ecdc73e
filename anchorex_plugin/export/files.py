"""Writing a file so that a reader never sees half of it."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from uuid import uuid4

from anchorex_plugin.ir.errors import MissingFileError

PathLike = str | os.PathLike[str]


def write_atomically(path: PathLike, text: str) -> None:
    """Replace a file's content in one step, keeping its permissions. After a failure the old content is intact."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise MissingFileError(f"Cannot write {os.fspath(path)}: there is no folder {target.parent}.")
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
            Path(path).write_bytes(text.encode())
        else:
            _replace(target, text)
    except OSError as error:  # which names the draft, or no file at all
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from error


def _replace(target: Path, text: str) -> None:
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def deliver(text: str, path: PathLike | None) -> str | None:
    """Write the text if there is a path, or else return it, as pandas' exports do."""
    if path is None:
        return text
    write_atomically(path, text)
    return None
