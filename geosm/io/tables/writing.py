"""CSV files in which no text turns into a spreadsheet formula."""

from os import PathLike
from pathlib import Path

import pandas as pd

from geosm.core.errors import OutputError

_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> Path:
    """Write a UTF-8 CSV in which no text turns into a formula. Only a named index is written."""
    path = Path(path).expanduser()
    frame = frame.reset_index() if any(frame.index.names) else frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            frame.isetitem(position, frame.iloc[:, position].astype(object).map(_guard))
    text = frame.rename(columns=_guard).to_csv(index=False, lineterminator="\n")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Excel needs the byte-order mark to show accents.
        path.write_bytes(text.encode("utf-8" if text.isascii() else "utf-8-sig"))
    except OSError as error:
        raise OutputError(
            f"{path} cannot be written ({error.strerror}). Close it if it is open in a "
            "spreadsheet, or choose another place."
        ) from error
    return path


def _guard(value: object) -> object:
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_START)
    return f"'{value}" if risky else value


def unguard(text: str) -> str:
    return text[1:] if text[:1] == "'" and text[1:].startswith(_FORMULA_START) else text
