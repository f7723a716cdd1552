"""The lines with which every job ends."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

_NAMED_FILES = 3


def files_not_read(skipped: Sequence[str], kind: str) -> list[str]:
    more = f" and {len(skipped) - _NAMED_FILES} more" * (len(skipped) > _NAMED_FILES)
    names = ", ".join(skipped[:_NAMED_FILES])
    return [f"Not read, as they add no {kind} layer: {names}{more}."] * bool(skipped)


def files_written(folder: Path, files: Sequence[Path]) -> str:
    written = dict.fromkeys(file.relative_to(folder).parts[0] for file in files)
    names = [name if Path(name).suffix else f"{name}/" for name in written]
    return f"Wrote to {folder}: {', '.join(names)}"
