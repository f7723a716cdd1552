"""Downloads kept on disk, each written whole or not at all."""

from __future__ import annotations

import hashlib
import json
import os
import threading
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import locket
import numpy as np
import platformdirs
from cachetools import LRUCache
from numcodecs import Blosc

from geosm.core.errors import OutputError

FORMAT = 1

_CODEC = Blosc("lz4", shuffle=Blosc.SHUFFLE)
_CHECKSUM_BYTES = _TYPE_BYTES = 4
# Tiles that are stored and not yet read, so that their first reading needs no decoding.
_UNREAD: LRUCache[Path, np.ndarray] = LRUCache(64 << 20, getsizeof=lambda pixels: pixels.nbytes)
_UNREAD_LOCK = threading.Lock()


@dataclass(frozen=True)
class Cache:
    """Without a `folder`, each machine of a cluster uses its own default."""

    folder: Path | None = None

    @property
    def root(self) -> Path:
        chosen = (
            self.folder or os.environ.get("GEOSM_CACHE") or platformdirs.user_cache_dir("geosm")
        )
        return Path(chosen).expanduser() / f"format-{FORMAT}"

    def path(self, key: str) -> Path:
        """Keys are hashed, so no address is left on the disk."""
        digest = _digest(key)
        return self.root / digest[:2] / digest[2:32]

    @contextmanager
    def locked(self, keys: Iterable[str]) -> Iterator[None]:
        """Keeps other threads and processes from downloading the same things meanwhile."""
        # Keys share locks, so that they stay few; all take them in one order, so none deadlock.
        with ExitStack() as held:
            for name in sorted({_digest(key)[2:5] for key in keys}):
                lock = locket.lock_file(path := self.root / "locks" / name)
                self._write(path, lock.acquire)
                held.callback(lock.release)
            yield

    def remembered(self, key: str, find: Callable[[], Any]) -> Any:
        """Plain data, such as a file's header, found only the first time."""
        while (content := _checked(path := self.path(key))) is None:
            self._store(path, json.dumps(find()).encode())
        return json.loads(bytes(content))

    def put(self, path: Path, pixels: np.ndarray) -> None:
        kind = pixels.dtype.str.ljust(_TYPE_BYTES).encode()
        pixels = pixels.flatten()  # a view would keep its whole run in memory
        self._store(path, kind + _CODEC.encode(pixels))
        with _UNREAD_LOCK, suppress(ValueError):  # a tile may be larger than all the room
            _UNREAD[path] = pixels

    def get(self, path: Path) -> np.ndarray | None:
        """The pixels in a flat array, or None if they are missing or damaged."""
        with _UNREAD_LOCK:
            if path in _UNREAD:
                return _UNREAD.pop(path)
        if (content := _checked(path)) is None:
            return None
        kind = bytes(content[:_TYPE_BYTES]).decode().strip()
        return np.frombuffer(_CODEC.decode(content[_TYPE_BYTES:]), kind)

    def _store(self, path: Path, content: bytes) -> None:
        partial = path.with_name(f"{uuid.uuid4().hex}.partial")

        def write() -> None:
            try:
                with partial.open("wb") as file:
                    file.writelines([zlib.crc32(content).to_bytes(_CHECKSUM_BYTES), content])
                partial.replace(path)
            except BaseException:
                partial.unlink(missing_ok=True)
                raise

        self._write(path, write)

    def _write(self, path: Path, write: Callable[[], None]) -> None:
        """Makes folders only when they lack, as each system call means queueing for the GIL."""
        try:
            with suppress(FileNotFoundError):
                return write()
            self.root.mkdir(0o700, parents=True, exist_ok=True)  # the data may be private
            path.parent.mkdir(parents=True, exist_ok=True)
            return write()
        except OSError as error:
            raise OutputError(
                f"Downloads cannot be kept in {self.root} ({error.strerror}). Make room, or "
                "choose another folder with cache (--cache) or GEOSM_CACHE."
            ) from error


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _checked(path: Path) -> memoryview | None:
    try:
        stored = memoryview(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    content = stored[_CHECKSUM_BYTES:]
    if zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) == stored[:_CHECKSUM_BYTES]:
        return content
    path.unlink(missing_ok=True)
    return None
